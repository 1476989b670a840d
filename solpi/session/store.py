"""A session's records: in memory, or in a folder that survives any crash."""

import os
import time
import zlib
from pathlib import Path
from typing import Any, Self

import msgspec

from solpi import disk
from solpi.errors import InputError, SolpiError, suggest
from solpi.session.blobs import Blobs, StoredBlobs
from solpi.session.records import FORMAT, Record
from solpi.transcript import Image


class Session:
    """A session in memory."""

    def __init__(self) -> None:
        self.records: list[Record] = []
        self.blobs = Blobs()

    def append(self, record: Record) -> None:
        self.records.append(record)


class _Header(msgspec.Struct):
    format: int


class _Line(msgspec.Struct):
    crc: int
    record: msgspec.Raw


class LogReader:
    """Reads a session without its lock, and changes nothing."""

    def __init__(self, path: Path) -> None:
        self.id, self._name, self.blobs = path.name, path / "log.jsonl", StoredBlobs(path / "blobs")

    def decode(self, data: bytes) -> tuple[list[Record], bytes]:
        """The records, and a torn last line."""
        *lines, torn = data.split(b"\n")
        self._check_header(lines[0] if lines else b"")
        return [self._decode(line, number) for number, line in enumerate(lines[1:], 2)], torn

    def _check_header(self, line: bytes) -> None:
        try:
            version = msgspec.json.decode(line, type=_Header).format
        except (msgspec.DecodeError, UnicodeError) as error:
            raise SolpiError(f"{self._name}:1 is damaged: {error}") from None
        if version != FORMAT:
            raise SolpiError(f"session {self.id} has format {version}; upgrade solpi to open it")

    def _decode(self, text: bytes, number: int) -> Record:
        try:
            line = msgspec.json.decode(text, type=_Line)
            if zlib.crc32(line.record) != line.crc:
                raise SolpiError("it does not match its checksum")
            record: Record = msgspec.json.decode(
                line.record, type=Record, dec_hook=self._load_image
            )
        except (msgspec.DecodeError, UnicodeError, SolpiError) as error:
            raise SolpiError(f"{self._name}:{number} is damaged: {error}") from None
        return record

    def _load_image(self, kind: type, stored: Any) -> Image:
        return Image(self.blobs.get(stored[0]), *stored[1:])


class StoredSession(Session):
    """A session on disk, held by its one writer until `close`."""

    def __init__(self, path: Path) -> None:
        from filelock import FileLock, Timeout

        self.id, self.path, self.blobs = path.name, path, StoredBlobs(path / "blobs")
        self._lock = FileLock(path / "lock", blocking=False, mode=0o600, thread_local=False)
        try:
            self._lock.acquire()
        except Timeout:
            raise SolpiError(f"session {self.id} is in use by another process") from None
        self._log = (path / "log.jsonl").open("r+b", buffering=0)
        try:
            self.records = self._recover()
        except BaseException:
            self.close()
            raise

    @classmethod
    def create(cls) -> Self:
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
        path = disk.state_folder("sessions", name, "blobs").parent
        disk.write_file(path / "log.jsonl", msgspec.json.encode(_Header(FORMAT)) + b"\n", 0o600)
        disk.sync_folder(path.parent)
        return cls(path)

    @classmethod
    def open(cls, name: str) -> Self:
        """Open a session by its id, or the one written to most recently by the name `last`."""
        logs = {log.parent.name: log for log in disk.home().glob("sessions/*/log.jsonl")}
        newest = sorted(logs, key=lambda name: logs[name].stat().st_mtime_ns)[-5:]
        if name == "last" and newest:
            name = newest[-1]
        if name not in logs:
            raise InputError(f"no session {name!r} under {disk.home()}; {suggest(name, newest)}")
        return cls(logs[name].parent)

    def append(self, record: Record) -> None:
        body = msgspec.json.encode(record, enc_hook=self._store_image)
        line = memoryview(msgspec.json.encode(_Line(zlib.crc32(body), msgspec.Raw(body))) + b"\n")
        end, count = self._log.seek(0, os.SEEK_END), len(self.records)
        try:
            while line:
                line = line[self._log.write(line) :]
            os.fsync(self._log.fileno())
            self.records.append(record)
        except BaseException as error:
            # After a full disk or Ctrl-C, half a line must not come before the next record.
            self._log.truncate(end)
            del self.records[count:]
            if isinstance(error, OSError):
                error.filename = self._log.name
            raise

    def close(self) -> None:
        self._log.close()
        self._lock.release()

    def _recover(self) -> list[Record]:
        data = self._log.readall()
        records, torn = LogReader(self.path).decode(data)
        if torn:
            disk.write_file(self.path / f"torn-{time.time_ns()}", torn, 0o600)
            self._log.truncate(len(data) - len(torn))
        return records

    def _store_image(self, image: object) -> list[str | int]:
        if not isinstance(image, Image):
            raise TypeError(f"a {type(image).__name__} cannot be logged")
        return [self.blobs.put(image.data), image.media_type, image.width, image.height]
