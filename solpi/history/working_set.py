"""Find the old items that the agent is still working from, and may quote in an edit."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from solpi.core.content import strings
from solpi.core.shell_syntax import files_printed
from solpi.core.transcript import EDITING, Call, Item, Notice, Reply, Result
from solpi.session.recall import is_recall

HALF_LIFE = 6
"""Requests after which a touch of a file counts half."""
EDIT, READ, MENTION = 1.0, 0.25, 0.1
"""How much each kind of touch warms a file."""
_NUMBERED = re.compile(r"(?m)^ *\d+[\t→:]|^[-+]")
_FILE_NAME = re.compile(r"[\w.-]*\w\.[a-z]{1,5}\b")


@dataclass(frozen=True)
class FileText:
    """An item that holds a file's text: the result of a read, or a reply that edits it."""

    index: int
    files: tuple[str, ...]
    text: str
    edits: bool


def in_use(
    items: Sequence[Item], sizes: Sequence[float], ages: Sequence[int], budget: float, recent: int
) -> set[int]:
    """The items before `recent` with the most use for each token, within `budget` tokens."""
    sources = list(_sources(items))
    heat = _heat(items, sources, ages)
    fresh = _not_superseded(sources)
    bulk: dict[str, float] = defaultdict(float)
    for source in fresh:
        for file in source.files:
            bulk[file] += sizes[source.index] / len(source.files)
    ranked = [
        (
            max(heat[f] / bulk[f] for f in source.files) * (0.5 + _decay(ages[source.index])),
            source.index,
        )
        for source in fresh
        if source.index < recent
    ]
    chosen, left = set(), budget
    for use, index in sorted(ranked, reverse=True):
        if index not in chosen and sizes[index] <= left and use * budget >= 1:
            chosen.add(index)
            left -= sizes[index]
    return chosen


def _decay(age: int) -> float:
    return float(0.5 ** (age / HALF_LIFE))


def _sources(items: Sequence[Item]) -> Iterator[FileText]:
    for index, item in enumerate(items):
        if isinstance(item, Reply):
            for call in item.calls:
                if call.role in EDITING and call.paths:
                    yield FileText(index, _names(call.paths), _written(call), True)
        elif isinstance(item, Result):
            for part in item.parts:
                paths = part.paths if part.role == "read" else files_printed(part.command or "")
                if is_recall(part.tool, part.command):
                    paths = part.paths or ("recalled",)
                if paths and part.text and not (part.handle or part.failed):
                    yield FileText(index, _names(paths), part.text, False)


@lru_cache(4096)
def _names(paths: tuple[str, ...]) -> tuple[str, ...]:
    """The same file is named by absolute and relative paths."""
    return tuple(dict.fromkeys(path.rpartition("/")[2] for path in paths))


def _written(call: Call) -> str:
    return "\n".join(text for key, text in strings(call.args) if not key.startswith("old"))


def _heat(items: Sequence[Item], sources: list[FileText], ages: Sequence[int]) -> dict[str, float]:
    heat: dict[str, float] = defaultdict(float)
    for source in sources:
        for file in source.files:
            heat[file] += (EDIT if source.edits else READ) * _decay(ages[source.index])
    for item, age in zip(items, ages, strict=True):
        is_digest = isinstance(item, Notice) and item.digest
        if age < 2 * HALF_LIFE and not isinstance(item, Result) and not is_digest:
            for file in _mentioned(item.text):
                heat[file] += MENTION * _decay(age)
    return heat


@lru_cache(1024)
def _mentioned(text: str) -> frozenset[str]:
    return frozenset(_FILE_NAME.findall(text[:20_000]))


@lru_cache(1024)
def _lines(text: str) -> frozenset[int]:
    lines = (line.strip() for line in _NUMBERED.sub("", text).split("\n"))
    return frozenset(hash(line) for line in lines if len(line) >= 12)


def _not_superseded(sources: list[FileText]) -> list[FileText]:
    """Those with lines that no later source of the same file repeats."""
    later: dict[tuple[str, ...], set[int]] = defaultdict(set)
    fresh = []
    for source in reversed(sources):
        lines, seen = _lines(source.text), later[source.files]
        if len(lines - seen) > 0.1 * len(lines):
            fresh.append(source)
            seen |= lines
    return fresh
