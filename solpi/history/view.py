"""The history as a stage sees it: read-only."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from solpi.core.transcript import Call, Item, Part, Reply, Result

if TYPE_CHECKING:
    from solpi.history.history import History


@dataclass(frozen=True)
class View:
    """What the model would be sent now. To change it, yield a `Proposal`."""

    items: tuple[Item, ...]
    sizes: tuple[float, ...]
    """Each item's estimated tokens."""
    _history: "History"

    @property
    def tokens(self) -> int:
        """The size of the whole request, calibrated by reported usage."""
        return self._history.tokens

    @property
    def recent(self) -> int:
        """The index from which items are too recent to edit."""
        return self._history.recent

    @property
    def pinned(self) -> frozenset[int]:
        """The indices of the items that must stay whole."""
        return self._history.pinned

    @property
    def kept(self) -> frozenset[int]:
        """The pinned items, and those that the agent is still working from."""
        return self._history.kept

    @property
    def must_shrink(self) -> bool:
        """Whether the usual edits left too little room, so a stage should offer all it can."""
        return self._history.squeezed

    @property
    def step_completed(self) -> bool:
        """Whether the last reply completed a step of the agent's to-do list."""
        return self._history.todo.last_completed == self._history.totals.requests

    def age(self, index: int) -> int:
        """How many requests have held the item."""
        return self._history.totals.requests - self._history.born[index]

    def call_of(self, index: int) -> Call:
        """The call that the result at `index` answers."""
        start = next(i for i in range(index, -1, -1) if not isinstance(self.items[i], Result))
        reply, result = self.items[start], self.items[index]
        if not (isinstance(reply, Reply) and isinstance(result, Result)):
            raise ValueError(f"item {index} is not a result")
        # Ids may repeat, and then results answer in order.
        earlier = [getattr(item, "call_id", None) for item in self.items[start + 1 : index]]
        calls = [call for call in reply.calls if call.id == result.call_id]
        return calls[earlier.count(result.call_id)]

    def old_parts(self) -> Iterator[tuple[int, Part]]:
        """Each result part that a stage may propose to replace, with its item's index."""
        kept = self.kept
        for index, item in enumerate(self.items):
            if isinstance(item, Result) and index not in kept:
                yield from ((index, part) for part in item.parts if not part.from_user)
