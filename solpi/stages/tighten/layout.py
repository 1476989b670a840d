"""Lay a text out in fewer tokens. What a line says is never changed, so it can still be copied."""

import re
from collections.abc import Iterator
from itertools import groupby

import msgspec

_ANY_NUMBER = re.compile(r"^ *\d*[\t→]")
_NUMBERED = re.compile(r" *(\d+)([\t→])")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_MATCH = re.compile(r"([^\s:]*\.\w{1,8}):\d+:|([^\s:]*?\.[A-Za-z]\w{0,7})-\d+-")
"""A matching line, or one of its context. A path may itself hold a number between dashes."""
_PATH = re.compile(r"([^\s:]{8,}/)[^\s:/]+/?")
_LEAST_LINES = 2


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text)


def compact_json(text: str) -> str:
    """Strings and numbers stay as they are spelled."""
    try:
        return msgspec.json.format(text, indent=-1) if text.lstrip()[:1] in ("{", "[") else text
    except (ValueError, RecursionError):
        return text


def are_numbered(lines: list[str]) -> bool:
    """By a tool. A table's first column may count too, but is not padded, and has no empty rows."""
    marks = [mark[0] for mark in map(_NUMBERED.match, lines[:12]) if mark]
    if any(mark[0] == " " or mark[-1] == "→" for mark in marks):
        return True
    return bool(marks) and any(line.lstrip("0123456789") == "\t" for line in lines)


def bare(lines: list[str]) -> list[str]:
    return [_ANY_NUMBER.sub("", line) for line in lines] if are_numbered(lines) else lines


def with_fewer_numbers(lines: list[str]) -> Iterator[str]:
    """Only every tenth line keeps its number, and those at either end of an unbroken run."""
    marks = [_NUMBERED.match(line) for line in lines]
    numbers = [None, *(mark and int(mark[1]) for mark in marks), None]
    for line, mark, before, after in zip(lines, marks, numbers, numbers[2:], strict=False):
        number = int(mark[1]) if mark else 0
        follows = number % 10 and (before, after) == (number - 1, number + 1)
        # The first keeps its padding, by which `are_numbered` knows the text again.
        yield line[mark.end(1) if follows else mark.start(1) :] if mark and before else line


def under_headings(lines: list[str]) -> Iterator[str]:
    """Say a file once above its matches, and a folder once above its files."""
    for start, run in groupby(lines, key=_shared_start):
        own = list(run)
        if start and len(own) >= _LEAST_LINES:
            yield f"{start}:"
            yield from (f" {line[len(start) + (start[-1] != '/') :]}" for line in own)
        else:
            yield from own


def _shared_start(line: str) -> str:
    found = _MATCH.match(line, 0, 400) or (len(line) < 400 and _PATH.fullmatch(line))
    return found[found.lastindex or 0] if found else ""
