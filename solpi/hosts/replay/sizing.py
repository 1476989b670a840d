"""Size a recording's items by how much its recorded prompts grew."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from solpi.agents.recording import Event
from solpi.core.meter import Meter, name_of
from solpi.core.transcript import Item, Reply, Result

_DENSITIES = 0.5, 1.5
_MAX_UNSEEN = 4_000
"""Tokens, beyond the reply's output. More is no part of the round: new tools, say."""


@dataclass
class Sizes:
    densities: dict[str, float] = field(default_factory=dict)
    thinking: dict[int, float] = field(default_factory=dict)
    """By a reply's index, the tokens of thinking that the transcript leaves out."""
    unseen: dict[str, float] = field(default_factory=dict)
    """By a reply's name, the tokens that nothing explains, such as a host's reminders."""


def sizes_of(events: Sequence[Event], plain: Meter) -> Sizes:
    sizes = Sizes()
    for index, reply, rest, grown in _rounds(events):
        results = [item for item in rest if isinstance(item, Result)]
        excess, estimate = grown - plain.size([reply, *rest]), plain.size(results)
        thinking = max(0, min(excess, reply.usage.output - plain.size([reply])))
        density = min(max(1 + (excess - thinking) / (estimate + 50), _DENSITIES[0]), _DENSITIES[1])
        sizes.densities |= {result.call_id: density for result in results}
        left = excess - thinking - (density - 1) * estimate
        sizes.thinking[index] = thinking
        sizes.unseen[name_of(reply)] = min(max(0, left), _MAX_UNSEEN)
    return sizes


def _rounds(events: Sequence[Event]) -> Iterator[tuple[int, Reply, list[Item], int]]:
    """Each reply, what followed it, and how much larger they made the next prompt."""
    replies = [(n, e.item) for n, e in enumerate(events) if isinstance(e.item, Reply)]
    for (start, reply), (stop, after) in pairwise(replies):
        grown = after.usage.prompt - reply.usage.prompt
        if reply.usage.prompt and grown > 0:
            yield start, reply, [event.item for event in events[start + 1 : stop]], grown
