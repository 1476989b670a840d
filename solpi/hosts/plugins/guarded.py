"""Which projects have a guard, written down for a plugin that cannot reach solpi to ask."""

import json
from contextlib import suppress
from pathlib import Path

from solpi.config.definition import Definition
from solpi.config.loader import always, choose, load_file, never
from solpi.config.locate import FILE_NAME, project_root, users_file
from solpi.system import disk


def list_file() -> Path:
    return disk.home() / "guarded.json"


def listed() -> list[str]:
    """Each folder ends in a slash. The user's own guard holds in all."""
    with suppress(OSError, ValueError):
        return list(json.loads(list_file().read_bytes()))
    return []


def root_of(folder: Path) -> Path:
    """Outside a git checkout too, a guard must hold in the folders below its project."""
    root, known = project_root(folder), listed()
    projects = (f for f in (root, *root.parents) if (f / FILE_NAME).exists())
    return next((f for f in projects if f == root or f"{f}/" in known), root)


def pipeline_of(root: Path) -> Definition:
    """The project's, as for any command. Its guards are put on record, the user's own first."""
    own = users_file()
    _record("/", load_file(own, always) if own.exists() else None)
    definition = choose(root, None, never)
    _record(f"{root}/", definition)
    return definition


def record(definition: Definition) -> None:
    """For a file that has just been checked, and may be broken before any plugin runs it."""
    path = definition.path.absolute()
    if path.name == FILE_NAME:
        _record("/" if path == users_file() else f"{path.parent}/", definition)


def _record(folder: str, definition: Definition | None) -> None:
    before = set(listed())
    after = before | {folder} if definition and definition.has_guard else before - {folder}
    if after != before:
        with suppress(OSError):  # A plugin also remembers what a live process has told it.
            disk.state_folder()
            disk.write_file(list_file(), json.dumps(sorted(after)).encode(), 0o600)
