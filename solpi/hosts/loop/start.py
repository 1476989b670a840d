"""Put an agent together from a pipeline definition, a project and a model."""

import dataclasses
from pathlib import Path

from solpi.config.definition import Definition
from solpi.core.transcript import Reply
from solpi.hosts.loop.agent import Agent, Model
from solpi.hosts.loop.prompt import system_prompt
from solpi.hosts.loop.tools import agent_tools
from solpi.hosts.problems import log_problems
from solpi.providers.questions import answer
from solpi.session.records import Record
from solpi.session.store import Session
from solpi.stage import Question, Services
from solpi.system.files import Files
from solpi.system.keys import mask_keys
from solpi.system.permissions import Ask, Permissions
from solpi.system.shell import Shell


class Observer:
    """Told what happens during a run. This one only logs problems."""

    def record(self, record: Record) -> None:
        log_problems(record)

    def text(self, delta: str) -> None:
        """The next piece of the model's reply."""

    def retry(self, reason: str) -> None: ...

    def waiting(self, activity: str) -> None: ...


def start_agent(
    definition: Definition,
    model: Model,
    root: Path,
    session: Session | None = None,
    *,
    yes: bool = False,
    ask: Ask | None = None,
    observer: Observer = Observer(),
) -> Agent:
    """An agent in `root`. Without `yes` or `ask`, it is refused all that needs permission."""
    permissions = Permissions(yes, definition.commands, ask)
    files, shell = Files(root, permissions, definition.files), Shell(root, permissions)
    settings = definition.settings

    def helper(question: Question) -> Reply:
        own = dataclasses.replace(question, model=settings.model, base_url=settings.base_url)
        return answer(question if question.model else own)

    pipeline = definition.start(
        session,
        system=mask_keys(system_prompt(files)),
        tools=agent_tools(files, shell),
        services=Services(shell, files, helper, progress=observer.waiting),
        listener=observer.record,
    )
    return Agent(pipeline, model, shell)
