"""Estimate what a conversation cost, and what the same work would have cost with no pipeline."""

import math
from collections.abc import Sequence

from solpi.core.pricing import Terms
from solpi.core.tokens import tokens_of
from solpi.core.transcript import Extent, Item, Reply, Result, Usage
from solpi.history.history import History
from solpi.session import recall


class Savings:
    """Costs are in input tokens."""

    def __init__(self, terms: Terms) -> None:
        self.cost = self.plain_cost = 0.0
        self.sent = 0
        """How many items the last request had, if that is known. No reply need have followed it."""
        self._terms = terms
        self._sizes: list[float] = []
        self._last_reply, self._is_recall = 0, False

    @property
    def plain_size(self) -> float:
        return sum(self._sizes)

    def follow(self, items: Sequence[Item], same: int) -> None:
        """Take the client's history, of which the first `same` items are known."""
        # Without a pipeline there would have been no recalls, nor requests for their sake.
        self._sizes[same:] = [0 if _is_recall(item) else tokens_of([item]) for item in items[same:]]
        replies = (i for i in reversed(range(len(items))) if isinstance(items[i], Reply))
        self._last_reply, self._is_recall = max(next(replies, 0), self.sent), _is_recall(items[-1])

    def count_request(self, history: History, time: float, rewritten: bool) -> None:
        """The cache is judged from `history` alone, so that no other branch skews it."""
        terms, idle, prefix = self._terms, history.totals.idle(time), history.prefix_tokens
        unpinged = time - (history.totals.last_request or -math.inf)

        def price(
            sizes: Sequence[float], cached: int, lasting: Extent | None, idle: float
        ) -> float:
            total, items = (history.scale * sum(s) for s in (sizes, sizes[:cached]))
            of_prompt, of_items = terms.ttls(lasting)
            read = prefix * (idle <= of_prompt) + items * (idle <= of_items)
            return terms.price(terms.usage(prefix + total, read, prefix, lasting))

        self.cost += price(history.sizes, history.totals.cached, history.lasting, idle)
        if rewritten:
            self.cost += self._terms.lost_reasoning_price(history.items)
        if not self._is_recall:
            again = history.totals.cached == len(history.sizes)
            cached = len(self._sizes) if again else self._last_reply
            self.plain_cost += price(self._sizes, cached, None, unpinged)

    def count_reply(self, history: History, usage: Usage) -> None:
        plain_prompt = usage.prompt + self._spared(history)
        output = usage.output * self._terms.output
        self.cost += output * self._terms.tier(usage.prompt).output
        self.plain_cost += output * self._terms.tier(plain_prompt).output

    def count_poll(self, history: History) -> None:
        """Without a pipeline, the model would have read all that it had been sent."""
        tokens = history.prefix_tokens + history.scale * sum(self._sizes)
        self.plain_cost += self._terms.price(self._terms.usage(tokens, tokens, 0, None))

    def count_ping(self, history: History, usage: Usage, *, ours: bool) -> None:
        """An agent would have sent its own pings anyway, and with all of its history."""
        self.cost += self._terms.price(usage)
        if not ours:
            self.plain_cost += self._terms.price(usage) + self._spared(history) * self._terms.read

    def _spared(self, history: History) -> float:
        return history.scale * (sum(self._sizes) - sum(history.sizes))


def _is_recall(item: Item) -> bool:
    if isinstance(item, Reply):
        return bool(item.calls) and all(recall.is_recall(c.name, c.command) for c in item.calls)
    return isinstance(item, Result) and any(recall.is_recall(p.tool, p.command) for p in item.parts)
