"""Drive the real pipeline through one recording."""

import math
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path

from solpi.agents import VOCABULARY
from solpi.agents.recording import Event
from solpi.config.definition import Definition
from solpi.config.loader import load
from solpi.core.content import quoted_lines, to_bytes
from solpi.core.meter import Meter
from solpi.core.pricing import Tariff
from solpi.core.tool import Tool
from solpi.core.transcript import EDITING, Call, Item, Part, Reply, Request, Result, Role, Usage
from solpi.history.history import History
from solpi.hosts.replay.bill import Point, Tally
from solpi.hosts.replay.evidence import Evidence
from solpi.hosts.replay.priced import Priced
from solpi.hosts.replay.sizing import Sizes
from solpi.pipeline.pipeline import Pipeline
from solpi.session import recall
from solpi.session.blobs import handle_of
from solpi.session.records import Added, Edited, Note, Pinged, Record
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
    priced: Priced,
    definition: Definition,
    watcher: Watcher = lambda number, request: None,
    finished: Callable[[Session], None] = lambda session: None,
) -> Tally:
    """`watcher` sees each request, and `finished` each stretch's session."""
    tally, meter = Tally(), Meter(priced.terms)
    if priced.recording.agent in priced.way.powerless:
        definition = load("none", alone=True)
    for events, sizes in zip(priced.recording.stretches, priced.sizes, strict=True):
        finished(_Stretch(priced, definition, meter, tally, watcher).play(events, sizes))
    return tally


