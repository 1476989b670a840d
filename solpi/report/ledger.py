"""What each request of a stored session cost, and what it would have cost under `none`.

The cost is that of the recorded usage. The saving is the difference between the two estimates of
`Savings`, so that their common errors cancel.
"""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeVar

from solpi.core.content import to_text
from solpi.core.tokens import BYTES_PER_TOKEN, tokens_of
from solpi.core.transcript import Item, Notice, Part, Result, Usage
from solpi.history.history import History
from solpi.hosts.conversation.savings import Savings
from solpi.hosts.replay.priced import published
from solpi.pipeline.bound_stage import CORE
from solpi.pipeline.limits import Limits
from solpi.report.prices import as_used, model_of, reply_in, usage_in
from solpi.session import recall
from solpi.session.blobs import Blobs
from solpi.session.excerpts import head_and_tail
from solpi.session.records import (
    Added,
    Attached,
    Edited,
    Lasting,
    Measured,
    Pinged,
    Record,
    Setup,
    Spent,
    latest_branch,
)

T = TypeVar("T")


class Line(NamedTuple):
    """Costs are in input tokens."""

    record: Record
    cost: float
    saved: float
    unit: float | None
    """The dollars of an input token, if the model is priced."""
    prompts: tuple[float, float] | None = None
    """A request's size, and its size under `none`. Pings and stages' own calls have none."""


@dataclass
class _Branch:
    history: History
    savings: Savings
    plain: list[Item]
    """The items as `none` would send them."""
    time: float = 0
    rewritten: bool = False

    def fork(self) -> Self:
        history, savings = _own_copy(self.history), _own_copy(self.savings)
        return replace(self, history=history, savings=savings, plain=list(self.plain))

    def put(self, index: int, item: Item) -> None:
        self.plain[index : index + 1] = [item]
        self.savings.follow(self.plain, index)

    def use_cache(self, time: float) -> None:
        """As it would be used under any pipeline."""
        self.history.totals.cached, self.savings.sent = len(self.history.items), len(self.plain)
        self.history.totals.last_request, self.rewritten = time, False
        self.savings.follow(self.plain, len(self.plain))


def _own_copy(value: T) -> T:
    """Items are immutable, so only what holds them is copied."""
    twin = copy.copy(value)
    vars(twin).update({name: copy.copy(inner) for name, inner in vars(value).items()})
    return twin


