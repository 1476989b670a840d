"""Which of a project's files a run changed, whatever state they were in before it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from solpi.pipeline.pipeline import Pipeline
from solpi.session import stamps
from solpi.session.records import Changed
from solpi.session.store import StoredSession


@contextmanager
def recorded(root: Path, pipeline: Pipeline) -> Iterator[None]:
    assert isinstance(pipeline.session, StoredSession)
    stamps.take(pipeline.session.path, root)
    yield
    pipeline.log(Changed(tuple(stamps.changed(pipeline.session.path))))
    stamps.forget(pipeline.session.path)
