"""How a project's files stood when a run began. They are stored, since the run may be killed."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from solpi.core.content import valid_text
from solpi.system import disk
from solpi.system.files import Files

_BEFORE, _CHANGED = "stamps.json", "changed.json"


def take(session: Path, root: Path) -> None:
    data = json.dumps([str(root), list(_stamps(root))])
    disk.write_file(session / _BEFORE, data.encode(), 0o600)


def changed(session: Path) -> list[str]:
    """Once a run is over. The first answer is kept, so that later work is not put down to it."""
    names: set[str] = set()
    with suppress(OSError, ValueError):
        names.update(json.loads((session / _CHANGED).read_bytes()))
    with suppress(OSError, ValueError):
        root, before = json.loads((session / _BEFORE).read_bytes())
        differing = set(map(tuple, before)) ^ set(_stamps(Path(root)))
        names.update(valid_text(stamp[0]) for stamp in differing)
        disk.write_file(session / _CHANGED, json.dumps(list(names)).encode(), 0o600)
        (session / _BEFORE).unlink()
    return sorted(names)


def forget(session: Path) -> None:
    """Once the log has the names, as the guards leave them."""
    (session / _CHANGED).unlink(missing_ok=True)


def _stamps(root: Path) -> Iterator[tuple[str, int, int, int]]:
    for name in Files(root).matching(("*", ".github/")):
        with suppress(OSError):
            info = os.lstat(f"{root}/{name}")
            yield name, info.st_size, info.st_mtime_ns, info.st_mode
