"""A resolved and valid pipeline file, from which each session gets a fresh pipeline."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from solpi.config.language import Entry, PipelineFile
from solpi.config.nodes import Node
from solpi.config.problems import Problem
from solpi.core.pricing import Tariff
from solpi.core.schema import formatted, schema_of
from solpi.pipeline.bound_stage import BoundStage
from solpi.pipeline.pipeline import Pipeline
from solpi.session.store import Session
from solpi.stage import Stage
from solpi.system.permissions import Ask, Permissions

if TYPE_CHECKING:
    from solpi.providers.api import Api


@dataclass(frozen=True)
class Slot:
    """One entry of `stages:`, with its class."""

    id: str
    entry: Entry
    kind: type[Stage]

    @property
    def guard(self) -> bool:
        return self.kind.guard if self.entry.guard is None else self.entry.guard

    def bound(self) -> BoundStage:
        stage = msgspec.convert(self.entry.options, self.kind)
        return BoundStage(self.id, stage, self.entry.when, self.guard)


@dataclass(frozen=True)
class Definition:
    path: Path
    settings: PipelineFile
    slots: tuple[Slot, ...]
    tree: Node
    """The merged file as written, before `${env:…}` is filled in."""
    warnings: tuple[Problem, ...] = ()
    complete: bool = True
    """False if parts were left out for want of approval. Only `check` gets such a definition."""

    files: tuple[Path, ...] = ()
    """This file and those that it extends."""

    @property
    def digest(self) -> str:
        """It changes with the file, the environment that it reads, and local code."""
        modules = [slot.kind.__module__ for slot in self.slots]  # A local one is named by its hash.
        return hashlib.sha256(msgspec.json.encode([self.tree.expanded().data, modules])).hexdigest()

    @property
    def has_guard(self) -> bool:
        return any(slot.guard for slot in self.slots)

    @property
    def guards_digest(self) -> str:
        guards = [(slot.entry, slot.kind.__module__) for slot in self.slots if slot.guard]
        return hashlib.sha256(msgspec.json.encode(guards)).hexdigest()[:8] if guards else ""

    def permissions(self, *, yes: bool = False, ask: Ask | None = None) -> Permissions:
        """With the file's rules, and the commands and scripts that were approved with it."""
        named = [
            (kind, value)
            for slot in self.slots
            for _, kind, value in formatted(slot.entry.options, schema_of(slot.kind))
        ]
        commands, scripts = ({v for k, v in named if k == kind} for kind in ("command", "script"))
        return Permissions(yes, commands, ask, self.settings.permissions, scripts)

    def start(self, session: Session | None = None, **host: Any) -> Pipeline:
        """A pipeline over `session`. `host` holds further arguments of `Pipeline`."""
        settings = self.settings
        own: dict[str, Any] = {
            "tariff": host.get("tariff") or self._tariff(),
            "limits": settings.limits,
            "keep": settings.keep,
            "policy": settings.planner,
            "roles": settings.roles,
        }
        return Pipeline([slot.bound() for slot in self.slots], session, **own | host)

    def _tariff(self) -> Tariff:
        if not (model := self.settings.model):
            return Tariff(overrides=self.settings.prices)
        from solpi.providers.tariffs import tariff_of

        return tariff_of(api_named(model), model.partition(":")[2], self.settings.prices)


def api_named(model: str) -> "Api":
    """The providers are imported only for a file that names a model, which keeps `check` quick."""
    from solpi.providers.apis import api_of

    return api_of(model)
