"""The one loader, for `check` and every host. It gathers all problems before it gives up."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from solpi.config import layers, registry, trust
from solpi.config.definition import Definition, Slot, api_named
from solpi.config.language import Entry, PipelineFile
from solpi.config.local_code import LocalStage
from solpi.config.locate import FILE_NAME, discover, locate, presets
from solpi.config.nodes import ENV, Node
from solpi.config.problems import InvalidPipeline, Problem
from solpi.config.trust import Power
from solpi.core.errors import InputError, describe
from solpi.core.schema import formatted, schema_of, violations
from solpi.stage import Stage
from solpi.system import disk

Consent = Callable[[Path, Sequence[Power]], bool]
"""Asked when a file has powers that are not approved yet. A yes is remembered."""
T = TypeVar("T")


def load(pipeline: str | Path = "default") -> Definition:
    """A preset, or a file that the caller names and thereby approves."""
    return load_file(locate(str(pipeline), Path.cwd()), lambda file, powers: True)


def choose(
    root: Path, named: str | Path | None, consent: Consent, earlier: str | None = None
) -> Definition:
    """The `named` pipeline, else the `earlier` one of a resumed session, else the project's."""
    if named:
        return load(named)
    return load_file(locate(earlier, root) if earlier else discover(root), consent)


def load_file(path: Path, consent: Consent, *, partly: bool = False) -> Definition:
    """With `partly`, unapproved parts are left out with a warning, instead of being an error."""
    return _Loader(path).load(consent, partly)


