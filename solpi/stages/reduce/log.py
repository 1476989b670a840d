"""A log as numbered lines without terminal codes or CI timestamps, cleaned piece by piece."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache

_PIECE_BYTES = 16_384
_STRETCH_PIECES, _HELD_PIECES = 64, 128
_CODES = re.compile(
    rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-B]|[=>78])"
)
_WRITTEN_CODES = re.compile(rb"\^\[\[[0-9;]*[mK]")
_STAMPS = re.compile(
    rb"\n(?:(?:\xef\xbb\xbf)?(?:[^\t\n]{1,99}\t[^\t\n]{1,99}\t(?:\xef\xbb\xbf)?)??"
    rb"\[?\d{4}-\d\d-\d\dT[\d:.]+Z\]? (?:\d\d[OE][ +])?"
    rb"|\[?\d\d:\d\d:\d\d(?:\.\d+)?\]? |#\d+ \d+\.\d+ )"
)
_HAS_STAMPS = re.compile(rb":\d\d(?:\.\d+)?Z?\]? |\n#\d")
GAP = " … "
"""Marks the omitted text in a line that is quoted in part."""


def clean(data: bytes) -> bytes:
    """Strip terminal codes and timestamps. Line numbers and lone carriage returns are kept."""
    data = _WRITTEN_CODES.sub(b"", _CODES.sub(b"", data)).replace(b"\r\n", b"\n")
    return _STAMPS.sub(b"\n", b"\n" + data)[1:] if _HAS_STAMPS.search(data) else data


class Log:
    """Only a few pieces are held cleaned at a time, so a large log is not in memory twice."""

    def __init__(self, data: bytes | bytearray) -> None:
        if b"\n" not in data:  # Then carriage returns are all the line breaks that it has.
            data = data.replace(b"\r", b"\n")
        self._data, self.size = data, len(data)
        self._offsets, self._firsts = [0], [1]
        self._piece = lru_cache(_HELD_PIECES)(self._clean)
        self._lines = lru_cache(_HELD_PIECES)(lambda index: self._piece(index).split(b"\n"))
        while (start := self._offsets[-1]) < len(data):
            end = data.find(b"\n", start + _PIECE_BYTES) + 1 or len(data)
            self._offsets.append(end)
            self._firsts.append(self._firsts[-1] + data.count(b"\n", start, end))
        self.count = self._firsts[-1] - (not data or data.endswith(b"\n"))

    def pieces(self) -> Iterator[tuple[int, bytes]]:
        """Yield each piece's first line number and cleaned text."""
        return (
            (self._firsts[index], self._piece(index)) for index in range(len(self._offsets) - 1)
        )

    def stretches(self) -> Iterator[bytes]:
        """Yield the cleaned text, about a megabyte of whole lines at a time."""
        indexes = range(len(self._offsets) - 1)
        for start in indexes[::_STRETCH_PIECES]:
            pieces = map(self._piece, indexes[start : start + _STRETCH_PIECES])
            yield b"".join(pieces).removesuffix(b"\n")

    def line(self, number: int) -> bytes:
        index = min(bisect_right(self._firsts, number), len(self._offsets) - 1) - 1
        return self._lines(index)[number - self._firsts[index]].rstrip()

    def _clean(self, index: int) -> bytes:
        return clean(bytes(self._data[self._offsets[index] : self._offsets[index + 1]]))

    def holds(self, number: int, quote: str) -> bool:
        """Whether `quote` is really on that line. Every quote is checked here."""
        line = self.line(number).decode(errors="replace") if 1 <= number <= self.count else ""
        return bool(quote.strip()) and all(piece in line for piece in quote.split(GAP))
