"""One run of the agent from the command line, from its options to its exit code."""

import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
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
from solpi.system.permissions import Ask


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
        self._options = RunOptions(**options, handed_off=is_detached())
        self._task, self._as_json = task, as_json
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
        with ExitStack() as stack:
            ask = stack.enter_context(self._listening()) if has_terminal() else None
            run = stack.enter_context(
                opened(self._options, consent_from_user(self._trust), ask, display)
            )
            display.line(f"session {run.session.id}, pipeline {name_of(run.definition.path)}")
            pipeline = run.agent.pipeline
            if ask:
                self._dialogue.root = run.root
                self._dialogue.keyboard.mask = lambda text: pipeline.guards.text(text, "user")
            if self._context:
                run.agent.background = export(self._context, pipeline.guards)
            if is_detached():
                stack.enter_context(changes.recorded(run.root, pipeline))
            announce(run.session.id)
            if not (outcome := self._converse(run.agent, images)):
                sys.exit(0)
        self._report(outcome, verdict := judge(run.session.path))
        sys.exit(0 if outcome.status == "done" and verdict.get("ok", True) else 1)

    @contextmanager
    def _listening(self) -> Iterator[Ask]:
        from solpi.cli.dialogue import Dialogue

        self._dialogue = Dialogue(self._display)
        try:
            yield self._dialogue.ask
        finally:
            self._dialogue.keyboard.discard()

    def _converse(self, agent: Agent, images: list[Image]) -> Outcome | None:
        """None if the user left without asking for anything."""
        outcome: Outcome | None = None
        message: str | None = self._task or ""  # an empty one goes on where the session stopped
        if self._options.resume and self._converses:
            self._display.recent(agent.pipeline.session.records)
        if self._converses and not message:
            label = "message, or /continue" if self._options.resume else "task, or /help"
            message = self._dialogue.next_message(f"{label} > ", None)
        while message is not None:
            with self._display.live():
                outcome = agent.run(message, images)
            if outcome.reason:
                say(f"solpi: {outcome.reason}", err=True)
            if not self._converses:
                break
            message, images = self._dialogue.next_message("follow-up > ", outcome), []
        return outcome

    def _report(self, outcome: Outcome, verdict: dict[str, Any]) -> None:
        if self._as_json:
            emit_json(msgspec.to_builtins(outcome, enc_hook=str) | verdict)
            return
        self._display.summary(outcome)
        if "message" in verdict:
            say(verdict["message"])