class _Loader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.problems: list[Problem] = []
        self.files: list[Path] = []
        self.tree = layers.read(path, self.problems, self.files)
        stages = self.tree.get("stages")
        self.entries: list[Node] = []
        if stages and isinstance(stages.value, list):
            stages.value[:] = layers.in_order(stages.value, self.problems)
            self.entries = [entry for entry in stages.value if _is_active(entry)]
        self.sources = [self._source(entry.value["use"]) for entry in self.entries]
        self.approved = False

    def load(self, consent: Consent, partly: bool) -> Definition:
        powers = list(self._powers())
        if not powers and trust.had_powers(self.path):
            # It may have been a guard that went.
            powers = [Power(self.tree.place, trust.NONE_LEFT)]
        self.approved = self._approval(powers, consent)
        for power in () if self.approved else powers:
            outcome = "left unchecked" if partly else "refused"
            message = f"{outcome}, as it is not approved: {power.what}; approve with --trust"
            self.problems.append(Problem(power.place, message, "warning" if partly else "error"))
        settings = self._convert(self.tree, PipelineFile)
        kinds = [self._kind(*pair) for pair in zip(self.entries, self.sources, strict=True)]
        slots = [self._slot(*pair) for pair in zip(self.entries, kinds, strict=True)]
        self._check_order(kinds)
        if any(problem.severity == "error" for problem in self.problems):
            raise InvalidPipeline(self.problems)
        ready = tuple(filter(None, slots))
        commands = frozenset(
            value
            for slot in (ready if self.approved else ())
            for _, kind, value in formatted(slot.entry.options, schema_of(slot.kind))
            if kind == "command"
        )
        complete = settings is not None and len(ready) == len(slots)
        warnings = tuple(sorted(set(self.problems)))
        settings = settings or PipelineFile()
        return Definition(
            self.path, settings, ready, commands, self.tree, warnings, complete, tuple(self.files)
        )

    def _approval(self, powers: list[Power], consent: Consent) -> bool:
        users_own = (disk.config_home() / FILE_NAME, *presets().values())
        if not powers or self.path in users_own or trust.is_approved(self.path, powers):
            return True
        if agreed := consent(self.path, powers):
            trust.approve(self.path, powers)
        return agreed

    def _source(self, use: Node) -> LocalStage | type[Stage] | None:
        try:
            if registry.is_local(use.value):
                return LocalStage.read(use.value, Path(use.place.file).absolute().parent)
            return registry.installed_stage(use.value)
        except InputError as error:
            self.problems.append(Problem(use.place, str(error)))
            return None

    def _powers(self) -> Iterator[Power]:
        for node in self.tree.env_uses():
            yield Power(node.place, f"use the environment in {node.value}")
        yield from _named_powers(self.tree, PipelineFile)
        for entry, source in zip(self.entries, self.sources, strict=True):
            if isinstance(source, LocalStage):
                # The whole entry: until the code runs, any of its options may be a command.
                use = entry.value["use"]
                imports = (
                    f", which imports {', '.join(source.neighbours)}" if source.neighbours else ""
                )
                what = f"run the code in {use.value}{imports}"
                yield Power(use.place, what, [source.digest, entry.data])
            elif source and (options := entry.get("with")):
                yield from _named_powers(options, source)

    def _kind(self, entry: Node, source: LocalStage | type[Stage] | None) -> type[Stage] | None:
        if not isinstance(source, LocalStage):
            return source
        try:
            return registry.checked(source.load(), source.name) if self.approved else None
        except InputError as error:
            self.problems.append(Problem(entry.value["use"].place, str(error)))
            return None

    def _slot(self, entry: Node, kind: type[Stage] | None) -> Slot | None:
        options = entry.get("with") or entry.with_value({})
        if not kind or not isinstance(options.value, dict) or self._convert(options, kind) is None:
            return None
        converted = self._convert(entry, Entry)
        return Slot(str(converted.id), converted, kind) if converted else None

    def _check_order(self, kinds: list[type[Stage] | None]) -> None:
        for index, (entry, kind) in enumerate(zip(self.entries, kinds, strict=True)):
            for later in self.entries[index + 1 :]:
                if kind and later.data["use"] in kind.follows:
                    name, other = layers.id_of(entry), layers.id_of(later)
                    message = f"this order cannot work: {name} acts on what {other} produces"
                    self.problems.append(Problem(entry.place, f"{message}; put it after {other}"))

    def _convert(self, node: Node, kind: type[T]) -> T | None:
        """`node` as a `kind`. A problem never quotes a value from the environment."""
        filled = node.expanded() if self.approved else node
        unfilled = list(filled.env_uses())
        for use in unfilled if self.approved else ():
            names = ", ".join(name for name in ENV.findall(use.value) if name not in os.environ)
            self.problems.append(Problem(use.place, f"environment variable {names} is not set"))
        # A variable that is not filled in may still be any scalar, but never a list or a mapping.
        wrong = [
            violation
            for violation in violations(filled.data, schema_of(kind), model=api_named)
            if violation.wants_collection or filled.at(violation.path) not in unfilled
        ]
        for violation in wrong:
            at, message = node.at(violation.path), violation.message
            if not violation.at_key and at in list(at.env_uses()):
                message = f"the value of {at.value} is not valid here"
            place = violation.at_key and at.key_place
            self.problems.append(Problem(place or at.place, message))
        return None if wrong or unfilled else self._construct(filled, kind)

    def _construct(self, node: Node, kind: type[T]) -> T | None:
        try:
            return msgspec.convert(node.data, kind)
        except msgspec.ValidationError as error:
            message, _, where = str(error).partition(" - at `$")
            path = [int(n) if n else key for key, n in re.findall(r"\.(\w+)|\[(\d+)]", where)]
            self.problems.append(Problem(node.at(tuple(path)).place, message))
        except Exception as error:
            self.problems.append(Problem(node.place, f"the stage cannot start: {describe(error)}"))
        return None


def _is_active(entry: Node) -> bool:
    data: Any = entry.data
    usable = isinstance(data, dict) and isinstance(data.get("use"), str)
    return usable and data.get("enabled") is not False


def _named_powers(node: Node, kind: type) -> Iterator[Power]:
    verbs = {"command": "run the command", "script": "run the file", "endpoint": "send requests to"}
    # The run's own model is the user's to see; a stage's would spend their key unseen.
    verbs |= {} if kind is PipelineFile else {"model": "send text to the model"}
    for path, form, value in formatted(node.data, schema_of(kind)):
        if form in verbs:
            # An endpoint is approved for one provider's key.
            provider = str(node.data.get("model")).partition(":")[0] if form == "endpoint" else None
            yield Power(node.at(path).place, f"{verbs[form]} {value}", provider)
