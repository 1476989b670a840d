"""One run of the agent from the command line, from its options to its exit code."""

import os
import shutil
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from solpi.cli.choose import choose_pipeline
from solpi.cli.detach import announce, is_detached
from solpi.cli.display import Display
from solpi.cli.output import emit_json, has_terminal, say
from solpi.cli.overrides import applied, inherited
from solpi.config.definition import Definition
from solpi.config.locate import name_of, presets, project_root
from solpi.core.errors import InputError
from solpi.core.options import check_endpoint, check_model
from solpi.core.transcript import Image
from solpi.hosts.handoff import changes
from solpi.hosts.handoff.export import export
from solpi.hosts.loop.agent import Agent, Model, Outcome
from solpi.hosts.loop.start import start_agent
from solpi.session.records import Added, Started
from solpi.session.store import StoredSession
from solpi.system import disk
from solpi.system.images import decode, identify


@dataclass
class Job:
    task: str | None
    model: str | None = None
    base_url: str | None = None
    pipeline: str | None = None
    effort: str | None = None
    yes: bool = False
    max_requests: int | None = None
    max_cost: float | None = None
    max_time: float | None = None
    as_json: bool = False
    images: Sequence[Path] = ()
    resume: str | None = None
    context: Path | None = None
    trust: bool = False
    once: bool = False
    root: Path | None = None
    stand_in: Model | None = None
    """Answers instead of a provider."""
    verdict: Callable[[Path], dict[str, Any]] = lambda session: {}
    """Judges the work once the agent is done, for the report. A false `ok` fails the job."""

    def __post_init__(self) -> None:
        for check, option, value in (
            (check_model, "model", self.model),
            (check_endpoint, "base-url", self.base_url),
        ):
            try:
                if value is not None:
                    check(value)
            except ValueError as error:
                raise InputError(f"--{option} is not valid: {error}") from None
        self._display = Display(stderr=self.as_json)
        self._converses = has_terminal() and not (self.once or self.as_json)
        if not (self.task or self.resume or self._converses):
            raise InputError('give a task, as in: solpi run "fix the failing test"')

    def execute(self) -> NoReturn:
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.default_int_handler)
        images = [_image(path) for path in self.images]
        with ExitStack() as stack:
            agent, session = self._start(stack)
            if self.context:
                agent.background = export(self.context, agent.pipeline.guarded)
            with (
                changes.recorded(self._project, agent.pipeline) if is_detached() else nullcontext()
            ):
                announce(session.id)
                outcome = self._converse(agent, images)
        report = self._report(outcome, agent.activity(), session)
        sys.exit(0 if outcome.status == "done" and report.get("ok", True) else 1)

    def _start(self, stack: ExitStack) -> tuple[Agent, StoredSession]:
        session = StoredSession.open(self.resume) if self.resume else StoredSession.create()
        stack.enter_context(closing(session))
        stack.callback(_discard_if_unused, session)
        definition, started = self._choices(session)
        self._project = Path(started.root)
        agent = start_agent(
            definition,
            self.stand_in or self._client(definition),
            self._project,
            session,
            yes=self.yes,
            ask=self._display.ask if has_terminal() else None,
            listener=self._display.record,
            progress=self._display.waiting,
        )
        agent.pipeline.log(started.replace(pid=os.getpid()))
        self._display.line(f"session {session.id}, pipeline {name_of(definition.path)}")
        return stack.enter_context(agent), session

    def _choices(self, session: StoredSession) -> tuple[Definition, Started]:
        earlier = [record for record in session.records if isinstance(record, Started)]
        last = earlier[-1] if earlier else Started(str(self.root or project_root(Path.cwd())))
        started = inherited(last, model=self.model, base_url=self.base_url, effort=self.effort)
        definition = choose_pipeline(
            Path(started.root), self.pipeline, self.trust, started.pipeline
        )
        if self.pipeline:
            named = self.pipeline if self.pipeline in presets() else str(definition.path)
            started = started.replace(pipeline=named)
        limits = {"requests": self.max_requests, "cost": self.max_cost, "seconds": self.max_time}
        return applied(definition, started, **limits), started

    def _client(self, definition: Definition) -> Model:
        settings = definition.settings
        if not settings.model:
            raise InputError(
                "choose a model: --model anthropic:claude-sonnet-5-6, or `model:` in solpi.yaml"
            )
        from solpi.providers.client import Client

        display = self._display
        return Client(
            settings.model, settings.base_url, settings.effort, display.text, display.retry
        )

    def _converse(self, agent: Agent, images: list[Image]) -> Outcome:
        message = self.task or (None if self.resume else self._display.prompt("task > "))
        while True:
            with self._display.live():
                outcome = agent.run(message, images)
            if outcome.reason:
                say(f"solpi: {outcome.reason}", err=True)
            message, images = self._follow_up(), []
            if not message:
                return outcome

    def _follow_up(self) -> str:
        try:
            return (
                self._display.prompt("\nfollow-up (Enter to finish) > ") if self._converses else ""
            )
        except KeyboardInterrupt:
            return ""

    def _report(
        self, outcome: Outcome, activity: dict[str, list[str]], session: StoredSession
    ) -> dict[str, Any]:
        verdict = self.verdict(session.path)
        if self.as_json:
            details = {"session": session.id, "path": session.path, "stages": activity}
            emit_json(msgspec.to_builtins(outcome) | details | verdict)
        else:
            self._display.summary(outcome, activity, session.id)
            if "message" in verdict:
                say(verdict["message"])
        return verdict


def _discard_if_unused(session: StoredSession) -> None:
    """A run that failed to start must not pass for the last session."""
    if not any(isinstance(record, Added) for record in session.records):
        shutil.rmtree(session.path)


def _image(path: Path) -> Image:
    data = disk.read_file(path)
    decode(data, str(path))
    return identify(data)
