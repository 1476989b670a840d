"""What a series of requests reads and writes, where a cache is read only at breakpoints."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from solpi.core.content import images_of, shared_prefix
from solpi.core.pricing import Terms
from solpi.core.tokens import BYTES_PER_TOKEN, tokens, tokens_of
from solpi.core.transcript import Extent, Item, Reply, Result, Usage

LOOK_BACK = 20
"""A breakpoint finds an entry that ends up to this many items before it."""
_ENTRIES = 100
"""Older ones are forgotten, which keeps a long session linear."""


class _Entry(NamedTuple):
    used: float
    ttl: float


def name_of(reply: Reply) -> str:
    return reply.calls[0].id if reply.calls else reply.text


class Meter:
    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.prefix = 0.0
        """The system prompt and the tools."""
        self.densities: dict[str, float] = {}
        """By call id, the real tokens of a result for each estimated one."""
        self.unseen: dict[str, float] = {}
        """By a reply's name, the tokens that go with it and are in no item."""
        self._sent: list[Item] = []
        self._marks: tuple[Sequence[int] | None, Extent | None] = (), None
        self._totals = [0.0]
        self._entries: dict[int, _Entry] = {}
        """By the number of items that is cached."""

    def size(self, items: Sequence[Item]) -> float:
        return sum(map(self._size, items))

    def _size(self, item: Item) -> float:
        images = sum(map(tokens, images_of(item)))
        density = self.densities.get(item.call_id, 1) if isinstance(item, Result) else 1
        text = (tokens_of([item]) - images) * BYTES_PER_TOKEN / self.terms.bytes_per_token
        unseen = self.unseen.get(name_of(item), 0) if isinstance(item, Reply) else 0
        return text * density + images + unseen

    def request(
        self,
        items: Sequence[Item],
        time: float,
        breakpoints: Sequence[int] | None = (),
        lasting: Extent | None = None,
    ) -> Usage:
        """Send `items`, whose start and end are breakpoints too.

        With None for `breakpoints`, one happens to lie wherever it is best.
        """
        same, self._marks = shared_prefix(self._sent, items), (breakpoints, lasting)
        del self._totals[same + 1 :]
        for item in items[same:]:
            self._totals.append(self._totals[-1] + self._size(item))
        if breakpoints is None:
            breakpoints = [same]
            self._entries[same] = self._entries.get(len(self._sent), _Entry(-math.inf, 0))
        marks = [*breakpoints, len(items)]
        hit = self._look_up(same, time, [0, *marks])
        of_prompt, of_items = (_Entry(time, ttl) for ttl in self.terms.ttls(lasting))
        self._entries |= {0: of_prompt} | dict.fromkeys(filter(None, marks), of_items)
        self._sent, read = list(items), 0 if hit is None else self.prefix + self._totals[hit]
        return self.terms.usage(self.prefix + self._totals[-1], read, self.prefix, lasting)

    def ping(self, time: float) -> Usage:
        """Send the last request again."""
        return self.request(self._sent, time, *self._marks)

    def _look_up(self, same: int, time: float, marks: list[int]) -> int | None:
        """How many items are read from the cache, which restarts that entry's lifetime."""
        alive = [(n, e) for n, e in self._entries.items() if n <= same and time - e.used <= e.ttl]
        self._entries = dict(sorted(alive, key=lambda pair: pair[1].used)[-_ENTRIES:])
        # However many results came since, a host can mark the end of its last request.
        reachable = (
            n
            for n in self._entries
            if n == len(self._sent) or any(0 <= m - n <= LOOK_BACK for m in marks)
        )
        if (hit := max(reachable, default=None)) is not None:
            self._entries[hit] = self._entries[hit]._replace(used=time)
        return hit

    def answered(self, usage: Usage, reply: Reply) -> Usage:
        """Recorded output counts are often too low, so the reply's own size is the least."""
        size = self._size(reply) - self.unseen.get(name_of(reply), 0)
        return usage.replace(output=round(max(reply.usage.output, size)))
