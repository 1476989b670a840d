"""Bring a pipeline to the history that a client has just sent."""

import operator
from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate

from solpi.core.content import chain, shared_prefix
from solpi.core.transcript import Item, Reply, Result
from solpi.hosts.conversation.tree import Branch
from solpi.pipeline.pipeline import Pipeline


class Follower:
    def __init__(self, pipeline: Pipeline, branch: Branch) -> None:
        self._pipeline, self._branch = pipeline, branch
        self._items: Sequence[Item] = ()
        self._keys = [""]

    def follow(self, items: Sequence[Item]) -> int:
        """Drop what is pending, continue the longest stored prefix of `items`, and add the rest.

        Returns how many leading items are the same as in the last call.
        """
        hashed = shared_prefix(self._items, items)
        earlier = self._keys[hashed + 1 :]
        self._keys[hashed:] = accumulate(items[hashed:], chain, initial=self._keys[hashed])
        self._items = items
        same = hashed + sum(map(operator.eq, earlier, self._keys[hashed + 1 :]))
        known, history = self._go_to_known_prefix(), self._pipeline.history
        ids = _stored_ids(items[:known], history.items) if history.unanswered else {}
        for item in items[known:]:
            if not isinstance(item, Result):
                ids = {}
            elif item.call_id in ids:
                item = item.replace(call_id=ids[item.call_id])
            self._pipeline.add(item)
        return same

    def _go_to_known_prefix(self) -> int:
        branch, tree = self._branch, self._branch.tree
        known = bisect(self._keys, False, key=lambda key: not tree.holds(key)) - 1
        if branch.pending or branch.tip != tree.tip(self._keys[known]):
            branch.move_to(self._keys[known])
            self._pipeline.reload(self._keys[known])
        return known


def _stored_ids(given: Sequence[Item], stored: Sequence[Item]) -> dict[str, str]:
    """A known reply may come back with other call ids, as when a task is run again."""
    new, old = (next(i for i in reversed(s) if isinstance(i, Reply)) for s in (given, stored))
    return {a.id: b.id for a, b in zip(new.calls, old.calls, strict=True)}
