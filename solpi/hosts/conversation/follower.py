"""Keep a pipeline in step with a host that sends its whole history with every request."""

from collections.abc import Sequence
from itertools import accumulate

from solpi.core.transcript import Item, Reply, Result, chain, shared_prefix
from solpi.pipeline.pipeline import Pipeline
from solpi.session.records import Added, branch


class Follower:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._items: Sequence[Item] = ()
        self._keys = [""]

    def follow(self, items: Sequence[Item]) -> int:
        """Continue the longest known prefix of `items`, and add the rest.

        Returns how many leading items it shares with the history that the pipeline was at.
        """
        hashed = shared_prefix(self._items, items)
        self._keys[hashed:] = accumulate(items[hashed:], chain, initial=self._keys[hashed])
        self._items = items
        shared, known = self._go_to_known_prefix()
        view = self._pipeline.view
        ids = _stored_ids(items[:known], view.items) if view.unanswered else {}
        for item in items[known:]:
            if not isinstance(item, Result):
                ids = {}
            elif item.call_id in ids:
                item = item.replace(call_id=ids[item.call_id])
            self._pipeline.add(item)
        return shared

    def _go_to_known_prefix(self) -> tuple[int, int]:
        view, records = self._pipeline.view, self._pipeline.session.records
        if self._keys[view.length : view.length + 1] == [view.head]:
            return view.length, view.length
        current = {r.key for r in branch(records, view.head) if isinstance(r, Added)}
        stored = {r.key for r in records if isinstance(r, Added)}
        shared, known = (sum(key in keys for key in self._keys) for keys in (current, stored))
        self._pipeline.reload(self._keys[known])
        return shared, known


def _stored_ids(given: Sequence[Item], stored: Sequence[Item]) -> dict[str, str]:
    """A known reply may come back with other call ids, as when a task is run again."""
    new, old = (next(i for i in reversed(s) if isinstance(i, Reply)) for s in (given, stored))
    return {a.id: b.id for a, b in zip(new.calls, old.calls, strict=True)}
