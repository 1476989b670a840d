"""One conversation in a provider's own format, kept in step with a pipeline.

The proxy and the library both use this. A request is prepared, sent by the caller, and then
accepted or rejected; only an accepted one leaves a trace in the session.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from solpi.core.errors import InputError, Overflow, describe
from solpi.core.transcript import Item, Part, Reply, Result, Usage
from solpi.hosts.conversation.follower import Follower
from solpi.hosts.replay.bill import Meter
from solpi.pipeline.bound_stage import CORE
from solpi.pipeline.pipeline import Pipeline
from solpi.providers.api import Json, Piece, Reader, Wire
from solpi.session import recall
from solpi.session.records import Edited, Measured, Note

_COUNTS = re.compile(
    rb'"(input_tokens|prompt_tokens|cache_read_input_tokens|cache_creation_input_tokens'
    rb'|output_tokens|completion_tokens)" ?: ?(\d+)'
)


class Unreadable(InputError):
    """A request's history is not in the form that its API has."""


@contextmanager
def reading() -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Unreadable(describe(error)) from None


def usage_in(reply: bytes) -> Usage:
    """From a reply of any of the APIs, streamed or not. A later count overrides an earlier one."""
    counts = {name.decode(): int(value) for name, value in _COUNTS.findall(reply)}
    read, written = (counts.get(f"cache_{kind}_input_tokens", 0) for kind in ("read", "creation"))
    prompt = counts.get("input_tokens", counts.get("prompt_tokens", 0)) + read + written
    return Usage(
        prompt, read, written, counts.get("output_tokens", counts.get("completion_tokens", 0))
    )


class Conversation:
    def __init__(self, pipeline: Pipeline, wire: Wire, claude: bool) -> None:
        self.pipeline, self._wire = pipeline, wire
        self._meters = Meter(pipeline.tariff.terms, claude), Meter(pipeline.tariff.terms, claude)
        self._reader, self._follower = Reader(wire), Follower(pipeline)
        self._originals: list[Item | None] = []
        self.cost = self.plain_cost = 0.0
        """Estimates in input tokens: of what was sent, and of the same work with no pipeline."""
        self._first_record = 0
        pipeline.session.hold()

    @property
    def has_edits(self) -> bool:
        """Whether the prepared request holds edits that no accepted one had."""
        return any(
            isinstance(r, Edited) for r in self.pipeline.session.records[self._first_record :]
        )

    def prepare(self, body: Json, *, edit: bool = True, overflowed: bool = False) -> Json:
        """The body to send: `body` itself if nothing in it changes."""
        with reading():
            pieces = self._reader.read(self._wire.history(body))
        self.reject()
        self._first_record = len(self.pipeline.session.records)
        known = min(self._follower.follow([piece.item for piece in pieces]), len(self._originals))
        # Without a pipeline there would have been no recalls, nor requests for their sake.
        self._originals[known:] = [None if _is_recall(p.item) else p.item for p in pieces[known:]]
        try:
            if edit:
                self.pipeline.request(overflowed=overflowed)
            return self._written(body, pieces)
        except Overflow:  # Only an estimate: the provider has the last word.
            return self._written(body, pieces)
        except Exception as error:
            if not edit:
                raise
            body = self.prepare(body, edit=False)
            self.pipeline.log(Note(CORE, f"edits were left out: {describe(error)}", problem=True))
            return body

    def _written(self, body: Json, pieces: Sequence[Piece]) -> Json:
        view = self.pipeline.view
        sources = (None if origin is None else pieces[origin] for origin in view.origins)
        sent = list(map(self._wire.rewritten, view.items, sources))
        for index, item in enumerate(view.items):
            if isinstance(item, Result) and item.parts and item.parts[0].pinned:
                guarded = self._guarded(list(sent[index].native), item.parts[0])
                sent[index] = sent[index] if guarded == sent[index].native else Piece(item, guarded)
        if len(sent) == len(pieces) and all(a is b for a, b in zip(sent, pieces, strict=True)):
            return body
        return self._wire.write(body, sent, view.breakpoints)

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

    def accept(self, time: float) -> None:
        self._account(time)
        self.pipeline.session.commit()

    def reject(self) -> None:
        if self.pipeline.session.roll_back():
            self.pipeline.reload()

    def measure(self, usage: Usage, head: str) -> None:
        """Take the usage that the provider reported for the request that ended at `head`."""
        session, view = self.pipeline.session, self.pipeline.view
        if usage.prompt and view.head == head and not session.pending:
            self.pipeline.log(Measured(usage))
            session.commit(durable=False)
            output = usage.output * self.pipeline.tariff.terms.output
            self.cost, self.plain_cost = self.cost + output, self.plain_cost + output
            for meter in self._meters:
                meter.prefix = max(0, view.tokens - view.scale * sum(view.sizes))

    def _account(self, time: float) -> None:
        view, terms = self.pipeline.view, self.pipeline.tariff.terms
        self.cost += self._meters[0].request(view.items, time)[1]
        if self.has_edits and isinstance(view.items[-1], Result):
            self.cost += terms.lost_thinking * terms.output
        if self._originals[-1]:
            items = list(filter(None, self._originals))
            self.plain_cost += self._meters[1].request(items, time)[1]


def _is_recall(item: Item) -> bool:
    if isinstance(item, Reply):
        return bool(item.calls) and all(recall.is_recall(c.name, c.command) for c in item.calls)
    return isinstance(item, Result) and any(recall.is_recall(p.tool, p.command) for p in item.parts)
