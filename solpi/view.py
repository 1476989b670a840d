"""What the model is sent: the transcript under its committed edits, rebuilt from records alone."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from solpi import pins
from solpi.match import When
from solpi.session.records import Added, Attached, Edited, Intent, Record, Remembered, Setup
from solpi.transcript import Call, Item, Part, Reply, Result, tokens, tokens_of


class View:
    """Stages read `items`, `pinned`, `tokens` and `old_parts()`, and change nothing."""

    def __init__(self, keep: Sequence[When] = ()) -> None:
        self.items: list[Item] = []
        self.sizes: list[float] = []
        self.head = ""
        self.setup: Setup | None = None
        self.states: dict[str, dict[str, Any]] = {}
        self.unanswered: list[Call] = []
        self.running = False
        """Whether the first unanswered call was started."""
        self.scale = 1.0
        """Reported tokens for each estimated one."""
        self._keep = keep
        self._setup_size = 0.0
        self._pinned: set[int] | None = None

    @property
    def tokens(self) -> int:
        """The calibrated size of the whole request."""
        return round(self.scale * (self._setup_size + sum(self.sizes)))

    @property
    def pinned(self) -> set[int]:
        """The indices of items that must stay whole."""
        if self._pinned is None:
            self._pinned = pins.pinned(self.items, self.sizes, self._keep)
        return self._pinned

    def old_parts(self) -> Iterator[tuple[int, Part]]:
        """Each result part that a stage may propose to replace, with its item's index."""
        for index, item in enumerate(self.items):
            if isinstance(item, Result) and index not in self.pinned:
                yield from ((index, part) for part in item.parts if not part.from_user)

    def apply(self, record: Record) -> None:
        match record:
            case Setup():
                self.setup = record
                self._setup_size = tokens(
                    record.system + msgspec.json.encode(record.tools).decode()
                )
            case Added():
                self.head = record.key
                self._add(record.item)
            case Attached() if isinstance(last := self.items[-1], Result):
                end = len(self.items)
                self._splice(end - 1, end, [last.replace(parts=last.parts + record.parts)])
            case Edited():
                for edit in sorted(record.edits, key=lambda edit: -edit.start):
                    self._splice(edit.start, edit.stop, edit.items)
            case Remembered():
                self.states.setdefault(record.stage, {}).update(record.values)
            case Intent():
                self.running = True

    def _add(self, item: Item) -> None:
        if isinstance(item, Reply):
            self.unanswered = list(item.calls)
            self._calibrate(item.usage.prompt)
        elif isinstance(item, Result):
            self.unanswered.remove(self.call_for(item))
        self.running = False
        self._splice(len(self.items), len(self.items), [item])

    def call_for(self, result: Result) -> Call:
        """The call that `result` answers. Ids may repeat, so it is the first one still open."""
        for call in self.unanswered:
            if call.id == result.call_id:
                return call
        raise ValueError(f"no open call has the id {result.call_id!r}")

    def _calibrate(self, reported: int) -> None:
        if reported and (estimated := self._setup_size + sum(self.sizes)):
            # Bounded, because a short first request is mostly the provider's own framing.
            self.scale = min(max(reported / estimated, 0.5), 1.5)

    def _splice(self, start: int, stop: int, items: Sequence[Item]) -> None:
        self.items[start:stop] = items
        self.sizes[start:stop] = [tokens_of([item]) for item in items]
        self._pinned = None
