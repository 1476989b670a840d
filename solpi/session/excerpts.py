"""Take part of an original: a page, a range of lines, the lines of a search, or its two ends."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from solpi.core.content import to_bytes, to_text
from solpi.core.errors import InputError
from solpi.core.transcript import Image

PAGE_BYTES = 12_000
_AROUND_MATCH = 200
_POINTER_BYTES = 200


@dataclass(frozen=True)
class Page:
    data: bytes
    number: int
    count: int


def select(data: bytes, query: str | None = None, lines: str | None = None) -> bytes:
    """The exact bytes of `lines`, or with a `query`, the numbered lines that hold it."""
    if not query and not lines:
        return data
    rows = re.findall(rb"[^\n]*\n|[^\n]+" if b"\n" in data else rb"[^\r]*\r|[^\r]+", data)
    first, last = _line_range(lines, len(rows)) if lines else (1, len(rows))
    rows = rows[first - 1 : last]
    if not query:
        return b"".join(rows)
    return to_bytes("".join(_search(rows, first, query)) or f"No line contains {query!r}.\n")


def _line_range(lines: str, count: int) -> tuple[int, int]:
    found = re.fullmatch(r"(\d*)([:-]?)(\d*)", lines.replace(" ", ""))
    if found:
        first = int(found[1] or 1)
        last = int(found[3] or count) if found[2] else first
        if 1 <= first <= min(last, count):
            return first, last
    raise InputError(f"lines {lines!r} is not a range in the text, which has lines 1:{count}")


def _search(rows: list[bytes], first: int, query: str) -> Iterator[str]:
    pattern = re.compile(re.escape(query), re.IGNORECASE)
    for number, row in enumerate(map(to_text, rows), first):
        shown = 0
        while found := pattern.search(row, shown):
            start, shown = max(0, found.start() - _AROUND_MATCH), found.end() + _AROUND_MATCH
            excerpt = row[start:shown].rstrip("\r\n")
            yield f"{number}: {'…' * (start > 0)}{excerpt}{'…' * (shown < len(row))}\n"


def paginate(data: bytes, number: int = 1, size: int = PAGE_BYTES) -> Page:
    ends = [0]
    while ends[-1] < len(data) or len(ends) == 1:
        ends.append(_break_before(data, ends[-1] + size, size // 2))
    if not 1 <= number < len(ends):
        raise InputError(f"there is no page {number}; the last is {len(ends) - 1}")
    return Page(data[ends[number - 1] : ends[number]], number, len(ends) - 1)


def _break_before(data: bytes | bytearray, index: int, reach: int) -> int:
    """The last line break within `reach` before `index`, or else a character boundary."""
    if index >= len(data):
        return len(data)
    if line_start := data.rfind(b"\n", max(0, index - reach), index) + 1:
        return line_start
    starts = (i for i in range(index, max(index - 4, -1), -1) if data[i] & 0xC0 != 0x80)
    return next(starts, index)


def head_and_tail(data: bytes | bytearray, limit: int, point: Callable[[str], str]) -> str:
    """At most `limit` bytes of a longer text. `point` makes the line for what is left out."""
    half = (limit - _POINTER_BYTES) // 2
    head_end = _break_before(data, half, half // 4)
    tail_start = _break_before(data, len(data) - half * 3 // 4, half // 4)
    first, last = data.count(b"\n", 0, head_end) + 1, data.count(b"\n", 0, tail_start - 1) + 1
    gap = f"lines {first}:{last} ({tail_start - head_end:,} bytes) left out"
    head, tail = to_text(bytes(data[:head_end])), to_text(bytes(data[tail_start:]))
    return "\n".join([head.removesuffix("\n"), point(gap), tail])


def as_image(data: bytes) -> Image | None:
    from solpi.system import images

    try:
        return images.identify(data)
    except InputError:
        return None
