"""Find the history items that must stay whole."""

from collections.abc import Iterator, Sequence

from solpi.core.content import call_text
from solpi.core.match import When
from solpi.core.shell_syntax import files_printed
from solpi.core.transcript import Item, Notice, Part, Reply, Result
from solpi.history.todo_list import TodoList

RECENT_TOKENS = 8_000
RECENT_REPLIES = 4
ANSWERS = 3
INSTRUCTION_TOKENS = 12_000
_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", "SKILL.md")


def recent_start(items: Sequence[Item], sizes: Sequence[float], tokens: float, replies: int) -> int:
    """The index from which the items hold at least that many tokens and replies."""
    for index in reversed(range(len(items))):
        tokens -= sizes[index]
        replies -= isinstance(items[index], Reply)
        if tokens <= 0 and replies <= 0:
            return index
    return 0


def at_any_age(
    items: Sequence[Item], sizes: Sequence[float], keep: Sequence[When], todo: TodoList
) -> set[int]:
    """Find the items that are kept whatever their age."""
    replies = [(i, item) for i, item in enumerate(items) if isinstance(item, Reply)]
    parts = [
        (i, p)
        for i, item in enumerate(items)
        if isinstance(item, Result | Notice)
        for p in item.parts
    ]
    plans = {call_text(c): i for i, reply in replies for c in reply.calls if c.role == "plan"}
    chosen = {part.image or index: index for index, part in parts if part.pinned}
    return {
        *[i for i, reply in replies if not reply.calls][-ANSWERS:],
        *(plans[text] for text in todo.open.values() if text in plans),
        *chosen.values(),
        *(i for i, reply in replies if reply.pinned),
        *(i for when in keep for i, part in parts if when.matches(part)),
        *_instruction_reads(parts, sizes),
    }


def with_sources(items: Sequence[Item], chosen: set[int]) -> frozenset[int]:
    """Add the results that the chosen ones refer to."""
    found, wanted = set(chosen), set[str]()
    for index in reversed(range(len(items))):
        if isinstance(item := items[index], Result):
            if item.call_id in wanted:
                wanted.remove(item.call_id)
                found.add(index)
            if index in chosen:
                wanted.update(call for part in item.parts for call in part.repeats)
    return frozenset(found)


def _instruction_reads(parts: list[tuple[int, Part]], sizes: Sequence[float]) -> Iterator[int]:
    """The latest read of each instruction file, newest first, while the budget lasts."""
    seen: set[tuple[str, str]] = set()
    budget = float(INSTRUCTION_TOKENS)
    for index, part in reversed(parts):
        paths = part.paths if part.role == "read" else part.command and files_printed(part.command)
        if not paths or part.failed:
            continue
        # Reads that start otherwise are of other parts of the file.
        start = part.output[:40]
        reads = {(path, start) for path in paths if path.endswith(_INSTRUCTIONS)}
        if reads - seen and sizes[index] <= budget:
            seen |= reads
            budget -= sizes[index]
            yield index
