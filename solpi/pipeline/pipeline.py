"""The ordered stages over one session. Every host drives this, and holds no saving logic."""

import math
import time
from collections.abc import Callable, Iterator, Sequence

from solpi.core.errors import InputError, Overflow, suggest
from solpi.core.match import When
from solpi.core.pricing import Tariff
from solpi.core.tool import Tool, failure, parts_of
from solpi.core.transcript import (
    Call,
    Item,
    Notice,
    Part,
    Reply,
    Request,
    Result,
    User,
    chain,
    valid_text,
)
from solpi.history.view import View
from solpi.pipeline.bound_stage import CORE, BoundStage, activity
from solpi.pipeline.edits import Offer
from solpi.pipeline.limits import Limits, excess_images
from solpi.pipeline.planner import Planner, Policy
from solpi.pipeline.results import ResultPath
from solpi.pipeline.setup import staged_setup, staged_tools
from solpi.session import recall
from solpi.session.records import (
    Added,
    Attached,
    Edited,
    Intent,
    Note,
    Record,
    Setup,
    branch,
    latest_branch,
)
from solpi.session.store import Session
from solpi.stage import Context, Services, Stage

_ON_OVERFLOW = "start a new session, or resume with a larger model or the `compact` stage"


class Pipeline:
    """A host calls `add` for each new item, and `request` for what to send.

    It is not `live` if another host has already sent the items, which no limit may then change.
    """

    def __init__(
        self,
        steps: Sequence[BoundStage] = (),
        session: Session | None = None,
        *,
        system: str = "",
        tools: Sequence[Tool] = (),
        services: Services = Services(),
        tariff: Tariff = Tariff(),
        limits: Limits = Limits(),
        keep: Sequence[When] = (),
        policy: Policy = Policy(),
        clock: Callable[[], float] = time.time,
        live: bool = True,
        listener: Callable[[Record], None] = lambda record: None,
    ) -> None:
        self.steps = [step for step in steps if not step.lacks(services)]
        self.off = {s.id: f"this host offers no {gap}" for s in steps if (gap := s.lacks(services))}
        if guards := [step.id for step in steps if step.guard and step.id in self.off]:
            raise InputError(f"guard {guards[0]} cannot run: {self.off[guards[0]]}")
        self.session = session or Session()
        self.tariff, self.limits = tariff, limits
        self._services, self._keep, self._listener = services, keep, listener
        self._policy, self._clock, self._live = policy, clock, live
        self._contexts: dict[str, Context] = {}
        result_bytes = limits.result_bytes(tariff.window)
        self._admission = ResultPath(
            self.steps, self.context, result_bytes, limits.image_side, live
        )
        self._admitting: str | None = None
        self.reload()
        recalls = services.recall == recall.TOOL_NAME and (live or self.steps)
        own = [recall.recall_tool(self.session.blobs, result_bytes)] if recalls else []
        self.tools = staged_tools([*tools, *own], self.steps, self.context)
        if own and recall.TOOL_NAME not in self.tools:
            self._switch_off(
                "recall", f"a stage took away {recall.TOOL_NAME}, so the model has no way to recall"
            )
        if self.view.setup is None:
            hosts = Setup(system, tuple(tool.spec for tool in tools))
            self.log(staged_setup(hosts, self.tools, self.steps, self.context))

    def _switch_off(self, service: str, reason: str) -> None:
        for step in [step for step in self.steps if service in step.stage.needs]:
            self.steps.remove(step)
            self.log(Note(step.id, f"off: {reason}", problem=True))

    def log(self, record: Record) -> None:
        """The one way in which a session changes: first on disk, then in the view."""
        record = record.replace(at=self._admitting or self.view.head, time=self._clock())
        self.session.append(record)
        self.view.apply(record)
        self._listener(record)

    def reload(self, head: str | None = None) -> None:
        """Rebuild the view at `head`, by default the newest item, without running any stage."""
        records = self.session.records
        self.view = View(
            self._keep, min(self._policy.working_set, (self.tariff.window or math.inf) / 6)
        )
        for record in latest_branch(records) if head is None else branch(records, head):
            self.view.apply(record)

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
            return item.replace(parts=tuple(self.admit(self.view.call_for(item), item.parts)))
        if self.view.unanswered:
            raise ValueError("every call needs its result before the conversation goes on")
        if isinstance(item, User):
            return self._admission.user(item)
        if isinstance(item, Reply):
            calls = (
                self.tools[c.name].label(c) if c.name in self.tools and c.role == "other" else c
                for c in item.calls
            )
            return item.replace(calls=tuple(calls))
        return Notice(valid_text(self.guarded(Part(item.text)).text))

    def admit(self, call: Call, parts: Sequence[Part]) -> list[Part]:
        """What a model is shown of a call's output."""
        labelled = (self._with_real_paths(_labelled(part, call)) for part in parts)
        return [shown for part in labelled for shown in self._admission.part(part)]

    def _with_real_paths(self, part: Part) -> Part:
        """A `when` on a path must hold however the model spelled it, and through links."""
        if not (self._live and part.paths and (files := self._services.files)):
            return part
        return part.replace(paths=tuple(dict.fromkeys([*part.paths, *map(files.name, part.paths)])))

    def invoke(self, call: Call) -> Iterator[Part]:
        """Run a call. Its intent is logged first, so that no crash can make it run twice."""
        self.log(Intent())
        yield from self.run(call)

    def run(self, call: Call) -> Iterator[Part]:
        """Run a call that is in no history of ours."""
        if call.name not in self.tools:
            yield failure(InputError(f"no tool {call.name!r}; {suggest(call.name, self.tools)}"))
            return
        yield from self._added("before_call", call)
        for maker in (step for step in self.steps if call.name in step.tools):
            self.log(Note(maker.id, f"the model called {call.name}"))
        yield from self.tools[call.name].invoke(call.args)

    def after_message(self) -> None:
        """Let each stage add to the user's message."""
        if parts := [
            p for part in self._added("after_message") for p in self._admission.part(part)
        ]:
            notice = Notice("", tuple(parts))
            self.log(Added(chain(self.view.head, notice), notice))

    def after_calls(self) -> None:
        """Let each stage add to the result of a reply's last call."""
        for part in self._added("after_calls"):
            self.attach(part)

    def _added(self, hook: str, *arguments: Call) -> Iterator[Part]:
        for step in self.steps:
            ctx = self.context(step.id)
            with step.isolated(hook, ctx):
                for part in parts_of(getattr(step.stage, hook)(*arguments, ctx) or ()):
                    yield part.replace(tool=part.tool or step.id)

    def attach(self, part: Part) -> None:
        self.log(Attached(tuple(self._admission.part(part))))

    def request(self, *, overflowed: bool = False) -> Request:
        """Commit the edits that are due, and return what the model is to be sent.

        After the provider has refused a request as too long, ask again with `overflowed`.
        """
        view, window = self.view, self.tariff.window
        self._rewrite()
        if overflowed or self._planner().full:
            view.squeeze()
            if self._rewrite():
                self.log(Note(CORE, "recent history yielded to the window"))
            elif overflowed:
                raise Overflow(f"the provider refused the request as too long; {_ON_OVERFLOW}")
        if self._live:
            core, ctx = BoundStage(CORE, Stage()), self.context(CORE)
            excess = [
                Offer(proposal, core, ctx) for proposal in excess_images(view, self.limits, ctx)
            ]
            self._commit(self._planner().plan(excess))
        if window and view.tokens > window:
            sizes = f"about {view.tokens:,} tokens, and the model's window holds {window:,}"
            raise Overflow(f"the conversation has {sizes}; {_ON_OVERFLOW}")
        assert view.setup
        return Request(view.setup.system, view.setup.tools, tuple(view.items), view.breakpoints)

    def _planner(self) -> Planner:
        return Planner(
            self.view, self._policy, self.tariff.terms, self.tariff.window, self._clock()
        )

    def _rewrite(self) -> bool:
        planner = self._planner()
        patient_too = any(step.stage.patient for step in self.steps) and planner.is_listening()
        return self._commit(planner.plan(list(self._offers(patient_too))))

    def guarded(self, part: Part) -> Part:
        return self._admission.guarded(part)

    def context(self, stage: str) -> Context:
        if stage not in self._contexts:
            when = next((step.when for step in self.steps if step.id == stage), When())
            access = self.session.blobs, self._services, self.tariff, self.log
            self._contexts[stage] = Context(stage, *access, lambda: self.view, when.matches)
        return self._contexts[stage]

    def activity(self, since: int = 0) -> dict[str, list[str]]:
        """For each stage, what it did from record `since` on, or why it did nothing."""
        off = {stage: [f"off: {reason}"] for stage, reason in self.off.items()}
        return activity(self.steps, self.session.records[since:]) | off

    def _commit(self, batch: Edited | None) -> bool:
        if batch:
            self.log(batch)
        return bool(batch)

    def _offers(self, patient_too: bool) -> Iterator[Offer]:
        for step in (step for step in self.steps if patient_too or not step.stage.patient):
            ctx = self.context(step.id)
            with step.isolated("propose", ctx):
                for proposal in step.stage.propose(self.view, ctx) or ():
                    if not 0 <= proposal.start < proposal.stop <= len(self.view.items):
                        raise InputError("a proposal's span is not in the view")
                    yield Offer(proposal, step, ctx)


def _labelled(part: Part, call: Call) -> Part:
    """A part that does not say what it is takes after its call."""
    if part.role == "other":
        part = part.replace(role=call.role, command=call.command, paths=part.paths or call.paths)
    return part.replace(tool=part.tool or call.name)
