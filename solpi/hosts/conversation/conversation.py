"""One conversation in a provider's own format, kept in step with a pipeline.

A request is prepared, sent by the caller, and then perhaps accepted. Only an accepted one leaves a
trace in the session. Histories with the same opening share a conversation, each as its own branch,
so other requests may be prepared and accepted in between.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from solpi.agents import VOCABULARY
from solpi.core.errors import InputError, Overflow, describe
from solpi.core.transcript import Item, Part, Result, Usage
from solpi.hosts.conversation.follower import Follower
from solpi.hosts.conversation.savings import Savings
from solpi.pipeline.pipeline import Pipeline
from solpi.providers.api import Json
from solpi.providers.reader import Reader
from solpi.providers.wire import Piece, WireApi
from solpi.session.records import Added, Edited, Measured, Record


class Unreadable(InputError):
    """A request's history is not in the form that its API has."""


@contextmanager
def reading() -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Unreadable(describe(error)) from None


@dataclass(frozen=True)
class Draft:
    """What preparing a request would add to the session."""

    items: Sequence[Item]
    """The client's history."""
    records: Sequence[Record]
    start: int
    """How many records the session had."""
    after: Record
    """The last of those."""

    @property
    def has_edits(self) -> bool:
        return any(isinstance(record, Edited) for record in self.records)

    def still_fits(self, stored: Sequence[Record]) -> bool:
        """False if another request has since stored the same items, or edited what they follow."""
        points = {record.at for record in self.records}
        keys = {record.key for record in self.records if isinstance(record, Added)}
        return list(stored[self.start - 1 : self.start]) == [self.after] and not any(
            (isinstance(record, Added) and record.key in keys)
            or (isinstance(record, Edited) and record.at in points)
            for record in stored[self.start :]
        )


class Conversation:
    """For one thread at a time; the pool sees to that."""

    def __init__(self, pipeline: Pipeline, api: WireApi) -> None:
        self.pipeline, self.savings, self._api = pipeline, Savings(pipeline.tariff.terms), api
        self._reader, self._follower = Reader(api, VOCABULARY), Follower(pipeline)
        self._pending: Draft | None = None
        pipeline.session.hold()

    def prepare(
        self, body: Json, *, edit: bool = True, overflowed: bool = False
    ) -> tuple[Json, Draft]:
        """The body to send, which is `body` itself if nothing in it changes."""
        with reading():
            pieces = self._reader.read(self._api.history(body))
        self._drop_pending()
        items, records = [piece.item for piece in pieces], self.pipeline.session.records
        start = len(records)
        self._follow(items)
        try:
            with suppress(Overflow):  # Only an estimate: the provider has the last word.
                if edit:
                    self.pipeline.request(overflowed=overflowed)
            body = self._written(body, pieces)
        except Exception as error:
            if not edit:
                raise
            body, _ = self.prepare(body, edit=False)
            self.pipeline.core.note(f"edits were left out: {describe(error)}", problem=True)
        self._pending = Draft(items, records[start:], start, records[start - 1])
        return body, self._pending

    def accept(self, draft: Draft, time: float) -> None:
        """The provider took the request that was sent at `time`."""
        if draft is not self._pending:
            self._restore(draft)
        self.savings.count_request(self.pipeline.history.items, time, draft.has_edits)
        self.pipeline.session.commit()
        self._pending = None

    @contextmanager
    def at(self, accepted: Draft) -> Iterator[Pipeline]:
        """The pipeline at the end of an accepted request. What it logs there is kept."""
        self._drop_pending()
        self._follow(accepted.items)
        yield self.pipeline
        self.pipeline.session.commit(durable=False)

    def measure(self, accepted: Draft, usage: Usage) -> None:
        with self.at(accepted) as pipeline:
            pipeline.log(Measured(usage))
            self.savings.count_reply(usage, pipeline.history.prefix_tokens)

    def _follow(self, items: Sequence[Item]) -> None:
        self.savings.follow(items, self._follower.follow(items))

    def _drop_pending(self) -> None:
        self._pending = None
        if self.pipeline.session.roll_back():
            self._follower.stale = True

    def _restore(self, draft: Draft) -> None:
        """If its records no longer fit, the items are stored without their edits."""
        self._drop_pending()
        if draft.records and draft.still_fits(self.pipeline.session.records):
            for record in draft.records:
                self.pipeline.session.append(record)
            self._follower.stale = True
        self._follow(draft.items)

    def _written(self, body: Json, pieces: Sequence[Piece]) -> Json:
        history = self.pipeline.history
        sources = (None if origin is None else pieces[origin] for origin in history.origins)
        sent = list(map(self._api.rewritten, history.items, sources))
        for index, item in enumerate(history.items):
            if isinstance(item, Result) and item.parts and item.parts[0].pinned:
                guarded = self._guarded(list(sent[index].native), item.parts[0])
                sent[index] = sent[index] if guarded == sent[index].native else Piece(item, guarded)
        if len(sent) == len(pieces) and all(a is b for a, b in zip(sent, pieces, strict=True)):
            return body
        return self._api.write(body, sent, history.breakpoints)

    def _guarded(self, value: Any, part: Part, key: str = "") -> Any:
        """Guards also get the text inside blocks that solpi does not otherwise read."""
        if isinstance(value, list):
            return [self._guarded(inner, part, key) for inner in value]
        if isinstance(value, dict):
            plain = value.get("type") == "text"
            return {
                k: self._guarded(v, part, "text" if plain and k == "data" else k)
                for k, v in value.items()
            }
        if isinstance(value, str) and key in ("text", "stdout", "stderr", "content"):
            return self.pipeline.guarded(part.replace(text=value)).text
        return value
