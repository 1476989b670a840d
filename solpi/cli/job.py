"""One run of the agent from the command line, from its options to its exit code."""

import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from solpi.cli.choose import consent_from_user
from solpi.cli.detach import announce, is_detached
from solpi.cli.display import Display
from solpi.cli.output import emit_json, has_terminal, say
from solpi.config.locate import name_of
from solpi.core.errors import InputError
from solpi.core.transcript import Image
from solpi.hosts.handoff import changes
from solpi.hosts.handoff.export import export
from solpi.hosts.loop.agent import Agent, Outcome
from solpi.hosts.loop.opening import RunOptions, opened, read_image


class Job:
    def __init__(
        self,
        task: str | None,
        *,
        as_json: bool = False,
        images: Sequence[Path] = (),
        context: Path | None = None,
        trust: bool = False,
        once: bool = False,
        **options: Any,
    ) -> None:
        """`options` are those of `solpi.run`. Bad ones are refused here, before anything runs."""
        self._task, self._as_json, self._options = task, as_json, RunOptions(**options)
        self._images, self._context, self._trust = images, context, trust
        self._display = Display(stderr=as_json)
        self._converses = has_terminal() and not (once or as_json)
        if not (task or self._options.resume or self._converses):
            raise InputError('give a task, as in: solpi run "fix the failing test"')

    def execute(self, judge: Callable[[Path], dict[str, Any]] = lambda session: {}) -> NoReturn:
        """`judge` gets the session's folder at the end. A false `ok` from it fails the job."""
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.default_int_handler)
        images, display = [read_image(path) for path in self._images], self._display
        ask = display.ask if has_terminal() else None
        with opened(self._options, consent_from_user(self._trust), ask, display) as run:
            display.line(f"session {run.session.id}, pipeline {name_of(run.definition.path)}")
            pipeline = run.agent.pipeline
            if self._context:
                run.agent.background = export(self._context, pipeline.guarded)
            with changes.recorded(run.root, pipeline) if is_detached() else nullcontext():
                announce(run.session.id)
                outcome = self._converse(run.agent, images)
        self._report(outcome, verdict := judge(run.session.path))
        sys.exit(0 if outcome.status == "done" and verdict.get("ok", True) else 1)

    def _converse(self, agent: Agent, images: list[Image]) -> Outcome:
        message = self._task or (None if self._options.resume else self._display.prompt("task > "))
        while True:
            with self._display.live():
                outcome = agent.run(message, images)
            if outcome.reason:
                say(f"solpi: {outcome.reason}", err=True)
            message, images = self._follow_up(), []
            if not message:
                return outcome

    def _follow_up(self) -> str:
        if self._converses:
            with suppress(KeyboardInterrupt):
                return self._display.prompt("\nfollow-up (Enter to finish) > ")
        return ""

    def _report(self, outcome: Outcome, verdict: dict[str, Any]) -> None:
        if self._as_json:
            emit_json(msgspec.to_builtins(outcome, enc_hook=str) | verdict)
            return
        self._display.summary(outcome)
        if "message" in verdict:
            say(verdict["message"])
