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
from solpi.core.transcript import Call, Part
from solpi.hosts.toolbox import Toolbox
from solpi.stage import Services
from solpi.system.files import Files


def serve(definition: Definition, root: Path) -> None:
    def refuse(action: str) -> bool:
        scenes = "runs only the scenes of an approved solpi.yaml"
        raise Refused(f"not allowed to {action}; this server stays inside {root}, and {scenes}")

    files = Files(root, definition.permissions(ask=refuse), definition.files)
    toolbox = Toolbox(definition, "mcp", Services(files=files))

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        listed = [
            types.Tool(name=t.name, description=t.description, input_schema=t.schema)
            for t in toolbox.pipeline.setup.tools
        ]
        return types.ListToolsResult(tools=listed)

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        call = Call("", params.name, params.arguments or {})
        parts = await anyio.to_thread.run_sync(partial(toolbox.run, call, apply_stages=True))
        content = [block for part in parts for block in _blocks(part)]
        return types.CallToolResult(content=content, is_error=any(part.failed for part in parts))

    server = Server(
        "solpi",
        instructions=toolbox.pipeline.setup.system or None,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )

    async def main() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(main)


def _blocks(part: Part) -> list[types.ContentBlock]:
    blocks: list[types.ContentBlock] = [types.TextContent(text=part.shown)] if part.shown else []
    if part.image:
        data = base64.b64encode(part.image.data).decode()
        blocks.append(types.ImageContent(data=data, mime_type=part.image.media_type))
    return blocks