class _Stretch:
    """The history between two of the agent's own compactions."""

    def __init__(
        self, priced: Priced, definition: Definition, meter: Meter, tally: Tally, watcher: Watcher
    ) -> None:
        self.tally, self._priced, self._meter, self._watcher = tally, priced, meter, watcher
        self._time, self._rethought, self._previous = 0.0, False, Reply()
        self._evidence, self._unedited = Evidence(), History(margin=1)
        self._removed: Counter[str] = Counter()
        self._pins_in_doubt = False
        self._pings: list[float] = []
        self._pipeline = self._start(definition)
        meter.prefix = priced.prefix + self._pipeline.setup.own_bytes / meter.terms.bytes_per_token

    def play(self, events: list[Event], sizes: Sizes) -> Session:
        self._meter.densities, self._meter.unseen = sizes.densities, sizes.unseen
        call_ids: dict[str, str] = {}
        for index, event in enumerate(events):
            item, self._rethought = event.item, event.rethought
            if event.sent and isinstance(item, Reply):
                unseen = round(sizes.thinking.get(index, 0) * self._meter.terms.bytes_per_token)
                if poll := self._poll_like(item):
                    item, call_ids = poll, {item.calls[0].id: poll.calls[0].id}
                else:
                    item = self._answer(item).replace(thinking_bytes=item.thinking_bytes + unseen)
            elif isinstance(item, Result) and item.call_id in call_ids:
                item = item.replace(call_id=call_ids.pop(item.call_id))
            self._wait_until(event.time)
            self._add(item)
        self._wait_until(math.inf)  # Nothing tells a proxy that no more requests will come.
        return self._pipeline.session

    def _start(self, definition: Definition) -> Pipeline:
        """Stages get services that can do nothing, so they still pay for their prompt and tools."""
        root, way = Path(_nowhere().name), self._priced.way
        roles: tuple[Role, ...] = ("edit", "write", *self._priced.plan_role)
        return definition.start(
            tools=[Tool(role, "", {}, str, role) for role in roles],
            services=Services(Shell(root, Permissions()), Files(root)),
            tariff=Tariff(fixed_terms=self._meter.terms, sight=self._priced.sight),
            policy=way.policy(definition.settings.planner),
            anchors=way.sees_requests,
            listener=self._heard,
            clock=lambda: self._time,
            # A log of ours holds originals, which had yet to meet the hard limits.
            live=not self._priced.recording.as_sent,
        )

    def _wait_until(self, time: float) -> None:
        while self._pings and self._pings[0] < time:
            self._time = self._pings.pop(0)
            self._pipeline.log(Pinged(self._charge(self._meter.ping(self._time)), None))
            self.tally.pings += 1
        self._time = max(self._time, time)

    def _poll_like(self, reply: Reply) -> Reply | None:
        """The pipeline's own poll, if the model also did nothing but poll again."""
        poll = self._pipeline.poll(self._pipeline.history.items)
        if not (poll and [c.name for c in reply.calls] == [poll.calls[0].name]):
            return None
        if not VOCABULARY.is_poll(reply.calls[0]):
            return None
        self.tally.requests += 1
        self.tally.polls += 1
        self.tally.points.append(Point(0, 0))
        self._watcher(self.tally.requests, self._pipeline.as_it_stands())
        return poll

    def _charge(self, usage: Usage) -> Usage:
        self.tally.cost += self._meter.terms.price(usage)
        self.tally.cost_usd += self._priced.dollars(usage) or 0
        return usage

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
                terms = self._meter.terms
                lost = terms.lost_reasoning_price(self._pipeline.history.items) / terms.output
                self._charge(Usage(output=round(lost)))
            for stage, removed in record.removed.items():
                self._removed[stage] += round(removed)

    def _add(self, item: Item) -> None:
        self._evidence.saw(item)
        self._pipeline.add(item)

    def _answer(self, reply: Reply) -> Reply:
        """Price the request that `reply` answered, and the recalls that it needed."""
        tally, spent = self.tally, self.tally.cost
        usage = self._send()
        tally.requests += 1
        self._watcher(tally.requests, self._request)
        if reply.usage.prompt:
            self._compare(usage, reply)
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
                    usage = self._recall(*missed, usage)
        if hidden:
            tally.name_misses += 1
            if still := self._evidence.hidden_name(reply):
                usage = self._recall(*still, usage)
        self._charge(self._meter.answered(usage, reply))
        tally.points.append(Point(usage.prompt, tally.cost - spent))
        self._previous = reply
        return reply.replace(usage=Usage(usage.prompt))

    def _compare(self, estimated: Usage, reply: Reply) -> None:
        tally, terms = self.tally, self._meter.terms
        recorded = terms.usage(reply.usage.prompt, reply.usage.cache_read, 0, None)
        tally.recorded_tokens += recorded.prompt
        tally.estimated_tokens += estimated.prompt
        tally.recorded_cost += terms.price(recorded)
        tally.estimated_cost += terms.price(estimated)
        tally.recorded_usd += self._priced.dollars(self._meter.answered(recorded, reply)) or 0

    def _send(self) -> Usage:
        """The request is charged with its reply."""
        pipeline, agent = self._pipeline, self._priced.recording.agent
        free = all(
            self._priced.way.may_rewrite(agent, last) for last in pipeline.history.items[-1:]
        )
        self._request = request = pipeline.request() if free else pipeline.as_it_stands()
        self._evidence.follow(request.items)
        # A fixed rule sets no anchors, and is given the benefit of the doubt.
        last = pipeline.history.last_edit
        marks = None if last and last.only_forced else request.breakpoints
        usage = self._meter.request(request.items, self._time, marks, request.lasting)
        self._pings = [self._time + delay for delay in pipeline.ping_delays()]
        self.tally.tokens += usage.prompt
        self.tally.spared += self._removed
        return usage

    def _recall(self, text: str, line: str, usage: Usage) -> Usage:
        length = round(RECALL_TOKENS * self._meter.terms.bytes_per_token)
        start = max(0, min(text.find(line) - length // 3, len(text) - length))
        call = Call(
            f"recall-{self._unedited.length}",
            recall.TOOL_NAME,
            {"handle": handle_of(to_bytes(text))},
        )
        asking = Reply(calls=(call,), usage=Usage(usage.prompt))
        self._charge(self._meter.answered(usage, asking))
        self._add(asking)
        self._add(Result(call.id, (Part(text[start : start + length]),)))
        return self._send()
