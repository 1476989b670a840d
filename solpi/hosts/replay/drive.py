"""Drive the real pipeline through one recording."""

import dataclasses
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from solpi.agents.recording import Event, Recording
from solpi.config.definition import Definition
from solpi.core.content import to_bytes
from solpi.core.meter import Meter
from solpi.core.pricing import Tariff
from solpi.core.tool import Tool
from solpi.core.transcript import EDITING, Call, Item, Part, Reply, Request, Result, Role, Usage
from solpi.history.history import History
from solpi.hosts.replay.bill import Point, Tally
from solpi.hosts.replay.evidence import Evidence, quoted_lines
from solpi.hosts.replay.sizing import Sizes, sizes_of
from solpi.pipeline.pipeline import Pipeline
from solpi.session import recall
from solpi.session.blobs import handle_of
from solpi.session.records import Added, Edited, Note, Record
from solpi.session.store import Session
from solpi.stage import Services
from solpi.system.files import Files
from solpi.system.permissions import Permissions
from solpi.system.shell import Shell

RECALL_TOKENS = 4_000
Watcher = Callable[[int, Request], None]


@cache
def _nowhere() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def replay(
    recording: Recording,
    definition: Definition,
    prices: Mapping[str, float],
    watcher: Watcher = lambda number, request: None,
    finished: Callable[[Session], None] = lambda session: None,
) -> Tally:
    """`watcher` sees each request, and `finished` each stretch's session."""
    tally, meter = Tally(), Meter(dataclasses.replace(recording.terms, **prices))
    prefix = host_prefix(recording, meter)
    for events in recording.stretches:
        finished(
            _Stretch(definition, meter, prefix, tally, watcher).play(events, recording.as_sent)
        )
    return tally


def host_prefix(recording: Recording, meter: Meter) -> float:
    """Transcripts leave out the prompt and the tools, so the first usage sizes them."""
    for stretch in recording.stretches:
        for index, event in enumerate(stretch):
            if event.sent and isinstance(event.item, Reply) and event.item.usage.prompt:
                known = meter.size([earlier.item for earlier in stretch[:index]])
                known += recording.own_setup_bytes / meter.terms.bytes_per_token
                return max(0, event.item.usage.prompt - known)
    return 0


class _Stretch:
    """The history between two of the agent's own compactions."""

    def __init__(
        self, definition: Definition, meter: Meter, prefix: float, tally: Tally, watcher: Watcher
    ) -> None:
        self.tally, self._meter, self._watcher = tally, meter, watcher
        self._time, self._rethought, self._previous = 0.0, False, Reply()
        self._evidence, self._unedited = Evidence(), History(margin=1)
        self._removed: Counter[str] = Counter()
        self._pins_in_doubt = False
        self._pipeline = self._start(definition)
        meter.prefix = prefix + self._pipeline.setup.own_bytes / meter.terms.bytes_per_token

    def play(self, events: list[Event], sized: bool) -> Session:
        sizes = sizes_of(events, self._meter) if sized else Sizes()
        self._meter.densities = sizes.densities
        for index, event in enumerate(events):
            item, self._rethought = event.item, event.rethought
            if event.sent and isinstance(item, Reply):
                unseen = round(sizes.unseen.get(index, 0) * self._meter.terms.bytes_per_token)
                item = self._answer(item).replace(thinking_bytes=item.thinking_bytes + unseen)
            self._time = max(self._time, event.time)
            self._add(item)
        return self._pipeline.session

    def _start(self, definition: Definition) -> Pipeline:
        """Stages get services that can do nothing, so they still pay for their prompt and tools."""
        root = Path(_nowhere().name)
        roles: tuple[Role, ...] = ("edit", "write")
        return definition.start(
            tools=[Tool(role, "", {}, str, role) for role in roles],
            services=Services(Shell(root, Permissions()), Files(root)),
            tariff=Tariff(fixed_terms=self._meter.terms),
            listener=self._heard,
            clock=lambda: self._time,
            live=False,
        )

    def _heard(self, record: Record) -> None:
        if isinstance(record, Added):
            item = record.item
            self._unedited.apply(
                record.replace(
                    item=item.replace(usage=Usage()) if isinstance(item, Reply) else item
                )
            )
            self._unedited.items[-1], self._unedited.scale = item, self._pipeline.history.scale
            parts = item.parts if isinstance(item, Result) else ()
            self.tally.unknown_tools.update(part.tool for part in parts if part.unclassified)
        elif isinstance(record, Note):
            self._removed[record.stage] += record.removed
            if record.problem:
                self.tally.problems[f"{record.stage}: {record.text}"] += 1
        elif isinstance(record, Edited):
            self.tally.rewrites += 1
            self._pins_in_doubt = True
            if not (record.only_forced or self._rethought):
                items = self._pipeline.history.items
                self.tally.cost += self._meter.terms.lost_reasoning_price(items)
            for stage, removed in record.removed.items():
                self._removed[stage] += round(removed)

    def _add(self, item: Item) -> None:
        self._evidence.saw(item)
        self._pipeline.add(item)

    def _answer(self, reply: Reply) -> Reply:
        """Price the request that `reply` answered, and the recalls that it needed."""
        tally, spent = self.tally, self.tally.cost
        size = self._send()
        tally.requests += 1
        self._watcher(tally.requests, self._request)
        if usage := reply.usage.prompt and reply.usage:
            tally.recorded_tokens += usage.prompt
            tally.estimated_tokens += size
            tally.recorded_cost += self._meter.terms.request_price(usage.prompt, usage.cache_read)
            tally.estimated_cost += tally.cost - spent
        hidden = self._evidence.hidden_name(reply)
        # Only a rewrite can lose a pin, and it stays lost until it would have expired anyway.
        self._pins_in_doubt = self._pins_in_doubt and self._evidence.lacks_pin(self._unedited)
        tally.pin_losses += self._pins_in_doubt
        edited = any(call.role in EDITING for call in self._previous.calls[-1:])
        tally.fusable += edited and [call.role for call in reply.calls] == ["shell"]
        for call in reply.calls:
            if lines := quoted_lines(call):
                tally.quoting_edits += 1
                if missed := self._evidence.missed(lines):
                    tally.misses += 1
                    size = self._recall(*missed, size)
        if hidden:
            tally.name_misses += 1
            if still := self._evidence.hidden_name(reply):
                size = self._recall(*still, size)
        tally.cost += self._meter.output(reply)
        tally.points.append(Point(size, tally.cost - spent))
        self._previous = reply
        return reply.replace(usage=Usage(round(size)))

    def _send(self) -> float:
        self._request = self._pipeline.request()
        self._evidence.follow(self._request.items)
        # A fixed rule sets no anchors, and is given the benefit of the doubt.
        last = self._pipeline.history.last_edit
        marks = None if last and last.only_forced else self._request.breakpoints
        size, cost = self._meter.request(self._request.items, self._time, marks)
        self.tally.tokens += size
        self.tally.cost += cost
        self.tally.spared += self._removed
        return size

    def _recall(self, text: str, line: str, size: float) -> float:
        length = round(RECALL_TOKENS * self._meter.terms.bytes_per_token)
        start = max(0, min(text.find(line) - length // 3, len(text) - length))
        call = Call(
            f"recall-{self._unedited.length}",
            recall.TOOL_NAME,
            {"handle": handle_of(to_bytes(text))},
        )
        asking = Reply(calls=(call,), usage=Usage(round(size)))
        self.tally.cost += self._meter.output(asking)
        self._add(asking)
        self._add(Result(call.id, (Part(text[start : start + length]),)))
        return self._send()
