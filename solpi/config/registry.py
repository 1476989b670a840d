"""Find stage classes by name."""

import dataclasses
import hashlib
import inspect
import os
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from solpi.config.language import PipelineFile
from solpi.core.errors import InputError, describe, suggest
from solpi.core.schema import Schema, schema_of
from solpi.stage import Services, Stage
from solpi.system import disk


@cache
def installed() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group="solpi.stages")}


def installed_stage(name: str) -> type[Stage]:
    if name not in installed():
        raise InputError(f"unknown stage {name!r}; {suggest(name, installed())}")
    try:
        found = installed()[name].load()
    except Exception as error:
        raise InputError(
            f"the plugin of stage {name!r} failed to load: {describe(error)}"
        ) from None
    return _as_stage(found, name)


def is_local(use: str) -> bool:
    return ".py" in use or "/" in use


@dataclass(frozen=True)
class LocalStage:
    """A class in a project's file. The bytes that are approved are the bytes that run."""

    path: Path
    name: str
    source: bytes

    @classmethod
    def read(cls, use: str, folder: Path) -> "LocalStage":
        file, _, name = use.rpartition(":")
        if not file or not name.isidentifier():
            raise InputError(f"{use!r} must name a file and a class, as in ./stages/mine.py:Mine")
        path = folder / os.path.expanduser(file)  # noqa: PTH111 - it takes ~nobody as a name
        return cls(path, name, disk.read_file(path))

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.source).hexdigest()

    def load(self) -> type[Stage]:
        names = vars(self._module())
        if self.name not in names:
            classes = [key for key, value in names.items() if _is_stage(value)]
            hint = suggest(self.name, classes)
            raise InputError(f"{self.path.name} has no class {self.name!r}; {hint}")
        return _as_stage(names[self.name], self.name)

    def _module(self) -> ModuleType:
        module = ModuleType(f"solpi_local_{self.digest[:12]}")
        module.__file__ = str(self.path)
        sys.modules[module.__name__] = module  # Type hints are resolved through it.
        try:
            exec(compile(self.source, self.path, "exec", dont_inherit=True), vars(module))
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f":{frame.lineno}" for frame in frames if frame.filename == str(self.path)]
            where = self.path.name + "".join(lines[-1:])
            raise InputError(f"{where} failed to load: {describe(error)}") from None
        return module


def _is_stage(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Stage) and value is not Stage


def _as_stage(found: type[Stage], name: str) -> type[Stage]:
    if not _is_stage(found):
        raise InputError(f"{name} must be a subclass of solpi.Stage")
    try:
        schema_of(found)
    except (TypeError, NameError, RecursionError) as error:
        raise InputError(f"an option of {name} has a type that YAML cannot give: {error}") from None
    for fault in _faults(found):
        raise InputError(f"{name}: {fault}")
    return found


def _faults(kind: type[Stage]) -> Iterator[str]:
    """Slips that would otherwise leave a stage, or a guard, silently doing nothing."""
    hooks = [name for name, value in _public(Stage).items() if inspect.isfunction(value)]
    for name, value in _public(kind).items():
        if name in hooks:
            wanted = list(inspect.signature(getattr(Stage, name)).parameters)
            try:
                inspect.signature(value).bind(*wanted)
            except TypeError:
                yield f"its hook must be `def {name}({', '.join(wanted)})`"
        elif inspect.isfunction(value):
            yield from (
                f"{name} is no hook; did you mean {h!r}?"
                for h in get_close_matches(name, hooks, 1, 0.85)
            )
    services = [field.name for field in dataclasses.fields(Services)]
    if isinstance(kind.needs, str) or not set(kind.needs) <= set(services):
        yield f"`needs` must be a tuple of {', '.join(services)}"


def _public(kind: type) -> dict[str, Any]:
    return {name: value for name, value in vars(kind).items() if not name.startswith("_")}


def editor_schema() -> Schema:
    """The schema of a whole file, with the options of every installed stage."""
    schema = schema_of(PipelineFile)
    entry = schema["properties"]["stages"]["items"]
    entry["examples"] = entry["properties"]["use"]["examples"] = sorted(installed())
    entry["allOf"] = [
        {
            "if": {"properties": {"use": {"const": name}}},
            "then": {"properties": {"with": schema_of(installed_stage(name))}},
        }
        for name in sorted(installed())
    ]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
