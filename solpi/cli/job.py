"""One run of the agent from the command line, from its options to its exit code."""

import dataclasses
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from solpi import disk
from solpi.agent.loop import Agent, Model, Outcome
from solpi.agent.start import start_agent
from solpi.cli.choose import choose_pipeline
from solpi.cli.detach import announce
from solpi.cli.display import Display
from solpi.cli.output import emit_json, has_terminal, say
from solpi.config.definition import Definition
from solpi.config.locate import presets, project_root
from solpi.errors import InputError
from solpi.files import Files
from solpi.hosts.handoff import changes
from solpi.hosts.handoff.export import export
from solpi.images import decode, identify
from solpi.schema import check_endpoint, check_model
from solpi.session.records import Changed, Started
from solpi.session.store import StoredSession
from solpi.transcript import Image, valid_text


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
            files = Files(self._project)
            before = changes.snapshot(files)
            if self.context:
                agent.background = export(self.context, agent.pipeline.guarded)
            announce(session.id)
            outcome = self._converse(agent, images)
            paths = changes.changed(before, changes.snapshot(files))
            agent.pipeline.log(Changed(tuple(map(valid_text, paths))))
        report = self._report(outcome, agent.activity(), session)
        sys.exit(0 if outcome.status == "done" and report.get("ok", True) else 1)

    def _start(self, stack: ExitStack) -> tuple[Agent, StoredSession]:
        session = (
            stack.enter_context(closing(StoredSession.open(self.resume))) if self.resume else None
        )
        started = self._inherit(session)
        self._project = root = Path(started.root)
        definition = self._override(
            choose_pipeline(root, self.pipeline, self.trust, started.pipeline), started
        )
        model = self.stand_in or self._client(definition)
        session = session or stack.enter_context(closing(StoredSession.create()))
        if self.pipeline:
            named = self.pipeline if self.pipeline in presets() else str(definition.path)
            started = started.replace(pipeline=named)
        ask = self._display.ask if has_terminal() else None
        agent = start_agent(
            definition, model, root, session, yes=self.yes, ask=ask, listener=self._display.record
        )
        agent.pipeline.log(started.replace(pid=os.getpid()))
        self._display.line(f"session {session.id}")
        return stack.enter_context(agent), session

    def _inherit(self, session: StoredSession | None) -> Started:
        """The choices that the session was last run with, under those given now."""
        earlier = [r for r in session.records if isinstance(r, Started)] if session else []
        last = earlier[-1] if earlier else Started(str(self.root or project_root(Path.cwd())))
        if not Path(last.root).is_dir():
            raise InputError(f"the session's project, {last.root}, no longer exists")
        if _switches_provider(last.model, self.model):
            last = last.replace(base_url=None)
        return last.replace(**_given(model=self.model, base_url=self.base_url, effort=self.effort))

    def _override(self, definition: Definition, started: Started) -> Definition:
        settings = definition.settings
        limits = _given(requests=self.max_requests, cost=self.max_cost, seconds=self.max_time)
        changed = _given(model=started.model, base_url=started.base_url, effort=started.effort)
        changed["limits"] = msgspec.structs.replace(settings.limits, **limits)
        if _switches_provider(settings.model, started.model):
            changed["base_url"] = started.base_url
        if self.stand_in:
            changed["model"] = None
        return dataclasses.replace(
            definition, settings=msgspec.structs.replace(settings, **changed)
        )

    def _client(self, definition: Definition) -> Model:
        settings = definition.settings
        if not settings.model:
            raise InputError(
                "choose a model: --model anthropic:claude-sonnet-5-6, or `model:` in solpi.yaml"
            )
        from solpi.agent.client import Client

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
            try:
                message, images = (
                    (self._converses and self._display.prompt("\nfollow-up (Enter to finish) > "))
                    or "",
                    [],
                )
            except KeyboardInterrupt:
                return outcome
            if not message:
                return outcome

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


def _switches_provider(old: str | None, new: str | None) -> bool:
    """If so, the old server is dropped: one provider's key must not go to another's."""
    return bool(old and new and old.partition(":")[0] != new.partition(":")[0])


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _image(path: Path) -> Image:
    data = disk.read_file(path)
    decode(data, str(path))
    return identify(data)
