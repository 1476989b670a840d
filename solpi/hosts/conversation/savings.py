"""Estimate what a conversation cost, and what the same work would have cost with no pipeline."""

from collections.abc import Sequence

from solpi.core.meter import Meter
from solpi.core.pricing import Terms
from solpi.core.transcript import Item, Reply, Result, Usage
from solpi.session import recall


class Savings:
    """Costs are in input tokens."""

    def __init__(self, terms: Terms) -> None:
        self.cost = self.plain_cost = 0.0
        self._terms, self._meter, self._plain_meter = terms, Meter(terms), Meter(terms)
        self._originals: list[Item | None] = []

    def follow(self, items: Sequence[Item], same: int) -> None:
        """Take the client's history, of which the first `same` items are known."""
        # Without a pipeline there would have been no recalls, nor requests for their sake.
        self._originals[same:] = [None if _is_recall(item) else item for item in items[same:]]

    def count_request(self, sent: Sequence[Item], time: float, rewritten: bool) -> None:
        self.cost += self._meter.request(sent, time)[1]
        if rewritten:
            self.cost += self._terms.lost_reasoning_price(sent)
        if self._originals[-1]:
            originals = list(filter(None, self._originals))
            self.plain_cost += self._plain_meter.request(originals, time)[1]

    def count_reply(self, usage: Usage, prefix: float) -> None:
        """`prefix` is the size of the system prompt and the tools."""
        self.cost += usage.output * self._terms.output
        self.plain_cost += usage.output * self._terms.output
        self._meter.prefix = self._plain_meter.prefix = prefix


def _is_recall(item: Item) -> bool:
    if isinstance(item, Reply):
        return bool(item.calls) and all(recall.is_recall(c.name, c.command) for c in item.calls)
    return isinstance(item, Result) and any(recall.is_recall(p.tool, p.command) for p in item.parts)
