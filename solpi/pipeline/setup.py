"""What the stages add to the prompt and the tools, once for a session."""

from collections.abc import Callable, Sequence

from solpi.core.tool import Tool
from solpi.pipeline.bound_stage import BoundStage
from solpi.session.records import Setup
from solpi.stage import Context

Contexts = Callable[[str], Context]


def staged_tools(
    tools: Sequence[Tool], steps: Sequence[BoundStage], context: Contexts
) -> dict[str, Tool]:
    named = {tool.name: tool for tool in tools}
    for step in steps:
        with step.isolated("tools", ctx := context(step.id)):
            staged = {tool.name: tool for tool in step.stage.tools(list(named.values()), ctx)}
            step.tools, named = staged.keys() - named.keys(), staged
    return named


def staged_setup(
    hosts: Setup, tools: dict[str, Tool], steps: Sequence[BoundStage], context: Contexts
) -> Setup:
    texts = [hosts.system]
    for step in steps:
        with step.isolated("prompt", ctx := context(step.id)):
            texts.append((step.stage.prompt(ctx) or "").strip())
            step.prompted = bool(texts[-1])
    setup = Setup("\n\n".join(filter(None, texts)), tuple(tool.spec for tool in tools.values()))
    return setup.replace(own_bytes=setup.size - hosts.size)
