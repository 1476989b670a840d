"""One conversation in a provider's own format, kept in step with a pipeline.

A request is prepared, sent by the caller, and then perhaps accepted. Only an accepted one leaves a
trace in the session. Histories with the same opening share a session, each as its own branch, so
other requests may be prepared and accepted in between.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass

from solpi.core.errors import InputError, Overflow, describe
from solpi.core.roles import Vocabulary
from solpi.core.transcript import Item, Reply, Usage
from solpi.hosts.conversation.follower import Follower
from solpi.hosts.conversation.guarding import guarded_piece, guarded_prompt
from solpi.hosts.conversation.savings import Savings
from solpi.hosts.conversation.storage import CannotArchive, storing_all
from solpi.hosts.conversation.tree import Branch, Tip
from solpi.pipeline.pipeline import Pipeline
from solpi.providers.api import Json
from solpi.providers.reader import Reader
from solpi.providers.wire import Piece, WireApi
from solpi.session.records import Accepted, Edited, Measured, Pinged, Record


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
    tip: Tip
    """What the records follow."""

    @property
    def has_edits(self) -> bool:
        return any(isinstance(record, Edited) for record in self.records)


class Conversation:
    """For one thread at a time; the pool sees to that."""

    def __init__(
        self, branch: Branch, start: Callable[..., Pipeline], api: WireApi, vocabulary: Vocabulary
    ) -> None:
        """`start` makes a pipeline over a session."""
        self.pipeline, self._start, self._branch, self._api = start(branch), start, branch, api
        self.savings = Savings(self.pipeline.tariff.terms)
        self._reader, self._follower = Reader(api, vocabulary), Follower(self.pipeline, branch)
        self.marks_cache = True
        """False once the server has refused a cache breakpoint."""
        self._pending: Draft | None = None
        self._sent: dict[int, tuple[Item, Piece | None, Piece]] = {}

    def prepare(
        self, body: Json, *, edit: bool = True, overflowed: bool = False
    ) -> tuple[Json, Draft]:
        """The body to send, which is `body` itself if nothing in it changes."""
        with reading():
            body = self._api.cached(body) if self.marks_cache else body
            pieces = self._reader.read(self._api.history(body))
        self._follow(items := [piece.item for piece in pieces])
        try:
            if edit:
                self._edit(overflowed)
            body = self._written(body, pieces)
        except Exception as error:
            if not edit:
                raise
            body, _ = self.prepare(body, edit=False)
            self.pipeline.core.note(f"edits were left out: {describe(error)}", problem=True)
        self._pending = Draft(items, self._branch.unsaved, self._branch.tip)
        return body, self._pending

    def accept(self, draft: Draft, time: float, *, is_ping: bool = False) -> None:
        """The provider took the request that was sent at `time`.

        If its records no longer fit, the items are stored without their edits.
        """
        if draft is self._pending:
            self._branch.save()
        elif draft.records:
            self._branch.tree.grow(draft.tip, draft.records)
        with self.rewound_to(draft.items) as pipeline:
            if not is_ping:
                self.savings.count_request(pipeline.history, time, draft.has_edits)
            pipeline.log(Accepted(time))

    @contextmanager
    def rewound_to(self, items: Sequence[Item]) -> Iterator[Pipeline]:
        """The pipeline at the end of a history that was accepted. What it logs there is kept."""
        self._follow(items)
        while not self._branch.save():  # Each time, another branch has stored more of them.
            self._follow(items)
        yield self.pipeline
        self._branch.save(durable=False)

    def measure(self, accepted: Draft, usage: Usage) -> None:
        with self.rewound_to(accepted.items) as pipeline:
            pipeline.log(Measured(usage))
            self.savings.count_reply(pipeline.history, usage)

    def count_ping(self, accepted: Draft, usage: Usage, *, ours: bool) -> None:
        with self.rewound_to(accepted.items) as pipeline:
            pipeline.log(Pinged(usage, pipeline.tariff.cost(usage), ours))
            self.savings.count_ping(pipeline.history, usage, ours=ours)

    def own_response(self, body: Json) -> Json | None:
        """A response that needs no model. It is stored with the history that comes after it."""
        with reading():
            pieces = self._reader.read(self._api.history(body))
        poll = self.pipeline.poll([piece.item for piece in pieces])
        if response := poll and self._api.own_response(body, pieces[-2], poll.calls[0]):
            self.savings.count_poll(self.pipeline.history)
        return response or None

    def _edit(self, overflowed: bool) -> None:
        # Part of a batch may not pay for the rewrite, but may make the request fit.
        whole_batch = nullcontext() if overflowed else storing_all(self._branch.blobs)
        with whole_batch, suppress(Overflow):  # Only an estimate: the provider has the last word.
            self.pipeline.request(overflowed=overflowed)

    def _follow(self, items: Sequence[Item]) -> None:
        self._pending = None
        try:
            same = self._follower.follow(items)
        except CannotArchive:
            # A size limit would lose what it cuts, so the agent's own limits must do.
            self._branch.move_to("")
            self.pipeline = self._start(self._branch, live=False)
            self._follower = Follower(self.pipeline, self._branch)
            same = self._follower.follow(items)
        self.savings.follow(items, same)

    def _written(self, body: Json, pieces: Sequence[Piece]) -> Json:
        history = self.pipeline.history
        sources = (None if origin is None else pieces[origin] for origin in history.origins)
        sent = list(map(self._piece, history.items, sources))
        self._sent = {id(item): self._sent[id(item)] for item in history.items}
        body = guarded_prompt(body, self.pipeline.guards)
        if len(sent) != len(pieces) or any(map(operator.is_not, sent, pieces)):
            body = self._api.write(body, sent, history.breakpoints if self.marks_cache else ())
        lasting = self.marks_cache and history.lasting
        return self._api.with_lifetimes(body, lasting) if lasting else body

    def _piece(self, item: Item, source: Piece | None) -> Piece:
        """Kept from one request to the next, so that guards see each text once."""
        known = self._sent.get(id(item))
        if not known or known[1] is not source:
            masked = isinstance(item, Reply) and item.masked and source
            piece = Piece(item, masked.native) if masked else self._api.rewritten(item, source)
            guarded = guarded_piece(Piece(item, piece.native), self.pipeline.guards)
            known = item, source, piece if guarded.native is piece.native else guarded
            self._sent[id(item)] = known
        return known[2]
