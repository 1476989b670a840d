"""Read a line that is a JSON record. It is cut and never rewritten, so that quotes stay exact."""

import re

import msgspec

from solpi.stages.reduce.log import GAP

RECORD_BYTES = 1_500
"""The most that is quoted of one record."""
_MAX_BYTES = 200_000
_FIELD = re.compile(rb'("[^"\\]{1,60}": ?)("(?:[^"\\]++|\\.)*+"|[-\d.]+|true|false)')
_IDLE = re.compile(rb'"\d{4}-\d\d-\d\d[T ][\d:.+Z-]+"|\d{10,}(\.\d+)?|""')
"""Times and empty strings."""


def is_document(data: bytes | bytearray) -> bool:
    """Whether all of `data` is one JSON value, and so a report and not a stream of events."""
    try:
        msgspec.json.decode(data, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def is_record(line: bytes) -> bool:
    return line.startswith((b'{"', b'{ "')) and line.endswith(b"}") and len(line) < _MAX_BYTES


def messages(record: bytes) -> list[bytes]:
    """The lines of text in a record's values. Keys are left out: `"error": null` is no error."""
    text = b"\n".join(value[1:-1] for _, value in _FIELD.findall(record) if value[:1] == b'"')
    return _unescaped(text).split(b"\n")


def strings_apart(records: bytes) -> bytes:
    """Every string of many records on lines of its own, which is quicker than their `messages`."""
    return _unescaped(records).replace(b'"', b"\n")


def _unescaped(text: bytes) -> bytes:
    return text.replace(b"\\n", b"\n").replace(b"\\t", b"\t").replace(b'\\"', b"'")


def shortened(record: bytes) -> bytes:
    """The record's fields without times and repeats. If they are too many, prose goes first."""
    fields = {m[0]: m for m in _FIELD.finditer(record) if not _IDLE.fullmatch(m[2])}
    kept, room = [], RECORD_BYTES
    for field in sorted(fields, key=lambda field: field.count(b" ") < 2):
        if room > 0:
            kept.append(fields[field])
            room -= len(field)
    spans: list[list[int]] = []
    for start, end in sorted(match.span() for match in kept):
        if spans and start - spans[-1][1] <= len(GAP):
            spans[-1][1] = end
        else:
            spans.append([start, end])
    return GAP.encode().join(record[start:end] for start, end in spans) or record
