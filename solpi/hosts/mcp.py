"""The pipeline's tools for any MCP client, with file access inside the project only."""

import base64
from functools import partial
from pathlib import Path
from typing import Any

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from solpi.config.definition import Definition
from solpi.core.errors import Refused
from solpi.core.transcript import Call, Part, ToolSpec
from solpi.hosts.plugins.formats import FORMATS
from solpi.hosts.toolbox import Toolbox
from solpi.session import recall
from solpi.stage import Services
from solpi.system.files import Files


def serve(definition: Definition, root: Path, agent: str | None = None) -> None:
    """The `agent` is one that `solpi connect` set up, in all of its projects."""

    def refuse(action: str) -> bool:
        scenes = "runs only the scenes of an approved solpi.yaml"
        raise Refused(f"not allowed to {action}; this server stays inside {root}, and {scenes}")

    files = Files(root, definition.permissions(ask=refuse), definition.files)
    toolbox = Toolbox(definition, "mcp", Services(files=files))
    setup, has_plugin = toolbox.pipeline.setup, agent in FORMATS
    # A plugin has the prompt and recall, and with no other tool there is nothing to recall.
    without_recall = has_plugin or (agent and len(setup.tools) == 1)
    tools = [tool for tool in setup.tools if not (without_recall and tool.name == recall.TOOL_NAME)]

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        listed = [_listed(tool, toolbox.pipeline.tools[tool.name].read_only) for tool in tools]
        return types.ListToolsResult(tools=listed)

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        call = Call("", params.name, params.arguments or {})
        parts = await anyio.to_thread.run_sync(partial(toolbox.run, call, apply_stages=True))
        content = [block for part in parts for block in _blocks(part)]
        return types.CallToolResult(content=content, is_error=any(part.failed for part in parts))

    server = Server(
        "solpi",
        instructions=None if has_plugin else setup.system or None,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )

    async def main() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(main)


def _listed(tool: ToolSpec, read_only: bool) -> types.Tool:
    hints = types.ToolAnnotations(read_only_hint=read_only)
    return types.Tool(
        name=tool.name, description=tool.description, input_schema=tool.schema, annotations=hints
    )


def _blocks(part: Part) -> list[types.ContentBlock]:
    blocks: list[types.ContentBlock] = [types.TextContent(text=part.shown)] if part.shown else []
    if part.image:
        data = base64.b64encode(part.image.data).decode()
        blocks.append(types.ImageContent(data=data, mime_type=part.image.media_type))
    return blocks
