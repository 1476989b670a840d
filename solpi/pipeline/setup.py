"""Let the stages add to the tools and the system prompt, once for a session."""

from collections.abc import Iterable, Sequence

from solpi.core.tool import Tool
from solpi.pipeline.bound_stage import BoundStage
from solpi.session.records import Setup


def staged_tools(tools: Sequence[Tool], stages: Sequence[BoundStage]) -> dict[str, Tool]:
    named = {tool.name: tool for tool in tools}
    for bound in stages:
        with bound.isolated("tools"):
            staged = {t.name: t for t in bound.stage.tools(list(named.values()), bound.ctx)}
            bound.tools, named = staged.keys() - named.keys(), staged
    return named


def staged_setup(hosts_own: Setup, tools: Iterable[Tool], stages: Sequence[BoundStage]) -> Setup:
    texts = [hosts_own.system]
    for bound in stages:
        with bound.isolated("prompt"):
            texts.append((bound.stage.prompt(bound.ctx) or "").strip())
            bound.prompted = bool(texts[-1])
    setup = Setup("\n\n".join(filter(None, texts)), tuple(tool.spec for tool in tools))
    return setup.replace(own_bytes=setup.size - hosts_own.size)
