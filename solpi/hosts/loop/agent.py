"""The agent loop: ask the model, run its calls, and go on until it ends its turn."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, Self

import msgspec

from solpi.core.content import valid_text
from solpi.core.errors import Overflow, SolpiError, describe
from solpi.core.transcript import Call, Image, Notice, Part, Reply, Request, Result, Usage, User
from solpi.pipeline.bound_stage import CORE
from solpi.pipeline.pipeline import Pipeline
from solpi.session.records import Added, Ended, Intent, Spent
from solpi.session.store import StoredSession
from solpi.system.shell import Interrupted, Shell

Status = Literal["done", "failed", "stopped", "limit"]

_UNKNOWN = (
    "The session was interrupted during this call, so its outcome is unknown. It was not run again."
)


class Model(Protocol):
    def reply(self, request: Request, deadline: float) -> Reply:
        """Answer before `time.monotonic()` passes `deadline`, or raise SolpiError."""


@dataclass(frozen=True)
class Outcome:
    """How the last turn ended, with the totals since this process took up the session."""

    status: Status
    reason: str
    final: str
    """The model's last answer."""
    requests: int
    usage: Usage
    cost_usd: float | None
    stages: dict[str, list[str]]
    """What each stage did, or why it did nothing."""
    session: str | None = None
    """The id to resume with, if the session is stored."""
    path: Path | None = None


class Agent:
    def __init__(self, pipeline: Pipeline, model: Model, shell: Shell) -> None:
        self.pipeline, self._model, self._shell = pipeline, model, shell
        self.background = ""
        """Text to put before the next message."""
        self._replies: list[Reply] = []
        self._first_record = len(pipeline.session.records)
        if pipeline.limits.cost and pipeline.tariff.cost(Usage()) is None:
            raise SolpiError("a cost limit needs prices, and this model has none; set `prices:`")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._shell.close()

    def run(self, message: str | None = None, images: Sequence[Image] = ()) -> Outcome:
        """Work on `message`, or without one, carry on from where the session was left."""
        self._shell.deadline = time.monotonic() + (self.pipeline.limits.seconds or math.inf)
        status: Status
        try:
            self._answer_calls(resume=not message)
            if self.background:
                self.pipeline.add(Notice(self.background))
                self.background = ""
            if message:
                self.pipeline.add(User(message, tuple(images)))
                self.pipeline.after_message()
            status, reason = self._work()
        except KeyboardInterrupt:
            self.pipeline.reload()  # It may have struck between the log and the view.
            status, reason = "stopped", "interrupted"
        except SolpiError as error:
            status, reason = "limit" if self._out_of_time() else "failed", describe(error)
        self.pipeline.log(Ended(status, reason := valid_text(self.pipeline.masked(reason))))
        return self._outcome(status, reason)

    def _work(self) -> tuple[Status, str]:
        first = len(self._replies)
        if not self.pipeline.history.items:
            raise SolpiError("the session has no task yet; give one")
        while not isinstance(last := self.pipeline.history.items[-1], Reply):
            if reached := self._limit(len(self._replies) - first):
                return "limit", reached
            reply = _storable(self._ask())
            self._replies.append(reply.replace(cost_usd=self.pipeline.tariff.cost(reply.usage)))
            self.pipeline.add(self._replies[-1])
            self._answer_calls(resume=True)
        if last.cut_off:
            return "limit", "the reply was cut off at the output limit"
        return "done", ""

    def _ask(self) -> Reply:
        request = self.pipeline.request()
        try:
            return self._model.reply(request, self._shell.deadline)
        except Overflow:
            return self._model.reply(self.pipeline.request(overflowed=True), self._shell.deadline)
        finally:
            unusable: list[Usage] = getattr(self._model, "unusable", [])
            while unusable:
                used = unusable.pop()
                self.pipeline.log(Spent(CORE, used, self.pipeline.tariff.cost(used)))

    def _answer_calls(self, resume: bool) -> None:
        """Answer every open call. After a new message, those not yet started are dropped."""
        while self.pipeline.history.unanswered:
            call = self.pipeline.history.unanswered[0]
            if reason := self._why_not_run(resume):
                self.pipeline.add(Result(call.id, (Part(reason, failed=True),)))
            else:
                self._run(self._as_written(call))
        items = self.pipeline.history.items
        if resume and items and isinstance(items[-1], Result) and not self._out_of_time():
            self.pipeline.after_calls()

    def _why_not_run(self, resume: bool) -> str:
        history = self.pipeline.history
        if history.running:
            return _UNKNOWN
        reply = next(item for item in reversed(history.items) if isinstance(item, Reply))
        if reply.masked and not self._replies:
            return (
                "Not run: a guard masked part of your reply, and the session was then interrupted."
            )
        if reply.cut_off:
            return "Not run: your reply was cut off at the output limit. Use smaller calls."
        if self._out_of_time():
            return "Not run: the time limit was reached."
        return "" if resume else "Not run: the user interrupted."

    def _as_written(self, call: Call) -> Call:
        """The history may hold a call with masked arguments, but it runs with the model's own."""
        waiting = len(self.pipeline.history.unanswered)
        return self._replies[-1].calls[-waiting] if self._replies else call

    def _run(self, call: Call) -> None:
        parts: list[Part] = []
        try:
            self.pipeline.log(Intent())  # First, so that no crash can make the call run twice.
            parts.extend(self.pipeline.run(call))
        except Interrupted as interruption:
            self.pipeline.add(Result(call.id, (*parts, interruption.part)))
            raise
        self.pipeline.add(Result(call.id, tuple(parts)))

    def _out_of_time(self) -> bool:
        return time.monotonic() >= self._shell.deadline

    def _limit(self, requests: int) -> str:
        limits = self.pipeline.limits
        if requests >= limits.requests:
            return f"reached the limit of {limits.requests} requests"
        if limits.cost and sum(bill.cost_usd or 0 for bill in self._bills()) >= limits.cost:
            return f"reached the limit of ${limits.cost:g}"
        return f"reached the limit of {limits.seconds:g} s" if self._out_of_time() else ""

    def _bills(self) -> list[Reply | Spent]:
        records = self.pipeline.session.records[self._first_record :]
        return [*self._replies, *(record for record in records if isinstance(record, Spent))]

    def _outcome(self, status: Status, reason: str) -> Outcome:
        records = reversed(self.pipeline.session.records)
        last = next((record.item for record in records if isinstance(record, Added)), None)
        totals = (sum(getattr(r.usage, f) for r in self._bills()) for f in Usage.__struct_fields__)
        priced = self.pipeline.tariff.cost(Usage()) is not None
        cost = sum(bill.cost_usd or 0 for bill in self._bills()) if priced else None
        final = last.text if isinstance(last, Reply) else ""
        stages, session = self.pipeline.activity(self._first_record), self.pipeline.session
        stored = (session.id, session.path) if isinstance(session, StoredSession) else (None, None)
        requests = len(self._replies)
        return Outcome(status, reason, final, requests, Usage(*totals), cost, stages, *stored)


def _storable(reply: Reply) -> Reply:
    """A model object of the user's own may slip, and that must not damage the session."""
    try:
        if not isinstance(reply, Reply):
            raise TypeError(f"it is a {type(reply).__name__}")
        return msgspec.json.decode(
            msgspec.json.encode(reply.replace(text=reply.text or "")), type=Reply
        )
    except (msgspec.ValidationError, TypeError, UnicodeError) as error:
        raise SolpiError(f"the model's reply is not a valid Reply: {error}") from None
