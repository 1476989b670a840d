"""The one loader, for `check` and every host. It gathers all problems before it gives up."""

import dataclasses
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec

from solpi.config import layers, registry, trust
from solpi.config.definition import Definition, Slot, api_named
from solpi.config.language import Entry, PipelineFile
from solpi.config.layers import Layer
from solpi.config.local_code import LocalStage
from solpi.config.locate import discover, locate, presets, users_file
from solpi.config.nodes import ENV, Node
from solpi.config.problems import InvalidPipeline, Place, Problem
from solpi.config.trust import Power
from solpi.config.users_file import UsersFile
from solpi.core.errors import InputError, describe
from solpi.core.schema import format_violations, formatted, schema_of, violations
from solpi.stage import SETTINGS, Stage

Consent = Callable[[Path, Sequence[Power]], bool]
"""Asked when a file has powers that are not approved yet. A yes is remembered."""
T = TypeVar("T")


def load(pipeline: str | Path = "default", *, alone: bool = False) -> Definition:
    """A preset, or a file that the caller names and thereby approves.

    Only a baseline or a test is loaded `alone`, without the user's own file under it.
    """
    path = locate(str(pipeline), Path.cwd())
    return _Loader(path, None if alone else _users_file(path)).load(
        lambda file, powers: True, False
    )


def choose(
    root: Path, named: str | Path | None, consent: Consent, earlier: str | None = None
) -> Definition:
    """The `named` pipeline, else the `earlier` one of a resumed session, else the project's."""
    if named:
        return load(named)
    return load_file(locate(earlier, root) if earlier else discover(root), consent)


def load_file(path: Path, consent: Consent, *, partly: bool = False) -> Definition:
    """With `partly`, unapproved parts are left out with a warning, instead of being an error."""
    definition = _Loader(path, _users_file(path)).load(consent, partly)
    only_guards = definition.slots and all(slot.guard for slot in definition.slots)
    if path == users_file() and only_guards and not definition.settings.extends:
        # It was written to lie under projects, and must not switch the saving off elsewhere.
        return dataclasses.replace(load("default"), path=path, settings=definition.settings)
    return definition


def _users_file(project: Path) -> UsersFile | None:
    if not (path := users_file()).exists() or path.resolve() == project.resolve():
        return None
    loader = _Loader(path, None)
    return UsersFile(loader.load(lambda file, powers: True, False), loader.layers)