class Ledger:
    def __init__(self, records: Sequence[Record], blobs: Blobs) -> None:
        self._records, self._blobs, self._requests = records, blobs, _requests(records)
        self.model = model_of(records)
        self._tariff, self._unit = published(self.model)
        self._terms = as_used(self._tariff.terms, records)
        self._limit = Limits().result_bytes(self._tariff.window)
        self._own_bytes, self._setup_bytes = 0, 1

    def lines(self) -> Iterator[Line]:
        """Of every branch, in one pass over the log."""
        branches = {"": _Branch(History(), Savings(self._terms), [])}
        last_use = {record.at: index for index, record in enumerate(self._records)}
        for index, record in enumerate(self._records):
            if isinstance(record, Spent | Pinged):
                yield self._extra(record)
            if not (branch := branches.get(record.at)):
                continue  # It belongs to an item that is still being admitted.
            if isinstance(record, Added):
                needed = last_use[record.at] > index
                branches[record.key] = branch = branch.fork() if needed else branches.pop(record.at)
            if id(record) in self._requests and branch.plain:
                yield self._request(record, branch)
            elif (reply := reply_in(record)) and reply.is_poll:
                yield self._poll(record, branch)
            self._apply(record, branch)

    def _request(self, record: Record, branch: _Branch) -> Line:
        history, savings, usage = branch.history, branch.savings, usage_in(record)
        if not usage.prompt and (reply := reply_in(record)):
            usage = Usage(output=round(tokens_of([reply])))
        history.calibrate(usage.prompt, sum(history.sizes))
        savings.cost = savings.plain_cost = 0.0
        savings.count_request(history, branch.time, branch.rewritten)
        savings.count_reply(history, usage)
        # A client's own prompt is not in the setup, so the reported size is only an upper bound.
        own = self._own_bytes * min(
            history.scale / BYTES_PER_TOKEN, history.prefix_tokens / self._setup_bytes
        )
        warm = history.totals.idle(branch.time) <= self._terms.ttls(None)[0]
        saved = savings.plain_cost - savings.cost
        saved -= self._terms.price(self._terms.usage(own, own * warm, 0, None))
        cost = self._billed(usage, record) if usage.prompt else savings.cost
        plain = history.tokens + history.scale * (savings.plain_size - sum(history.sizes)) - own
        branch.use_cache(branch.time)
        return Line(record, cost, saved, self._unit, (history.tokens, plain))

    def _billed(self, usage: Usage, record: Record) -> float:
        cost, reply = self._terms.price(usage), reply_in(record)
        # What was logged comes first, since the pipeline's file may have had prices of its own.
        dollars = reply.cost_usd if reply else self._tariff.cost(usage)
        if dollars is not None and cost:
            self._unit = dollars / cost
        return cost

    def _poll(self, record: Record, branch: _Branch) -> Line:
        branch.savings.plain_cost = 0.0
        branch.savings.count_poll(branch.history)
        return Line(record, 0, branch.savings.plain_cost, self._unit)

    def _extra(self, record: Spent | Pinged) -> Line:
        priced = record.cost_usd and self._unit and record.cost_usd / self._unit
        cost = priced or self._terms.price(record.usage)
        # An agent's own ping, and a reply that could not be used, are billed under any pipeline.
        unavoidable = record.stage == CORE if isinstance(record, Spent) else not record.ours
        return Line(record, cost, 0 if unavoidable else -cost, self._unit)

    def _apply(self, record: Record, branch: _Branch) -> None:
        match record:
            case Setup():
                self._own_bytes, self._setup_bytes = _own_bytes(record), record.size
            case Added():
                branch.put(len(branch.plain), self._as_plain(record.item))
                branch.time = record.time
            case Attached() if isinstance(last := branch.plain[-1], Result):
                parts = last.parts + self._plain_parts(record.parts)
                branch.put(len(branch.plain) - 1, last.replace(parts=parts))
                branch.time = record.time
            case Edited():
                branch.rewritten = not record.only_forced
                for edit in (edit for edit in record.edits if edit.stage == CORE):  # Hard limits.
                    if (origin := branch.history.origins[edit.start]) is not None:
                        branch.put(origin, edit.items[0])
            case Pinged() if branch.plain and not record.ours:
                branch.use_cache(record.time)
        if isinstance(record, Setup | Added | Attached | Edited | Lasting | Pinged):
            branch.history.apply(record)

    def _as_plain(self, item: Item) -> Item:
        if isinstance(item, Result | Notice):
            return item.replace(parts=self._plain_parts(item.parts))
        return item

    def _plain_parts(self, parts: Sequence[Part]) -> tuple[Part, ...]:
        """What a stage added is our cost, unless the model would have asked for it."""
        return tuple(self._original(p) for p in parts if p.saves_request or not p.added_by)

    def _original(self, part: Part) -> Part:
        if not part.unreduced:
            return part
        data = self._blobs.get(part.unreduced)
        text = head_and_tail(data, self._limit, str) if len(data) > self._limit else to_text(data)
        # A pipeline may have raised the limit, and then sent more than that.
        return part.replace(text=max(text, part.text, key=len))


def _requests(records: Sequence[Record]) -> set[int]:
    """The ids of the records that each stand for a request.

    Where requests are measured, a reply proves none: it may be older than the session, or a copy.
    """
    return {id(r) for r in records if isinstance(r, Measured)} or {
        id(r) for r in latest_branch(records) if (reply := reply_in(r)) and not reply.is_poll
    }


def _own_bytes(setup: Setup) -> int:
    """`none` offers the recall tool too, for what the hard limits cut."""
    others = tuple(tool for tool in setup.tools if tool.name != recall.TOOL_NAME)
    return setup.own_bytes - (setup.size - setup.replace(tools=others).size)
