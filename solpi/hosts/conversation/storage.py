"""Store a conversation as far as the disk allows. The agent's work matters more than its log."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from solpi.core.errors import InUse, SolpiError, describe
from solpi.hosts.problems import logger
from solpi.session.blobs import Blobs, StoredBlobs
from solpi.session.log import LogReader
from solpi.session.records import Added, Record
from solpi.session.store import Session, StoredSession
from solpi.system import disk

_MOST_COPIES = 99


class CannotArchive(SolpiError):
    """No handle is given out that `solpi recall`, in another process, could not find."""


class _Originals(StoredBlobs):
    failures = 0

    def put(self, data: bytes | bytearray) -> str:
        try:
            return super().put(data)
        except OSError as error:
            self.failures += 1
            report_unsaved(error)
            raise CannotArchive("the original cannot be stored, so it stays whole") from None


@contextmanager
def storing_all(blobs: Blobs) -> Iterator[None]:
    """Raises if an original could not be stored, even though a stage's failure is only logged."""
    before = getattr(blobs, "failures", 0)
    yield
    if getattr(blobs, "failures", 0) > before:
        raise CannotArchive("their originals cannot be stored")


def report_unsaved(error: Exception) -> None:
    logger.warning(
        "%s cannot be written (%s). The agent goes on and guards apply, but results stay whole "
        "and sessions are not saved",
        disk.home(),
        getattr(error, "strerror", None) or describe(error),
    )


def open_session(name: str) -> Session:
    """If it is damaged, or another process has it, the next of `name-2`, `name-3` and so on."""
    folder = disk.home() / "sessions"
    for path in [folder / name, *(folder / f"{name}-{n}" for n in range(2, _MOST_COPIES + 1))]:
        if session := _usable(path):
            break
    else:
        logger.warning("session %s has no copy left to write to, so it is not saved", name)
        session = Session()
    session.blobs = _Originals(path / "blobs")
    return session


def _usable(path: Path) -> Session | None:
    try:
        session = _opened(path)
    except InUse:
        return None
    except SolpiError as error:
        logger.warning("%s. The conversation goes on in a new session", error)
        return None
    if _is_whole(session.records):
        return session
    session.close()
    logger.warning("session %s lacks a line. The conversation goes on in a new one", path.name)
    return None


def _opened(path: Path) -> Session:
    try:
        return StoredSession.named(path.name)
    except OSError as error:
        report_unsaved(error)
    session = Session()
    with suppress(OSError):  # With its earlier edits, the model is sent what it was sent before.
        session.records = LogReader(path).records()
    return session


def _is_whole(records: list[Record]) -> bool:
    added = [record for record in records if isinstance(record, Added)]
    return {record.at for record in added} <= {"", *(record.key for record in added)}
