"""The one loader, for `check` and every host. It gathers all problems before it gives up."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from solpi.config import layers, registry, trust
from solpi.config.converting import converted
from solpi.config.definition import Definition, Slot
from solpi.config.language import Entry, PipelineFile
from solpi.config.layers import Layer
from solpi.config.local_code import LocalStage
from solpi.config.locate import discover, locate, presets, users_file
from solpi.config.nodes import Node
from solpi.config.powers import Source, powers_of
from solpi.config.problems import InvalidPipeline, Problem
from solpi.config.trust import Power
from solpi.config.users_file import UsersFile
from solpi.core.errors import InputError
from solpi.core.schema import schema_of
from solpi.stage import SETTINGS, Stage

Consent = Callable[[Path, Sequence[Power]], bool]
"""Asked when a file has powers that are not approved yet. A yes is remembered."""
T = TypeVar("T")


def load(pipeline: str | Path = "default", *, alone: bool = False) -> Definition:
    """A preset, or a file that the caller names and thereby approves.

    Only a baseline or a test is loaded `alone`, without the user's own file under it.
    """
    path = locate(str(pipeline), Path.cwd())
    return _Loader(path, None if alone else _users_file(path)).load(always)


def always(file: Path, powers: Sequence[Power]) -> bool:
    return True


def never(file: Path, powers: Sequence[Power]) -> bool:
    return False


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
    return UsersFile(loader.load(always), loader.layers)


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

    def load(self, consent: Consent, partly: bool = False) -> Definition:
        powers = powers_of(self.tree, zip(self.entries, self.sources, strict=True), self.users)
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

    def _approval(self, powers: list[Power], consent: Consent) -> bool:
        trusted = (users_file(), *presets().values())
        if not powers or self.path in trusted or trust.is_approved(self.path, powers):
            return True
        if agreed := consent(self.path, powers):
            trust.approve(self.path, powers)
        return agreed

    def _source(self, use: Node) -> Source:
        if self.users and (kind := self.users.kind_at(use)):
            return kind
        try:
            if registry.is_local(use.value):
                return LocalStage.read(use.value, Path(use.place.file).absolute().parent)
            return registry.installed_stage(use.value)
        except InputError as error:
            self.problems.append(Problem(use.place, str(error)))
            return None

    def _kind(self, entry: Node, source: Source) -> type[Stage] | None:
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
        typed = self._convert(entry, Entry)
        return Slot(str(typed.id), typed, kind) if typed else None

    def _check_order(self, kinds: list[type[Stage] | None], slots: list[Slot | None]) -> None:
        """The user's own file cannot know a project's order, so its stages are moved to fit."""
        for index, (entry, kind) in enumerate(zip(self.entries, kinds, strict=True)):
            for later in self.entries[index + 1 :]:
                if not (kind and later.data["use"] in kind.follows):
                    continue
                name, other = layers.id_of(entry), layers.id_of(later)
                if self.users and self.users.wrote(entry.value["use"].place):
                    slots.sort(key=lambda slot: bool(slot and slot.id == name))
                else:
                    message = f"this order cannot work: {name} acts on what {other} produces"
                    self.problems.append(Problem(entry.place, f"{message}; put it after {other}"))

    def _convert(self, node: Node, kind: type[T]) -> T | None:
        return converted(node, kind, self.problems, approved=self.approved)


def _add_to_options(entry: Node, kind: type[Stage]) -> None:
    """Only now is it known which defaults a `KEY+` adds to."""
    if options := entry.get("with"):
        entry.value["with"] = options.with_additions(schema_of(kind))


def _is_active(entry: Node) -> bool:
    data: Any = entry.data
    usable = isinstance(data, dict) and isinstance(data.get("use"), str)
    return usable and data.get("enabled") is not False
