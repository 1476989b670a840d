"""Which of a project's files a run changed, whatever state they were in before it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from solpi.core.content import valid_text
from solpi.pipeline.pipeline import Pipeline
from solpi.session.records import Changed
from solpi.system.files import Files


@contextmanager
def recorded(root: Path, pipeline: Pipeline) -> Iterator[None]:
    before = set(_stamps(root))
    yield
    names = {valid_text(stamp[0]) for stamp in before ^ set(_stamps(root))}
    pipeline.log(Changed(tuple(sorted(names))))


def _stamps(root: Path) -> Iterator[tuple[str, int, int, int]]:
    for name in Files(root).matching(("*", ".github/")):
        with suppress(OSError):
            info = os.lstat(f"{root}/{name}")
            yield name, info.st_size, info.st_mtime_ns, info.st_mode
