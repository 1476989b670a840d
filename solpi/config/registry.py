"""Find installed stages by name, and check that a class can work as a stage."""

import inspect
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, get_args

from solpi.core.errors import InputError, describe, suggest
from solpi.core.schema import schema_of
from solpi.stage import Hook, Service, Stage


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
    return checked(found, name)


def is_local(use: str) -> bool:
    return ".py" in use or "/" in use


def checked(found: Any, name: str) -> type[Stage]:
    if not (isinstance(found, type) and issubclass(found, Stage) and found is not Stage):
        raise InputError(f"{name} must be a subclass of solpi.Stage")
    try:
        schema_of(found)
    except (TypeError, NameError, RecursionError) as error:
        raise InputError(f"an option of {name} has a type that YAML cannot give: {error}") from None
    if faults := [*_setting_faults(found), *_hook_faults(found)]:
        raise InputError(f"{name}: {'; '.join(faults)}")
    return found


def _setting_faults(kind: type[Stage]) -> Iterator[str]:
    services = get_args(Service)
    if not isinstance(kind.needs, tuple | list | set) or not set(kind.needs) <= set(services):
        yield f"`needs` must be a tuple of {', '.join(services)}"
    if not isinstance(kind.follows, tuple | list | set):
        yield "`follows` must be a tuple of stages' names"
    for name in ("guard", "patient"):
        if getattr(kind, name) not in (True, False):
            yield f"`{name}` must be True or False"


def _hook_faults(kind: type[Stage]) -> Iterator[str]:
    """Slips that would otherwise leave a stage, or a guard, silently doing nothing."""
    hooks = get_args(Hook)
    for option in set(hooks) & set(kind.__struct_fields__):
        yield f"an option cannot be called {option}, which is a hook"
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        code = inspect.unwrap(method).__code__
        where = f"{Path(code.co_filename).name}:{code.co_firstlineno}"
        if name in hooks:
            wanted = list(inspect.signature(getattr(Stage, name)).parameters)
            if not _can_be_hook(kind, name, wanted):
                yield f"{where}: the hook must be a plain `def {name}({', '.join(wanted)})`"
        elif not name.startswith("_") and (close := get_close_matches(name, hooks, 1, 0.85)):
            yield f"{where}: {name} is no hook; did you mean {close[0]!r}?"


def _can_be_hook(kind: type[Stage], name: str, parameters: list[str]) -> bool:
    method = getattr(kind, name)
    is_static = isinstance(inspect.getattr_static(kind, name), staticmethod)
    try:
        inspect.signature(method).bind(*parameters[is_static:])
    except TypeError:
        return False
    return not (inspect.iscoroutinefunction(method) or inspect.isasyncgenfunction(method))
