"""Which of a project's files a run changed, whatever state they were in before it."""

import os
from contextlib import suppress

from solpi.files import Files

Snapshot = dict[str, tuple[int, ...]]


def snapshot(files: Files) -> Snapshot:
    stamps: Snapshot = {}
    for name in files.matching(("*", ".github/")):
        with suppress(OSError):
            info = os.lstat(files.root / name)
            stamps[name] = info.st_size, info.st_mtime_ns, info.st_mode
    return stamps


def changed(before: Snapshot, after: Snapshot) -> tuple[str, ...]:
    return tuple(sorted({name for name, _ in before.items() ^ after.items()}))
