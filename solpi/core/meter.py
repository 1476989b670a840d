"""What a series of requests costs, in input tokens, where a cache is read only at breakpoints."""

import math
from collections.abc import Sequence

from solpi.core.content import images_of, shared_prefix
from solpi.core.pricing import Terms
from solpi.core.tokens import BYTES_PER_TOKEN, tokens, tokens_of
from solpi.core.transcript import Item, Reply, Result

LOOK_BACK = 20
"""A breakpoint finds an entry that ends up to this many items before it."""
_ENTRIES = 100
"""Older ones are forgotten, which keeps a long session linear."""


class Meter:
    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.prefix = 0.0
        """The system prompt and the tools."""
        self.densities: dict[str, float] = {}
        """By call id, the real tokens of a result for each estimated one."""
        self._sent: list[Item] = []
        self._totals = [0.0]
        self._entries: dict[int, float] = {}
        """For each number of items that is cached, when that was last used."""

    def size(self, items: Sequence[Item]) -> float:
        return sum(map(self._size, items))

    def _size(self, item: Item) -> float:
        images = sum(map(tokens, images_of(item)))
        density = self.densities.get(item.call_id, 1) if isinstance(item, Result) else 1
        text = (tokens_of([item]) - images) * BYTES_PER_TOKEN / self.terms.bytes_per_token
        return text * density + images

    def request(
        self, items: Sequence[Item], time: float, breakpoints: Sequence[int] | None = ()
    ) -> tuple[float, float]:
        """The tokens and the cost of sending `items`, whose start and end are breakpoints too.

        With None for `breakpoints`, one happens to lie wherever it is best.
        """
        same = shared_prefix(self._sent, items)
        del self._totals[same + 1 :]
        for item in items[same:]:
            self._totals.append(self._totals[-1] + self._size(item))
        if breakpoints is None:
            breakpoints, self._entries[same] = [same], self._entries.get(len(self._sent), -math.inf)
        hit = self._look_up(same, time, [0, *breakpoints, len(items)])
        self._sent, total = list(items), self.prefix + self._totals[-1]
        read = 0 if hit is None else self.prefix + self._totals[hit]
        return total, self.terms.request_price(total, read)

    def _look_up(self, same: int, time: float, marks: list[int]) -> int | None:
        """How many items are read from the cache. An entry is then written at each mark."""
        alive = [
            n for n, used in self._entries.items() if n <= same and time - used <= self.terms.ttl
        ]
        # However many results came since, a host can mark the end of its last request.
        reachable = (
            n for n in alive if n == len(self._sent) or any(0 <= m - n <= LOOK_BACK for m in marks)
        )
        hit = max(reachable, default=None)
        newest = sorted(alive, key=self._entries.__getitem__)[-_ENTRIES:]
        self._entries = {n: self._entries[n] for n in newest}
        self._entries |= dict.fromkeys(marks if hit is None else [hit, *marks], time)
        return hit

    def output(self, reply: Reply) -> float:
        """Recorded output counts are often too low, so the reply's own size is the least."""
        return max(reply.usage.output, self._size(reply)) * self.terms.output
