"""Which items of a view must stay whole."""

import re
from collections.abc import Iterator, Sequence

from solpi.match import When
from solpi.transcript import Item, Part, Reply, Result

RECENT_TOKENS = 8_000
RECENT_REPLIES = 4
ANSWERS = 3
INSTRUCTION_TOKENS = 12_000

_INSTRUCTIONS = re.compile(r"[^\s'\"]*\b(?:AGENTS|CLAUDE|SKILL)\.md\b")
_PRINTS_FILE = re.compile(r"\b(?:cat|sed|head|tail|nl|bat|less|awk)\b[^;&|>\n]*")


def recent_start(items: Sequence[Item], sizes: Sequence[float]) -> int:
    """The index from which everything is too recent to touch."""
    total, replies = 0.0, 0
    for index in reversed(range(len(items))):
        total += sizes[index]
        replies += isinstance(items[index], Reply)
        if total >= RECENT_TOKENS and replies >= RECENT_REPLIES:
            return index
    return 0


def pinned(items: Sequence[Item], sizes: Sequence[float], keep: Sequence[When]) -> set[int]:
    replies = [(i, item) for i, item in enumerate(items) if isinstance(item, Reply)]
    parts = [(i, p) for i, item in enumerate(items) if isinstance(item, Result) for p in item.parts]
    return {
        *range(recent_start(items, sizes), len(items)),
        *[i for i, reply in replies if not reply.calls][-ANSWERS:],
        *[i for i, reply in replies if any(call.role == "plan" for call in reply.calls)][-1:],
        *(i for i, part in parts if part.pinned or any(when.matches(part) for when in keep)),
        *_instruction_reads(parts, sizes),
    }


def _instruction_reads(parts: list[tuple[int, Part]], sizes: Sequence[float]) -> Iterator[int]:
    """The latest read of each instruction file, newest first, while the budget lasts."""
    seen: set[str] = set()
    budget = float(INSTRUCTION_TOKENS)
    for index, part in reversed(parts):
        if (names := instruction_files(part) - seen) and sizes[index] <= budget:
            seen |= names
            budget -= sizes[index]
            yield index


def instruction_files(part: Part) -> set[str]:
    if part.failed:
        return set()
    if part.role == "read" and part.paths:
        return set(_INSTRUCTIONS.findall(" ".join(part.paths)))
    if part.command and ".md" in part.command:
        return set(_INSTRUCTIONS.findall(" ".join(_PRINTS_FILE.findall(part.command))))
    return set()
