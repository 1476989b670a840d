"""The ordered stages over one session. Every host drives this, and holds no saving logic."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate

from solpi import planner, recall
from solpi.admission import Admission
from solpi.errors import InputError, SolpiError, suggest
from solpi.limits import Limits, excess_images
from solpi.match import When
from solpi.pricing import Tariff
from solpi.session.records import Added, Attached, Edited, Intent, Note, Record, Setup, branch
from solpi.session.store import Session
from solpi.stage import Context, Services, Stage
from solpi.step import CORE, Step
from solpi.tool import Tool, failure
from solpi.transcript import Call, Item, Part, Reply, Request, Result, User, chain
from solpi.view import View


class Pipeline:
    """A host calls `add` for each new item, and `request` for what to send."""

    def __init__(
        self,
        steps: Sequence[Step] = (),
        session: Session | None = None,
        *,
        system: str = "",
        tools: Sequence[Tool] = (),
        services: Services = Services(),
        tariff: Tariff = Tariff(),
        limits: Limits = Limits(),
        keep: Sequence[When] = (),
        listener: Callable[[Record], None] = lambda record: None,
    ) -> None:
        self.steps = [step for step in steps if not step.lacks(services)]
        self.off = {s.id: f"this host offers no {gap}" for s in steps if (gap := s.lacks(services))}
        if guards := [step.id for step in steps if step.guard and step.id in self.off]:
            raise InputError(f"guard {guards[0]} cannot run: {self.off[guards[0]]}")
        self.session = session or Session()
        self.tariff, self.limits = tariff, limits
        self._services, self._keep, self._listener = services, keep, listener
        result_bytes = limits.result_bytes(tariff.window)
        self._admission = Admission(self.steps, self.context, result_bytes, limits.image_side)
        self._makers: dict[str, str] = {}
        self._prompted: set[str] = set()
        self._admitting: str | None = None
        self.reload()
        page_bytes = min(recall.PAGE_BYTES, result_bytes)
        self.tools = self._staged_tools(
            [*tools, recall.recall_tool(self.session.blobs, page_bytes)]
        )
        if self.view.setup is None:
            specs = tuple(tool.spec for tool in self.tools.values())
            self.log(Setup("\n\n".join(filter(None, [system, *self._prompts()])), specs))

    def log(self, record: Record) -> None:
        """The one way in which a session changes: first on disk, then in the view."""
        record = record.replace(at=self._admitting or self.view.head, time=time.time())
        self.session.append(record)
        self.view.apply(record)
        self._listener(record)

    def reload(self, head: str | None = None) -> None:
        """Rebuild the view at `head`, by default the newest item, without running any stage."""
        records = self.session.records
        if head is None:
            head = next((r.key for r in reversed(records) if isinstance(r, Added)), "")
        self.view = View(self._keep)
        for record in branch(records, head):
            self.view.apply(record)

    def follow(self, items: Sequence[Item]) -> None:
        """Take a whole history: continue its longest known prefix, and add the rest."""
        keys = list(accumulate(items, chain, initial=""))
        known = {"", *(r.key for r in self.session.records if isinstance(r, Added))}
        count = max(index for index, key in enumerate(keys) if key in known)
        if keys[count] != self.view.head:
            self.reload(keys[count])
        for item in items[count:]:
            self.add(item)

    def add(self, item: Item) -> None:
        """Store a new item, as the guards, the stages and the limits leave it."""
        self._admitting = key = chain(self.view.head, item)
        try:
            item = self._admitted(item)
        finally:
            self._admitting = None
        self.log(Added(key, item))

    def _admitted(self, item: Item) -> Item:
        if isinstance(item, Result):
            call = self.view.call_for(item)
            parts = (p for part in item.parts for p in self._admission.part(_labelled(part, call)))
            return item.replace(parts=tuple(parts))
        if self.view.unanswered:
            raise ValueError("every call needs its result before the conversation goes on")
        if isinstance(item, User):
            return self._admission.user(item)
        if isinstance(item, Reply):
            calls = (self.tools[c.name].label(c) if c.name in self.tools else c for c in item.calls)
            return item.replace(calls=tuple(calls))
        return item

    def invoke(self, call: Call) -> Iterator[Part]:
        """Run a call. Its intent is logged first, so that no crash can make it run twice."""
        self.log(Intent())
        if call.name not in self.tools:
            yield failure(InputError(f"no tool {call.name!r}; {suggest(call.name, self.tools)}"))
            return
        if maker := self._makers.get(call.name):
            self.log(Note(maker, f"the model called {call.name}"))
        yield from self.tools[call.name].invoke(call.args)

    def after_calls(self) -> None:
        """Let each stage add to the result of a reply's last call."""
        for step in self.steps:
            ctx = self.context(step.id)
            with step.isolated("after_calls", ctx):
                for part in step.stage.after_calls(ctx):
                    self.attach(part.replace(tool=part.tool or step.id))

    def attach(self, part: Part) -> None:
        self.log(Attached(tuple(self._admission.part(part))))

    def request(self) -> Request:
        """Commit the edits that are due, and return what the model is to be sent."""
        window = self.tariff.window
        self._commit(planner.plan(self.view, list(self._offers()), window))
        core, ctx = Step(CORE, Stage()), self.context(CORE)
        forced = [planner.Offer(p, core, ctx) for p in excess_images(self.view, self.limits, ctx)]
        self._commit(planner.plan(self.view, forced, None))
        if window and self.view.tokens > window:
            raise SolpiError(
                f"the conversation has about {self.view.tokens:,} tokens, and the model's window "
                f"holds {window:,}; start a new session, or resume with a larger model"
            )
        assert self.view.setup
        return Request(self.view.setup.system, self.view.setup.tools, tuple(self.view.items))

    def guarded(self, part: Part) -> Part:
        return self._admission.guarded(part)

    def context(self, stage: str) -> Context:
        return Context(
            stage, self.session.blobs, self._services, self.tariff, self.log, lambda: self.view
        )

    def activity(self, since: int = 0) -> dict[str, list[str]]:
        """For each stage, what it did from record `since` on, or why it did nothing."""
        done: dict[str, Counter[str]] = {step.id: Counter() for step in self.steps}
        for record in self.session.records[since:]:
            if isinstance(record, Note):
                done.setdefault(record.stage, Counter())[record.text] += 1
            for edit in record.edits if isinstance(record, Edited) else ():
                done.setdefault(edit.stage, Counter())["rewrote old history"] += 1
        idle = {step.id: [f"never fired: {step.why_idle}"] for step in self.steps}
        for stage in self._prompted:
            idle[stage].insert(0, "added to the prompt")
        return {
            stage: [f"{text} (x{n})" if n > 1 else text for text, n in counts.items()]
            or idle[stage]
            for stage, counts in done.items()
        } | {stage: [f"off: {reason}"] for stage, reason in self.off.items()}

    def _commit(self, batch: Edited | None) -> None:
        if batch:
            self.log(batch)

    def _staged_tools(self, tools: list[Tool]) -> dict[str, Tool]:
        named = {tool.name: tool for tool in tools}
        for step in self.steps:
            ctx = self.context(step.id)
            with step.isolated("tools", ctx):
                staged = {tool.name: tool for tool in step.stage.tools(list(named.values()), ctx)}
                self._makers |= dict.fromkeys(staged.keys() - named.keys(), step.id)
                named = staged
        return named

    def _prompts(self) -> Iterable[str]:
        for step in self.steps:
            ctx = self.context(step.id)
            with step.isolated("prompt", ctx):
                if text := (step.stage.prompt(ctx) or "").strip():
                    self._prompted.add(step.id)
                    yield text

    def _offers(self) -> Iterator[planner.Offer]:
        for step in self.steps:
            ctx = self.context(step.id)
            with step.isolated("propose", ctx):
                for proposal in step.stage.propose(self.view, ctx):
                    yield planner.Offer(proposal, step, ctx)


def _labelled(part: Part, call: Call) -> Part:
    """A part that does not say what it is takes after its call."""
    if part.role == "other":
        part = part.replace(role=call.role, command=call.command, paths=part.paths or call.paths)
    return part.replace(tool=part.tool or call.name)
