"""What the model is sent: the transcript under its committed edits, rebuilt from records alone."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from solpi.core.content import images_of
from solpi.core.match import When
from solpi.core.tokens import BYTES_PER_TOKEN, tokens_of
from solpi.core.transcript import Call, Extent, Image, Item, Notice, Reply, Result
from solpi.history import pins, working_set
from solpi.history.todo_list import TodoList
from solpi.history.totals import Totals
from solpi.history.view import View
from solpi.session.records import (
    Accepted,
    Added,
    Attached,
    Edited,
    Intent,
    Lasting,
    Measured,
    Pinged,
    Record,
    Remembered,
    Setup,
)


class History:
    """Only the pipeline changes it, by applying records. Stages get its read-only `view`."""

    def __init__(
        self, keep: Sequence[When] = (), working_tokens: float = 0, margin: float = 1.05
    ) -> None:
        """The `margin` keeps recent items pinned although their size is only an estimate."""
        self._recent_tokens = pins.RECENT_TOKENS * margin
        self.items: list[Item] = []
        self.sizes: list[float] = []
        self.images: list[list[Image]] = []
        self.born: list[int] = []
        """For each item, how many requests came before it."""
        self.origins: list[int | None] = []
        """For each item, the place in the unedited history of the one that it stands for."""
        self.length = 0
        """Of the unedited history."""
        self.head = ""
        """The key of the newest item in the hash chain."""
        self.setup: Setup | None = None
        self.states: dict[str, dict[str, Any]] = {}
        self.unanswered: list[Call] = []
        self.running = False
        """Whether the first unanswered call was started."""
        self.todo, self.totals = TodoList(), Totals()
        self.last_edit: Edited | None = None
        self.lasting: Extent | None = None
        """What is cached for the long lifetime. None leaves the lifetime to the host."""
        self.scale = 1.0
        """Reported tokens for each estimated one."""
        self.squeezed = False
        """Whether the window is so full that even recent items and the working set may go."""
        self._keep, self._working_tokens = keep, working_tokens
        self._fixed = 0.0
        self._measured: tuple[int, float] | None = None
        self._growth = 1000.0, 1000.0
        self._time = 0.0

    @property
    def tokens(self) -> int:
        """The calibrated size of the whole request."""
        return round(self._fixed + self.scale * sum(self.sizes))

    @property
    def prefix_tokens(self) -> float:
        """The size of what comes before the items: the system prompt and the tools."""
        return max(0, self._fixed)

    @property
    def breakpoints(self) -> tuple[int, ...]:
        """The anchor, where a rewrite may start. Other agents leave room for only one."""
        return self.last_edit.anchors[-1:] if self.last_edit else ()

    @cached_property
    def view(self) -> View:
        return View(tuple(self.items), tuple(self.sizes), self)

    @cached_property
    def recent(self) -> int:
        """The index from which all is too recent to touch."""
        least = (0, 1) if self.squeezed else (self._recent_tokens / self.scale, pins.RECENT_REPLIES)
        return pins.recent_start(self.items, self.sizes, *least)

    @cached_property
    def pinned(self) -> frozenset[int]:
        """The indices of items that must stay whole."""
        lasting = pins.at_any_age(self.items, self.sizes, self._keep, self.todo)
        return pins.with_sources(self.items, {*range(self.recent, len(self.items)), *lasting})

    @cached_property
    def kept(self) -> frozenset[int]:
        """The pinned items, and those that the agent is still working from."""
        if self.squeezed or not self._working_tokens:
            return self.pinned
        uses = {i: working_set.expected_uses(signs) for i, signs in self.signs_of_reuse().items()}
        sizes = {i: working_set.size_to_keep(self.items, self.sizes, i) for i in uses}
        return self.pinned | working_set.in_use(uses, sizes, self._working_tokens / self.scale)

    def signs_of_reuse(self) -> dict[int, working_set.Signs]:
        """By index, of the items that hold a file's text and are not pinned."""
        signs = working_set.signs_of_reuse(self.items, self.born, self.totals)
        return {index: own for index, own in signs.items() if index not in self.pinned}

    def squeeze(self) -> None:
        """Until the next item, let recent items and the working set go too."""
        self.squeezed = True
        self._forget_derived()

    def apply(self, record: Record) -> None:
        match record:
            case Setup():
                self.setup, self._fixed = record, record.size / BYTES_PER_TOKEN
            case Added():
                self.head = record.key
                self._add(record.item)
                self._time = record.time
            case Attached() if isinstance(last := self.items[-1], Result):
                end = len(self.items)
                self._splice(end - 1, end, [last.replace(parts=last.parts + record.parts)])
                self._time = record.time
            case Edited():
                self._edit(record)
            case Lasting():
                self.lasting = record.extent
            case Accepted() | Pinged():
                self._use_cache(record)
            case Remembered():
                self.states.setdefault(record.stage, {}).update(record.values)
            case Measured():
                self.calibrate(record.usage.prompt, sum(self.sizes))
            case Intent():
                self.running = True

    def call_for(self, result: Result) -> Call:
        """The call that `result` answers. Ids may repeat, so it is the first one still open."""
        for call in self.unanswered:
            if call.id == result.call_id:
                return call
        raise ValueError(f"no open call has the id {result.call_id!r}")

    def calibrate(self, reported: int, size: float) -> None:
        """Learn from a request whose items were estimated at `size` tokens.

        The scale comes from how requests grow, since their fixed part is not known.
        """
        if not reported:
            return
        if self._measured and (grown := size - self._measured[1]) > 0:
            self._growth = self._growth[0] + reported - self._measured[0], self._growth[1] + grown
            self.scale = min(max(self._growth[0] / self._growth[1], 0.6), 1.6)
        self._measured, self._fixed = (reported, size), reported - size * self.scale

    def _use_cache(self, record: Accepted | Pinged) -> None:
        if isinstance(record, Accepted):
            self.totals.count_use(record.sent, len(self.items))
        else:
            self.totals.last_ping = record.time

    def _add(self, item: Item) -> None:
        if isinstance(item, Reply):
            self.unanswered, recent = list(item.calls), self.items[self.recent :]
            self.totals.reach = working_set.reach_after(item, recent, self.totals.reach)
            self.calibrate(item.usage.prompt, sum(self.sizes))
            if not item.is_poll:
                self.totals.count_request(self._time, self.tokens, len(self.items))
        elif isinstance(item, Result):
            self.unanswered.remove(call := self.call_for(item))
            if call.role == "plan" and not item.failed:
                self.todo.update(call, item, self.totals.requests)
        self.running = self.squeezed = False
        self._splice(len(self.items), len(self.items), [item])
        self.origins[-1], self.length = self.length, self.length + 1
        self.totals.added += self.sizes[-1]
        if isinstance(item, Reply):
            self.totals.replied += self.sizes[-1]

    def _edit(self, batch: Edited) -> None:
        before = sum(self.sizes)
        for edit in sorted(batch.edits, key=lambda edit: -edit.start):
            self._splice(edit.start, edit.stop, edit.items)
        if batch.drops_thinking:
            self._drop_thinking(min(edit.start for edit in batch.edits))
        self.last_edit = batch
        self.totals.cached = min(self.totals.cached, *(edit.start for edit in batch.edits))
        self.totals.removed += before - sum(self.sizes)
        self.totals.rewrite_cost += batch.numbers.get("cost", 0)

    def _drop_thinking(self, start: int) -> None:
        for index, item in enumerate(self.items[start:], start):
            if isinstance(item, Reply) and item.thinking_bytes:
                self._splice(index, index + 1, [item.replace(thinking_bytes=0)])

    def _splice(self, start: int, stop: int, items: Sequence[Item]) -> None:
        born = self.born[stop - 1] if stop > start else self.totals.requests
        self.born[start:stop] = [born] * len(items)
        self.origins[start:stop] = _traced(items, self.items[start:stop], self.origins[start:stop])
        self.items[start:stop] = items
        self.images[start:stop] = map(images_of, items)
        self.sizes[start:stop] = [tokens_of([item]) for item in items]
        self._forget_derived()

    def _forget_derived(self) -> None:
        for name in ("view", "recent", "pinned", "kept"):
            self.__dict__.pop(name, None)


def _traced(new: Sequence[Item], old: list[Item], origins: list[int | None]) -> list[int | None]:
    """Where each new item came from: an equal one, or the one that it is a shorter form of."""
    if [type(item) for item in new] == [type(item) for item in old] and not any(
        isinstance(i, Notice) for i in new
    ):
        return origins
    traced: list[int | None] = []
    start = 0
    for item in new:
        found = next((i for i in range(start, len(old)) if _continues(item, old[i])), None)
        traced.append(None if found is None else origins[found])
        start = start if found is None else found + 1
    return traced


def _continues(new: Item, old: Item) -> bool:
    return new == old or (
        isinstance(new, Result) and isinstance(old, Result) and new.call_id == old.call_id
    )
