"""A session's records: in memory, or in a folder that survives any crash."""

import fcntl
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from io import FileIO
from pathlib import Path
from typing import Self

from solpi.core.errors import InputError, InUse, suggest
from solpi.session import log
from solpi.session.blobs import Blobs, StoredBlobs
from solpi.session.records import Record
from solpi.system import disk

WIRE_PREFIX = "wire-"
"""Starts the id of a session that a proxy or a `Saver` keeps, and not a run."""


class Session:
    """A session in memory."""

    def __init__(self) -> None:
        self.records: list[Record] = []
        self.blobs = Blobs()
        self.pending = 0
        """How many of the last records are not committed yet."""
        self._holding = False

    @classmethod
    def with_stored_blobs(cls, name: str) -> "Session":
        """For a host without a conversation, whose handles must work all the same."""
        session = Session()
        session.blobs = StoredBlobs(disk.home() / "sessions" / name / "blobs")
        return session

    def append(self, record: Record) -> None:
        if self._holding:
            self.pending += 1
        else:
            self._write([record], durable=True)
        self.records.append(record)

    def hold(self) -> None:
        """From now on, records wait for `commit`."""
        self._holding = True

    def commit(self, *, durable: bool = True) -> None:
        self._write(self.records[len(self.records) - self.pending :], durable)
        self.pending = 0

    def close(self) -> None:
        pass

    def _write(self, records: Sequence[Record], durable: bool) -> None:
        pass


class StoredSession(Session):
    """A session on disk, held by its one writer until `close`."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.id, self.path, self.blobs = path.name, path, StoredBlobs(path / "blobs")
        self._ends: dict[int, int] = {}
        with ExitStack() as held:
            held.enter_context(locked(path))
            self._recover(path / "log.jsonl")
            self._log().close()  # A log that cannot be written is refused now.
            self._held = held.pop_all()

    @classmethod
    def create(cls) -> Self:
        return cls.named(f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}")

    @classmethod
    def named(cls, name: str) -> Self:
        """Open that session, or start it."""
        return cls(disk.state_folder("sessions", name))

    @classmethod
    def open(cls, name: str) -> Self:
        return cls(path_of(name))

    def close(self) -> None:
        self._held.close()

    def _write(self, records: Sequence[Record], durable: bool) -> None:
        data = memoryview(b"".join(log.encode(record, self.blobs) for record in records))
        with self._log() as file:
            # Ctrl-C may strike between a write and the append that follows it. If the record did
            # not reach memory, it is not acknowledged, and the next one takes its place.
            end = self._ends.get(len(self.records) - self.pending, 0) or file.seek(0, os.SEEK_END)
            self._ends = {len(self.records) - self.pending: end}
            try:
                if file.seek(0, os.SEEK_END) != end:
                    file.truncate(file.seek(end))
                while data:
                    data = data[file.write(data) :]
                if durable:
                    os.fsync(file.fileno())
            except OSError as error:
                file.truncate(end)
                raise OSError(error.errno, error.strerror, file.name) from None

    def _log(self) -> FileIO:
        """Opened for each write, since a proxy has many sessions and few file descriptors."""
        return (self.path / "log.jsonl").open("r+b", buffering=0)

    def _recover(self, file: Path) -> None:
        """Read the log, and leave it whole and in the current format, ready to be added to."""
        if not file.exists():
            disk.write_file(file, log.HEADER, 0o600)
            disk.sync_folder(self.path.parent)
        data = file.read_bytes()
        self.records, torn = log.LogReader(self.path).decode(data)
        if torn:
            disk.write_file(self.path / f"torn-{time.time_ns()}", torn, 0o600)
            os.truncate(file, len(data) - len(torn))
        if not data.startswith(log.HEADER):
            lines = (log.encode(record, self.blobs) for record in self.records)
            disk.write_file(file, b"".join([log.HEADER, *lines]), 0o600)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The lock is on the folder itself, and the system drops it when its holder dies."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        # `is_in_use` holds it for an instant, so one refusal proves nothing.
        if not any(_try_lock(descriptor, fcntl.LOCK_EX, pause) for pause in (0, 0.01, 0.1)):
            raise InUse(f"session {path.name} is in use by another process")
        yield
    finally:
        os.close(descriptor)


def is_in_use(path: Path) -> bool:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return not _try_lock(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int, kind: int, pause: float = 0) -> bool:
    time.sleep(pause)
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def stored_paths() -> list[Path]:
    """The sessions, in the order in which they were last written to."""
    logs = sorted(disk.home().glob("sessions/*/log.jsonl"), key=lambda log: log.stat().st_mtime_ns)
    return [log.parent for log in logs]


def path_of(name: str) -> Path:
    """A session by its id, or the latest run by the name `last`."""
    paths = {path.name: path for path in stored_paths()}
    runs = [known for known in paths if not known.startswith(WIRE_PREFIX)]
    name = runs[-1] if name == "last" and runs else name
    if name not in paths:
        raise InputError(f"no session {name!r} under {disk.home()}; {suggest(name, runs[-5:])}")
    return paths[name]
