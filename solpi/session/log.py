"""The log file's format: a header, then one checksummed record a line."""

import zlib
from pathlib import Path
from typing import Any

import msgspec

from solpi.core.errors import SolpiError
from solpi.core.transcript import Image
from solpi.session.blobs import Blobs, StoredBlobs
from solpi.session.records import FORMAT, Record


class _Header(msgspec.Struct):
    format: int


class _Line(msgspec.Struct):
    crc: int
    record: msgspec.Raw


HEADER = msgspec.json.encode(_Header(FORMAT)) + b"\n"


def encode(record: Record, blobs: Blobs) -> bytes:
    """Images go to `blobs` first, so that no line names a blob that is not there."""

    def store(image: object) -> list[str | int]:
        if not isinstance(image, Image):
            raise TypeError(f"a {type(image).__name__} cannot be logged")
        return [blobs.put(image.data), image.media_type, image.width, image.height]

    body = msgspec.json.encode(record, enc_hook=store)
    return msgspec.json.encode(_Line(zlib.crc32(body), msgspec.Raw(body))) + b"\n"


class LogReader:
    """Reads a session without its lock, and changes nothing."""

    def __init__(self, path: Path) -> None:
        self.id, self._name, self.blobs = path.name, path / "log.jsonl", StoredBlobs(path / "blobs")

    def records(self) -> list[Record]:
        return self.decode(self._name.read_bytes())[0]

    def decode(self, data: bytes) -> tuple[list[Record], bytes]:
        """The records, in the current format, and a torn last line."""
        *lines, torn = data.split(b"\n")
        version = self._version(lines[0] if lines else b"")
        records = [self._decode(line, number) for number, line in enumerate(lines[1:], 2)]
        if version == 1:
            from solpi.session.format_1 import upgraded

            records = list(upgraded(records))
        return records, torn

    def _version(self, line: bytes) -> int:
        try:
            version = msgspec.json.decode(line, type=_Header).format
        except (msgspec.DecodeError, UnicodeError) as error:
            raise SolpiError(f"{self._name}:1 is damaged: {error}") from None
        if not 1 <= version <= FORMAT:
            raise SolpiError(f"session {self.id} has format {version}; upgrade solpi to open it")
        return version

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
