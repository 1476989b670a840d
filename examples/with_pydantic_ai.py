"""A pipeline under a pydantic-ai agent: python with_pydantic_ai.py "TASK"."""

import sys
from pathlib import Path

from pydantic_ai import Agent, BinaryContent, Tool
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

import solpi


def read(path: str) -> str:
    """Read a file."""
    return Path(Path(path).name).read_text()


def adapted(tool: solpi.Tool) -> Tool:
    def run(**arguments):
        parts = list(tool.invoke(arguments))
        images = [
            BinaryContent(p.image.data, media_type=p.image.media_type) for p in parts if p.image
        ]
        return ["\n".join(part.shown for part in parts), *images]

    return Tool.from_schema(run, tool.name, tool.description, tool.schema)


with solpi.Saver("anthropic", pipeline="scene") as saver:
    model = AnthropicModel("claude-sonnet-5-6", provider=AnthropicProvider(base_url=saver.serve()))
    tools = [read, *map(adapted, saver.tools)]
    agent = Agent(model, tools=tools, model_settings={"anthropic_cache": True})
    print(agent.run_sync(sys.argv[1]).output)
