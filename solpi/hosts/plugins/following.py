"""Keep a pipeline in step with an agent's history, and give that history back rewritten."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from solpi.core.content import chain
from solpi.core.errors import Overflow
from solpi.core.roles import Vocabulary
from solpi.core.transcript import Item, Reply, Result
from solpi.hosts.conversation.follower import Follower
from solpi.hosts.conversation.tree import Branch
from solpi.hosts.plugins.calls import flattened
from solpi.hosts.plugins.formats import Format
from solpi.pipeline.bound_stage import CORE
from solpi.pipeline.pipeline import Pipeline
from solpi.providers.api import Json
from solpi.providers.content import pieces_of
from solpi.providers.reader import Reader
from solpi.providers.wire import Piece
from solpi.session.records import Added, Edit, Edited


class Following:
    def __init__(
        self, pipeline: Pipeline, branch: Branch, format: Format, vocabulary: Vocabulary
    ) -> None:
        self._pipeline, self._branch, self._format = pipeline, branch, format
        self._reader, self._follower = Reader(format, vocabulary), Follower(pipeline, branch)
        self._messages: list[Json] = []
        self._pieces: list[Piece] = []
        self._places: dict[tuple[int | None, int], int] = {}
        self._vocabulary, self._holds_view = vocabulary, False
        """Whether the agent's history is the edited one."""

    def follow(self, messages: list[Json]) -> None:
        self._messages, self._pieces = messages, self._reader.read(messages)
        items = [piece.item for piece in self._pieces]
        self._holds_view = self._format.between_turns and self._continues_view(items)
        if self._holds_view:
            for item in items[len(self._pipeline.history.items) :]:
                self._pipeline.add(item)
        else:
            self._follower.follow(items)
        self._places = self._placed()

    def _continues_view(self, items: Sequence[Item]) -> bool:
        """A rewrite leaves the newest item alone, so that must be where the view has it."""
        history = self._pipeline.history
        if not history.last_edit or len(items) < len(history.items):
            return False
        records = reversed(self._pipeline.session.records)
        newest = next(r for r in records if isinstance(r, Added) and r.key == history.head)
        return chain(newest.at, items[len(history.items) - 1]) == newest.key

    def rewrite_is_due(self) -> bool:
        """This leaves no trace, since the agent may never take the rewrite."""
        pipeline = self._pipeline
        self._branch.save(durable=False)
        last = pipeline.history.last_edit
        self._plan()
        due = pipeline.history.last_edit is not last
        if self._branch.pending:
            self._branch.move_to(self._branch.tip.key)
            pipeline.reload()
        return due

    def take_in(self, asides: Mapping[str, Any]) -> None:
        """By a call's id, what followed its result in no message, which a rewrite would lose."""
        items, ctx = self._pipeline.history.items, self._pipeline.core.ctx
        edits = []
        for index, item in enumerate(items):
            if isinstance(item, Result) and (pieces := pieces_of(asides.get(item.call_id, []))):
                end = next(
                    (i for i in range(index, len(items)) if not isinstance(items[i], Result)),
                    len(items),
                )
                texts = [
                    p if isinstance(p, str) else ctx.pointer("an image", ctx.archive(p))
                    for p in pieces
                ]
                aside = self._vocabulary.message(["\n".join(texts)])
                edits.append(Edit(CORE, end - 1, end, (items[end - 1], aside)))
        if edits:
            self._pipeline.log(Edited(tuple(edits), "the agent's own additions"))

    def rewritten(self) -> list[Json | int]:
        """The messages to send. A number stands for the agent's own message at that place."""
        history = self._pipeline.history
        self._plan()
        pieces = []
        for item, origin in zip(history.items, history.origins, strict=True):
            place = self._places.get((origin, id(item) if origin is None else 0))
            source = None if place is None else self._pieces[place]
            own = source if isinstance(item, Reply) else None
            pieces.append(own or self._format.rewritten(flattened(item), source))
        numbers = {id(native): n for n, native in enumerate(self._messages)}
        return [numbers.get(id(native), native) for piece in pieces for native in piece.native]

    def _placed(self) -> dict[tuple[int | None, int], int]:
        """Where the agent has each item of the view, by its origin or else its identity."""
        history = self._pipeline.history
        if not self._holds_view:
            return {(origin, 0): origin for origin in history.origins if origin is not None}
        pairs = enumerate(zip(history.origins, history.items, strict=True))
        return {(origin, id(item) if origin is None else 0): n for n, (origin, item) in pairs}

    def _plan(self) -> None:
        with suppress(Overflow):  # The agent has its own way with a full window.
            self._pipeline.request()
