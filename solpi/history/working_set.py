"""Find the old items that the agent is likely to quote in an edit."""

import math
import operator
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from solpi.core.content import TELLING_LINE, quoted_lines, raw_text, strings
from solpi.core.shell_syntax import files_printed
from solpi.core.transcript import EDITING, Call, Item, Part, Reply, Result
from solpi.history.totals import Totals
from solpi.session.recall import is_recall


class Signs(NamedTuple):
    """Of an item that holds a file's text. Counts are logarithms."""

    lines: float
    """Those that no later item repeats."""
    fresh: float
    """Their share of all its lines."""
    read: float
    """1 if the model has only read it, and 0 if it wrote it or looked at it as a diff."""
    age: float
    requests: float
    """Of the session so far."""
    reach: float
    """The session's latest edits that reached back: some agents always read again first."""
    always: float = 1


WEIGHTS = Signs(
    lines=0.72, fresh=0.4, read=-0.97, age=-0.37, requests=-0.44, reach=0.32, always=-2.17
)
"""A Poisson regression of the edits that went on to quote an item: `benchmarks/tuning.py`."""
WORTH = 9_000
"""The tokens that are worth keeping to spare one edit a recall."""
HALF_LIFE = 40
"""In requests: about the time from one rewrite to the next."""
_NUMBERED = re.compile(r"(?m)^ *\d*[\t→]|^\d+:|^[-+]")
_DIFFED = re.compile(r"(?m)^\+\+\+ (\S+)")


class _FileText(NamedTuple):
    place: int
    paths: tuple[str, ...]
    text: str
    read: bool


def expected_uses(signs: Signs) -> float:
    return math.exp(sum(map(operator.mul, WEIGHTS, signs)))


def in_use(uses: Mapping[int, float], sizes: Mapping[int, float], budget: float) -> set[int]:
    """The items with the most expected use for each token, within `budget` tokens."""
    chosen = set()
    for index in sorted(uses, key=lambda index: sizes[index] / uses[index]):
        if sizes[index] <= min(budget, uses[index] * WORTH):
            chosen.add(index)
            budget -= sizes[index]
    return chosen


def size_to_keep(items: Sequence[Item], sizes: Sequence[float], index: int) -> float:
    """A result cannot stay without its call."""
    start = next(i for i in range(index, -1, -1) if not isinstance(items[i], Result))
    reply = items[start]
    shared = start < index and isinstance(reply, Reply) and sizes[start] / len(reply.calls)
    return sizes[index] + shared


def reach_after(reply: Reply, recent: Sequence[Item], reach: float) -> float:
    """A fading count of the edits that quoted more than the `recent` items, or needed a recall."""
    reach *= math.pow(0.5, 1 / HALF_LIFE)
    if not (lines := [line for call in reply.calls for line in quoted_lines(call)]):
        return reach
    parts = (part for item in recent[-1:] if isinstance(item, Result) for part in item.parts)
    recalled = any(is_recall(part.tool, part.command) for part in parts)
    text = "\n".join(map(raw_text, recent))
    return reach + (recalled or any(line not in text for line in lines))


def signs_of_reuse(items: Sequence[Item], born: Sequence[int], totals: Totals) -> dict[int, Signs]:
    """By index, for each item with lines of a file that no later one repeats."""
    later: dict[str, set[int]] = defaultdict(set)
    found: dict[int, Signs] = {}
    for index, paths, text, read in reversed(list(_sources(items))):
        # The same file is named by absolute and relative paths.
        lines, seen = _lines(text), [later[path.rpartition("/")[2]] for path in paths]
        if fresh := len(lines.difference(*seen)):
            counts = totals.requests - born[index], totals.requests, totals.reach
            found[index] = Signs(
                math.log(fresh), fresh / len(lines), read, *map(math.log1p, counts)
            )
        for each in seen:
            each |= lines
    return found


def _sources(items: Sequence[Item]) -> Iterator[_FileText]:
    for index, item in enumerate(items):
        if isinstance(item, Reply):
            if calls := [call for call in item.calls if call.role in EDITING and call.paths]:
                paths = tuple(path for call in calls for path in call.paths)
                yield _FileText(index, paths, "\n".join(map(_written, calls)), read=False)
        elif isinstance(item, Result):
            for part in item.parts:
                if part.failed or (part.handle and not part.repeats):
                    continue
                if paths := (read := _files_read(part)) or _files_diffed(part):
                    yield _FileText(index, paths, part.text, bool(read))


def _files_read(part: Part) -> tuple[str, ...]:
    if is_recall(part.tool, part.command):
        return part.paths or ("recalled",)
    return part.paths if part.role == "read" else files_printed(part.command or "")


def _files_diffed(part: Part) -> tuple[str, ...]:
    return tuple(_DIFFED.findall(part.text)) if "diff" in (part.command or "") else ()


def _written(call: Call) -> str:
    return "\n".join(text for key, text in strings(call.args) if not key.startswith("old"))


@lru_cache(1024)
def _lines(text: str) -> frozenset[int]:
    lines = (line.strip() for line in _NUMBERED.sub("", text).split("\n"))
    return frozenset(hash(line) for line in lines if len(line) >= TELLING_LINE)