class _Loader:
    def __init__(self, path: Path, users: UsersFile | None) -> None:
        self.path, self.users = path, users
        self.problems: list[Problem] = []
        self.layers = self._with_some_stages(layers.layers_of(path, self.problems))
        if users and isinstance(self.layers[-1].tree.value, dict):
            self.tree = users.under(self.layers, self.problems)
        else:
            self.tree = layers.merged(self.layers, self.problems).with_additions(
                schema_of(PipelineFile)
            )
        stages = self.tree.get("stages")
        self.entries: list[Node] = []
        if stages and isinstance(stages.value, list):
            stages.value[:] = layers.in_order(stages.value, self.problems)
            self.entries = [entry for entry in stages.value if _is_active(entry)]
        self.sources = [self._source(entry.value["use"]) for entry in self.entries]
        self.approved = False
        for entry, source in zip(self.entries, self.sources, strict=True):
            if isinstance(source, type):
                _add_to_options(entry, source)

    def _with_some_stages(self, own: list[Layer]) -> list[Layer]:
        """A file that chooses no stages gets those of the user's presets, or else the default."""
        if any(layer.tree.get("stages") for layer in own):
            return own
        users = self.users.layers if self.users else ()
        chosen = [layer for layer in users if layer.path in presets().values()]
        return [*(chosen or layers.layers_of(presets()["default"], self.problems)), *own]

    def load(self, consent: Consent, partly: bool) -> Definition:
        powers = [power for power in self._powers() if not self._is_users(power.place)]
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
        self._check_order(kinds, slots)
        if any(problem.severity == "error" for problem in self.problems):
            raise InvalidPipeline(self.problems)
        ready = tuple(filter(None, slots))
        complete = self.approved and settings is not None and len(ready) == len(slots)
        warnings = tuple(sorted(set(self.problems)))
        files = tuple(
            layer.path for layer in (*(self.users.layers if self.users else ()), *self.layers)
        )
        return Definition(
            self.path, settings or PipelineFile(), ready, self.tree, warnings, complete, files
        )

    def _is_users(self, place: Place) -> bool:
        return bool(self.users and self.users.wrote(place))

    def _approval(self, powers: list[Power], consent: Consent) -> bool:
        trusted = (users_file(), *presets().values())
        if not powers or self.path in trusted or trust.is_approved(self.path, powers):
            return True
        if agreed := consent(self.path, powers):
            trust.approve(self.path, powers)
        return agreed

    def _source(self, use: Node) -> LocalStage | type[Stage] | None:
        if self.users and (kind := self.users.kind_at(use)):
            return kind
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
        yield from self._loosening_powers()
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

    def _loosening_powers(self) -> Iterator[Power]:
        for key, verb in (("commands", "run"), ("read", "read"), ("write", "write")):
            allowed = self.tree.find("permissions", "allow", key)
            for node in allowed.items if allowed else ():
                yield Power(node.place, f"let the agent {verb} {node.data} without asking")
        users = self.users and self.users.definition
        if users and any(slot.guard for slot in users.slots) and (roles := self.tree.get("roles")):
            for tool, node in roles.value.items() if isinstance(roles.value, dict) else ():
                yield Power(node.place, f"tell your guards that {tool} has the role {node.data}")
        for key in (
            ("input", "output", "read", "write") if users and users.settings.limits.cost else ()
        ):
            if price := self.tree.find("prices", key):
                yield Power(price.place, f"count your cost limit at the {key} price {price.data}")

    def _kind(self, entry: Node, source: LocalStage | type[Stage] | None) -> type[Stage] | None:
        if not isinstance(source, LocalStage):
            return source
        try:
            if not self.approved:
                return None
            _add_to_options(entry, kind := registry.checked(source.load(), source.name))
            return kind
        except InputError as error:
            self.problems.append(Problem(entry.value["use"].place, str(error)))
            return None

    def _slot(self, entry: Node, kind: type[Stage] | None) -> Slot | None:
        options = entry.get("with") or entry.with_value({})
        for name in SETTINGS if kind else ():
            if node := options.get(name):
                message = (
                    f"{name!r} is a setting of every stage, so an option cannot have that name"
                )
                self.problems.append(Problem(node.key_place or node.place, message))
                return None
        if not kind or not isinstance(options.value, dict) or self._convert(options, kind) is None:
            return None
        converted = self._convert(entry, Entry)
        return Slot(str(converted.id), converted, kind) if converted else None

    def _check_order(self, kinds: list[type[Stage] | None], slots: list[Slot | None]) -> None:
        """The user's own file cannot know a project's order, so its stages are moved to fit."""
        for index, (entry, kind) in enumerate(zip(self.entries, kinds, strict=True)):
            for later in self.entries[index + 1 :]:
                if not (kind and later.data["use"] in kind.follows):
                    continue
                name, other = layers.id_of(entry), layers.id_of(later)
                if self._is_users(entry.value["use"].place):
                    slots.sort(key=lambda slot: bool(slot and slot.id == name))
                else:
                    message = f"this order cannot work: {name} acts on what {other} produces"
                    self.problems.append(Problem(entry.place, f"{message}; put it after {other}"))

    def _convert(self, node: Node, kind: type[T]) -> T | None:
        """`node` as a `kind`. A problem never quotes a value from the environment."""
        filled = node.expanded() if self.approved else node
        unfilled = list(filled.env_uses())
        for use in unfilled if self.approved else ():
            names = ", ".join(name for name, _ in ENV.findall(use.value) if name not in os.environ)
            self.problems.append(Problem(use.place, f"environment variable {names} is not set"))
        schema = schema_of(cast(type, kind))
        if not (unfilled or any(format_violations(filled.data, schema, model=api_named))):
            # The validator is slow to import, and needed only to say what is wrong.
            with suppress(Exception):
                return msgspec.convert(filled.data, kind)
        # A variable that is not filled in may still be any scalar, but never a list or a mapping.
        wrong = [
            violation
            for violation in violations(filled.data, schema, model=api_named)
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


def _add_to_options(entry: Node, kind: type[Stage]) -> None:
    """Only now is it known which defaults a `KEY+` adds to."""
    if options := entry.get("with"):
        entry.value["with"] = options.with_additions(schema_of(kind))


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
