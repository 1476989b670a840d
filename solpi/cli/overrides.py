"""A run's model, server and limits: the options, over a resumed session's, over the file's."""

import dataclasses
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from solpi.config.definition import Definition
from solpi.core.errors import InputError
from solpi.session.records import Started


def inherited(last: Started, **options: str | None) -> Started:
    if not Path(last.root).is_dir():
        raise InputError(f"the session's project, {last.root}, no longer exists")
    if _switches_provider(last.model, options["model"]):
        last = last.replace(base_url=None)
    return last.replace(**_given(**options))


def applied(definition: Definition, started: Started, **limits: float | None) -> Definition:
    settings = definition.settings
    changes = _given(model=started.model, base_url=started.base_url, effort=started.effort)
    changes["limits"] = replace(settings.limits, **_given(**limits))
    if _switches_provider(settings.model, started.model):
        changes["base_url"] = started.base_url
    return dataclasses.replace(definition, settings=replace(settings, **changes))


def _switches_provider(old: str | None, new: str | None) -> bool:
    """If so, the old server is dropped: one provider's key must not go to another's."""
    return bool(old and new and old.partition(":")[0] != new.partition(":")[0])


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
