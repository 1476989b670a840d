"""Bring a pipeline to the history that a client has just sent."""

import operator
from collections.abc import Sequence
from itertools import accumulate

from solpi.core.content import chain, shared_prefix
from solpi.core.transcript import Item, Reply, Result
from solpi.pipeline.pipeline import Pipeline
from solpi.session.records import Added


class Follower:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._items: Sequence[Item] = ()
        self._keys = [""]
        self.stale = False
        """Set if the records have changed behind the pipeline's back."""

    def follow(self, items: Sequence[Item]) -> int:
        """Continue the longest known prefix of `items`, and add the rest.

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
        history, records = self._pipeline.history, self._pipeline.session.records
        stored = {record.key for record in records if isinstance(record, Added)}
        known = sum(key in stored for key in self._keys)
        if self.stale or self._keys[known] != history.head:
            self._pipeline.reload(self._keys[known])
            self.stale = False
        return known


def _stored_ids(given: Sequence[Item], stored: Sequence[Item]) -> dict[str, str]:
    """A known reply may come back with other call ids, as when a task is run again."""
    new, old = (next(i for i in reversed(s) if isinstance(i, Reply)) for s in (given, stored))
    return {a.id: b.id for a, b in zip(new.calls, old.calls, strict=True)}
