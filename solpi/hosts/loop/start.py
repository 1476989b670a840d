"""Put an agent together from a pipeline definition, a project and a model."""

import dataclasses
import difflib
from collections.abc import Callable
from functools import partial
from pathlib import Path

from solpi.config.definition import Definition
from solpi.core.content import to_text
from solpi.core.transcript import Part, Reply
from solpi.hosts.loop.agent import Agent, Model
from solpi.hosts.loop.prompt import system_prompt
from solpi.hosts.loop.tools import agent_tools
from solpi.hosts.problems import log_problems
from solpi.pipeline.pipeline import Pipeline
from solpi.providers.questions import answer
from solpi.session.records import Record
from solpi.session.store import Session
from solpi.stage import Question, Services
from solpi.system.files import Files
from solpi.system.permissions import Ask, Permissions
from solpi.system.rules import Rules
from solpi.system.shell import Shell

_LARGEST_DIFF_BYTES = 400_000


class Observer:
    """Told what happens during a run. This one only logs problems."""

    def record(self, record: Record) -> None:
        log_problems(record)

    def text(self, delta: str) -> None:
        """The next piece of the model's reply."""

    def retry(self, reason: str) -> None: ...

    def waiting(self, activity: str) -> None: ...

    def output(self, chunk: bytes) -> None:
        """The next piece of what a command prints."""

    def changed(self, diff: Callable[[], str]) -> None:
        """A tool changed a file."""


def start_agent(
    definition: Definition,
    model: Model,
    root: Path,
    session: Session | None = None,
    *,
    yes: bool = False,
    ask: Ask | None = None,
    handed_off: bool = False,
    observer: Observer = Observer(),
) -> Agent:
    """An agent in `root`. Without `yes` or `ask`, it is refused all that needs permission."""
    permissions = definition.permissions(yes=yes, ask=ask)
    if handed_off:  # It may edit whatever an approved command runs, and nobody is watching.
        permissions = Permissions(allow_all=yes, rules=Rules(deny=permissions.rules.deny))
    files, shell = Files(root, permissions, definition.files), Shell(root, permissions)
    settings = definition.settings

    def helper(question: Question) -> Reply:
        own = dataclasses.replace(question, model=settings.model, base_url=settings.base_url)
        return answer(question if question.model else own)

    pipeline = definition.start(
        session,
        system=system_prompt(files),
        tools=agent_tools(files, shell),
        services=Services(shell, files, helper, progress=observer.waiting),
        listener=observer.record,
    )
    shell.on_output = observer.output
    files.on_change = lambda *change: observer.changed(partial(_diff, pipeline, *change))
    return Agent(pipeline, model, shell)


def _diff(pipeline: Pipeline, name: str, old: bytes, new: bytes) -> str:
    """Guarded like a read of the file, since a terminal's output may be kept. Empty if binary."""
    if b"\0" in old[:8192] + new[:8192] or len(old) + len(new) > _LARGEST_DIFF_BYTES:
        return ""
    parts = (Part(to_text(data), role="read", tool="read", paths=(name,)) for data in (old, new))
    before, after = (pipeline.guards.result(part)[0].text.splitlines() for part in parts)
    return "\n".join(list(difflib.unified_diff(before, after, lineterm="", n=2))[2:])
