"""Put an agent together from a pipeline definition, a project and a model."""

from collections.abc import Callable
from pathlib import Path

from solpi.agent.loop import Agent, Model
from solpi.agent.prompt import system_prompt
from solpi.agent.tools import agent_tools
from solpi.config.definition import Definition
from solpi.files import Files
from solpi.keys import mask_keys
from solpi.permissions import Ask, Permissions
from solpi.session.records import Record
from solpi.session.store import Session
from solpi.shell import Shell
from solpi.stage import Services


def start_agent(
    definition: Definition,
    model: Model,
    root: Path,
    session: Session | None = None,
    *,
    yes: bool = False,
    ask: Ask | None = None,
    listener: Callable[[Record], None] = lambda record: None,
) -> Agent:
    """An agent in `root`. Without `yes` or `ask`, it is refused all that needs permission."""
    permissions = Permissions(yes, definition.commands, ask)
    files, shell = Files(root, permissions), Shell(root, permissions)
    pipeline = definition.start(
        session,
        system=mask_keys(system_prompt(files)),
        tools=agent_tools(files, shell),
        services=Services(shell, files),
        listener=listener,
    )
    return Agent(pipeline, model, shell)
