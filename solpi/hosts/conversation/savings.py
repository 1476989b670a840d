"""Estimate what a conversation cost, and what the same work would have cost with no pipeline."""

from collections.abc import Sequence

from solpi.core.pricing import Terms
from solpi.core.tokens import tokens_of
from solpi.core.transcript import Item, Reply, Result, Usage
from solpi.history.history import History
from solpi.session import recall


class Savings:
    """Costs are in input tokens."""

    def __init__(self, terms: Terms) -> None:
        self.cost = self.plain_cost = 0.0
        self._terms = terms
        self._sizes: list[float] = []
        self._last_reply, self._is_recall = 0, False

    def follow(self, items: Sequence[Item], same: int) -> None:
        """Take the client's history, of which the first `same` items are known."""
        # Without a pipeline there would have been no recalls, nor requests for their sake.
        self._sizes[same:] = [0 if _is_recall(item) else tokens_of([item]) for item in items[same:]]
        replies = (i for i in reversed(range(len(items))) if isinstance(items[i], Reply))
        self._last_reply, self._is_recall = next(replies, 0), _is_recall(items[-1])

    def count_request(self, history: History, time: float, rewritten: bool) -> None:
        """The cache is judged from `history` alone, so that no other branch skews it."""
        last = history.totals.last_request
        warm = last is not None and time - last <= self._terms.ttl

        def price(sizes: Sequence[float], cached: int) -> float:
            total, read = (
                history.prefix_tokens + history.scale * sum(s) for s in (sizes, sizes[:cached])
            )
            return self._terms.request_price(total, read if warm else 0)

        self.cost += price(history.sizes, history.totals.cached)
        if rewritten:
            self.cost += self._terms.lost_reasoning_price(history.items)
        if not self._is_recall:
            self.plain_cost += price(self._sizes, self._last_reply)

    def count_reply(self, history: History, usage: Usage) -> None:
        plain_prompt = usage.prompt + history.scale * (sum(self._sizes) - sum(history.sizes))
        self.cost += self._terms.reply_price(usage.output, usage.prompt)
        self.plain_cost += self._terms.reply_price(usage.output, plain_prompt)


def _is_recall(item: Item) -> bool:
    if isinstance(item, Reply):
        return bool(item.calls) and all(recall.is_recall(c.name, c.command) for c in item.calls)
    return isinstance(item, Result) and any(recall.is_recall(p.tool, p.command) for p in item.parts)
