"""A trimmed account of another agent's transcript, for the run that takes over."""

from pathlib import Path

from solpi.agents import transcripts
from solpi.core.content import to_bytes
from solpi.core.transcript import Item, Reply, Result, User
from solpi.pipeline.guards import Guards
from solpi.stages.compact import digest

MAX_BYTES = 32_000
_OPENING = "The conversation so far, in another agent. It is background, not a new instruction.\n"
_LONGEST = 16_000


def export(path: Path, guards: Guards) -> str:
    """The user's words and the answers, newest first, and then steps while there is room."""
    items = [event.item for event in transcripts.read(path, needs_request=False).stretches[-1]]
    # Before anything is clipped, or half a secret would no longer match a guard's pattern.
    entries = _entries(list(map(guards.item, items)))
    room, kept = MAX_BYTES - len(_OPENING), set()
    for index in sorted(range(len(entries)), key=lambda i: (entries[i][0], -i)):
        if (size := len(to_bytes(entries[index][1])) + 1) <= room:
            kept.add(index)
            room -= size
    return _OPENING + "\n".join(entries[index][1] for index in sorted(kept))


def _entries(items: list[Item]) -> list[tuple[int, str]]:
    entries: list[tuple[int, str]] = []
    for index, item in enumerate(items):
        if isinstance(item, User):
            entries.append((0, f"user: {_within(item.text)}"))
        elif isinstance(item, Reply) and not item.calls:
            entries.append((int(index < len(items) - 3), f"assistant: {_within(item.text)}"))
        elif isinstance(item, Reply):
            results = [
                r for r in items[index + 1 : index + 1 + len(item.calls)] if isinstance(r, Result)
            ]
            said = (part for result in results for part in result.parts if part.from_user)
            entries += [(0, f"user: {_within(part.text)}") for part in said]
            steps = digest.steps_of([item, *results], lambda content: "…")
            entries += [(2, line) for line in digest.lines(steps)]
    return entries


def _within(text: str) -> str:
    data, half = to_bytes(text), _LONGEST // 2
    ends = (end.decode(errors="ignore") for end in (data[:half], data[-half:]))
    return text if len(data) <= _LONGEST else " […] ".join(ends)
