"""The ordered stages over one session. Every host drives this, and holds no saving logic."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from solpi.core.content import chain, to_bytes, to_text, valid_text
from solpi.core.errors import InputError, Overflow
from solpi.core.match import When
from solpi.core.pricing import Tariff
from solpi.core.roles import COMMON
from solpi.core.tool import Tool
from solpi.core.transcript import Call, Item, Notice, Part, Reply, Request, Result, Role, User
from solpi.history import polls
from solpi.history.history import History
from solpi.pipeline.activity import activity
from solpi.pipeline.bound_stage import CORE, BoundStage
from solpi.pipeline.cache import Cache
from solpi.pipeline.calls import Calls
from solpi.pipeline.edits import Offer, offers_of
from solpi.pipeline.guards import Guards
from solpi.pipeline.limits import Limits, excess_images
from solpi.pipeline.planner import Planner, Policy
from solpi.pipeline.results import Intake
from solpi.pipeline.setup import staged_setup, staged_tools
from solpi.session import recall
from solpi.session.records import (
    Added,
    Attached,
    Edit,
    Edited,
    Lasting,
    Record,
    Remembered,
    Setup,
    branch,
    latest_branch,
)
from solpi.session.store import Session
from solpi.stage import Hook, Services, Stage
from solpi.system.keys import mask_keys

_ON_OVERFLOW = "start a new session, or resume with a larger model or the `compact` stage"


class Pipeline:
    """A host calls `add` for each new item, and `request` for what to send.

    It is not `live` if another host has already sent the items, which no limit may then change.
    Without `plan_tools`, for an agent that brings its own, it offers no tool for a to-do list.
    Without `anchors`, for a host that places no breakpoints, every rewrite is priced from the top.
    Without `sizes`, for an agent that has its own, the limits on results and images do not apply.
    """

    def __init__(
        self,
        stages: Sequence[BoundStage] = (),
        session: Session | None = None,
        *,
        system: str = "",
        tools: Sequence[Tool] = (),
        services: Services = Services(),
        tariff: Tariff = Tariff(),
        limits: Limits = Limits(),
        keep: Sequence[When] = (),
        policy: Policy = Policy(),
        roles: Mapping[str, Role] | None = None,
        clock: Callable[[], float] = time.time,
        live: bool = True,
        plan_tools: bool = True,
        anchors: bool = True,
        sizes: bool = True,
        listener: Callable[[Record], None] = lambda record: None,
    ) -> None:
        self.session = session or Session()
        self.services, self.tariff, self.limits = services, tariff, limits
        self.current_call: Call | None = None
        self.tools: dict[str, Tool] = {}
        self.ahead: dict[str, tuple[Part, ...]] | None = None
        """By call id, for a host that processes each result before it adds it. One that is missing
        was sent without the pipeline, so only guards see it."""
        self._keep, self._policy, self._live = keep, policy, live
        self._clock, self._listener, self._anchors = clock, listener, anchors
        self._roles = {tool.lower() for tool in roles or ()}
        self._vocabulary = COMMON.with_roles(roles or {})
        self._key_being_added: str | None = None
        self.core = BoundStage(CORE, Stage()).bind(self)
        self.stages, self.off = _runnable([bound.bind(self) for bound in stages], services)
        result_bytes, bounds = limits.result_bytes(tariff.window), limits.image_bounds(tariff.sight)
        self.guards, self.calls = Guards(self.stages), Calls(self, self.stages)
        self._intake = Intake(
            self.stages, self.guards, self.core.ctx, result_bytes, bounds, live and sizes
        )
        self.reload()
        self._set_up(system, tools, plan_tools)

    def _set_up(self, system: str, tools: Sequence[Tool], plan_tools: bool) -> None:
        recalls = self.services.recall == recall.TOOL_NAME and (self._live or self.stages)
        own = [recall.recall_tool(self.session.blobs, self._intake.result_bytes)] if recalls else []
        staged = staged_tools([*tools, *own], self.stages)
        self.tools = {name: t for name, t in staged.items() if plan_tools or t.role != "plan"}
        if own and recall.TOOL_NAME not in self.tools:
            reason = f"a stage took away {recall.TOOL_NAME}, so the model has no way to recall"
            for bound in [bound for bound in self.stages if "recall" in bound.stage.needs]:
                self.stages.remove(bound)
                bound.note(f"off: {reason}", problem=True)
        self.guards.narrow_blanket_guards()
        if self.history.setup is None:
            hosts_own = Setup(system, tuple(tool.spec for tool in tools))
            self.log(staged_setup(hosts_own, self.tools.values(), self.stages))

    @property
    def setup(self) -> Setup:
        """The prompt and tools with which the session began."""
        assert self.history.setup
        return self.history.setup

    def log(self, record: Record) -> None:
        """The one way in which a session changes: first on disk, then in the history."""
        record = record.replace(at=self._key_being_added or self.history.head, time=self._clock())
        self.session.append(stored := self.guards.record(record))
        # A stage finds its state as it left it, at least until a restart.
        self.history.apply(record if isinstance(record, Remembered) else stored)
        self._listener(stored)

    def reload(self, head: str | None = None) -> None:
        """Rebuild the history at `head`, by default the newest item, without running any stage."""
        records = self.session.records
        working_tokens = min(self._policy.working_set, (self.tariff.window or math.inf) / 6)
        self.history = History(self._keep, working_tokens)
        for record in latest_branch(records) if head is None else branch(records, head):
            self.history.apply(record)

    def add(self, item: Item) -> None:
        """Store a new item, as the guards, the stages and the limits leave it."""
        self._key_being_added = key = chain(self.history.head, item)
        try:
            item = self._as_shown(item)
        finally:
            self._key_being_added = None
        self.log(Added(key, item))

    def _as_shown(self, item: Item) -> Item:
        if isinstance(item, Result) and self.ahead is not None:
            parts = self.ahead.pop(item.call_id, None)
            return item.replace(parts=parts) if parts else self.guards.item(item)
        if isinstance(item, Result):
            return item.replace(parts=self.process_result(self.history.call_for(item), item.parts))
        if self.history.unanswered:
            raise ValueError("every call needs its result before the conversation goes on")
        if isinstance(item, User):
            return self._intake.user(item)
        if isinstance(item, Reply):
            return self.guards.reply(item.replace(calls=tuple(map(self.with_role, item.calls))))
        return self.guards.item(Notice(valid_text(item.text)))

    def with_role(self, call: Call) -> Call:
        tool, mapped = self.tools.get(call.name), call.name.lower() in self._roles
        if tool and call.role == "other":
            call = tool.label(call).replace(known=tool.role == "other")
        if mapped and not (tool and tool.role != "other"):
            return self._vocabulary.call(call)
        return self._vocabulary.call(call) if call.role == "other" and not call.known else call

    def process_result(self, call: Call, parts: Sequence[Part]) -> tuple[Part, ...]:
        """What a model is shown of a call's output."""
        self.current_call = call = self.with_role(call)
        if call.role == "other" and not call.known:
            self.core.note(
                f"no role is known for the tool {call.name}; give it one under `roles:`",
                kind="unknown_tool",
            )
        try:
            labelled = (self._with_real_paths(_labelled(part, call)) for part in parts)
            return tuple(shown for part in labelled for shown in self._intake.part(part))
        finally:
            self.current_call = None

    def _with_real_paths(self, part: Part) -> Part:
        """A `when` on a path must hold however the model spelled it, and through links."""
        if not (self._live and part.paths and (files := self.services.files)):
            return part
        return part.replace(paths=tuple(dict.fromkeys([*part.paths, *map(files.name, part.paths)])))

    def run(self, call: Call) -> Iterator[Part]:
        """The one way in which a host runs a tool."""
        return self.calls.run(self.with_role(call))

    def run_command(self, command: str, timeout: float) -> Part:
        return self.calls.run_command(command, timeout)

    def masked(self, text: str) -> str:
        return self.guards.text(text, "stage")

    def archive_text(self, text: str | bytes | bytearray) -> str:
        if self.guards.cover("stage"):
            text = self.masked(text if isinstance(text, str) else to_text(bytes(text)))
        return self.session.blobs.put(mask_keys(to_bytes(text) if isinstance(text, str) else text))

    def guard_again(self) -> None:
        """After the guards have changed, apply them to all that the model is still sent."""
        if (setup := self.guards.record(self.setup)) != self.setup:
            self.log(setup)
        items = [(i, old, self.guards.item(old)) for i, old in enumerate(self.history.items)]
        if edits := [Edit(CORE, i, i + 1, (new,)) for i, old, new in items if new != old]:
            self.log(Edited(tuple(edits), "a guard changed"))

    def after_message(self) -> None:
        """Let each stage add to the user's message."""
        if parts := self.additions("after_message"):
            notice = Notice("", tuple(parts))
            self.log(Added(chain(self.history.head, notice), notice))

    def after_calls(self) -> None:
        """Let each stage add to the result of a reply's last call."""
        for part in self._from_hook("after_calls"):
            self.log(Attached(tuple(self._intake.part(part))))

    def additions(self, hook: Hook) -> list[Part]:
        """What the stages add at that hook, as a model is shown it."""
        return self.as_additions(self._from_hook(hook))

    def as_additions(self, parts: Iterable[Part]) -> list[Part]:
        return [shown for part in parts for shown in self._intake.part(part)]

    def _from_hook(self, hook: Hook) -> Iterator[Part]:
        for bound in self.stages:
            with bound.isolated(hook):
                yield from bound.added(getattr(bound.stage, hook)(bound.ctx))
            yield from self.calls.take_held()

    def request(self, *, overflowed: bool = False) -> Request:
        """Commit the edits that are due, and return what the model is to be sent.

        After the provider has refused a request as too long, ask again with `overflowed`.
        """
        history, window = self.history, self.tariff.window
        self._rewrite()
        if overflowed or self._planner().full:
            history.squeeze()
            if self._rewrite():
                self.core.note("recent history was shortened to fit the window", kind="pin_dropped")
            elif overflowed:
                raise Overflow(f"the provider refused the request as too long; {_ON_OVERFLOW}")
        if self._intake.live:
            excess = excess_images(history, self.limits, self.core.ctx)
            self._commit([Offer(proposal, self.core) for proposal in excess])
        if window and history.tokens > window:
            sizes = f"about {history.tokens:,} tokens, and the model's window holds {window:,}"
            raise Overflow(f"the conversation has {sizes}; {_ON_OVERFLOW}")
        self._choose_lifetimes()
        return self.as_it_stands()

    def as_it_stands(self) -> Request:
        """For a moment at which the host cannot take a rewrite."""
        history, setup = self.history, self.setup
        items = tuple(history.items)
        return Request(setup.system, setup.tools, items, history.breakpoints, history.lasting)

    def poll(self, items: Sequence[Item]) -> Reply | None:
        """A reply to `items` that goes on waiting for a command, in place of a request."""
        return polls.repeated(items, self._policy.polls) if self.cache.can_wait else None

    def ping_delays(self) -> list[float]:
        """How long after a request a host that still waits should send it again, for no reply."""
        return self.cache.ping_delays(self._policy.keep_alive)

    def _choose_lifetimes(self) -> None:
        policy = self._policy
        folds = policy.rewrite == "when-it-pays" and any(b.stage.patient for b in self.stages)
        extent = policy.lifetimes and self.cache.lasting(folds)
        if extent and extent != self.history.lasting:
            self.log(Lasting(extent))

    def _rewrite(self) -> bool:
        could_pay = any(b.stage.patient for b in self.stages) and self._planner().could_pay()
        asked = (bound for bound in self.stages if could_pay or not bound.stage.patient)
        return self._commit(list(offers_of(asked, self.history)))

    def _commit(self, offers: Sequence[Offer]) -> bool:
        if batch := self._planner().plan(offers):
            self.log(batch.replace(edits=tuple(map(self._with_guarded_text, batch.edits))))
        return bool(batch)

    def _with_guarded_text(self, edit: Edit) -> Edit:
        old = self.history.items[edit.start : edit.stop]
        items = (item if item in old else self.guards.item(item, "stage") for item in edit.items)
        return edit.replace(items=tuple(items))

    def _planner(self) -> Planner:
        return Planner(self.history, self._policy, self.cache, self.tariff.window, self._anchors)

    @property
    def cache(self) -> Cache:
        return Cache(self.history, self.tariff.terms, self._clock())

    def activity(self, since: int = 0) -> dict[str, list[str]]:
        """For each stage, what it did from record `since` on, or why it did nothing."""
        off = {stage: [f"off: {reason}"] for stage, reason in self.off.items()}
        return activity(self.stages, self.session.records[since:]) | off


def _runnable(
    stages: list[BoundStage], services: Services
) -> tuple[list[BoundStage], dict[str, str]]:
    """The stages that have the services they need, and why each of the others is off."""
    off = {}
    for bound in stages:
        if missing := bound.lacks(services):
            off[bound.id] = f"this host offers no {' or '.join(missing)}"
            if bound.guard:
                raise InputError(f"guard {bound.id} cannot run: {off[bound.id]}")
    return [bound for bound in stages if bound.id not in off], off


def _labelled(part: Part, call: Call) -> Part:
    """A part that does not say what it is takes after its call."""
    if part.role == "other":
        part = part.replace(role=call.role, command=call.command, paths=part.paths or call.paths)
    unclassified = part.role == "other" and not (call.known or part.added_by)
    return part.replace(tool=part.tool or call.name, unclassified=unclassified)
