"""The tool that gives a model an original back, and how to tell that it asked for one."""

import dataclasses
from typing import Annotated

from solpi.core.content import to_text
from solpi.core.options import doc
from solpi.core.shell_syntax import simple_commands
from solpi.core.tool import Tool
from solpi.core.transcript import Part
from solpi.session.blobs import Blobs
from solpi.session.excerpts import PAGE_BYTES, as_image, paginate, select

TOOL_NAME = "obs_recall"
COMMAND = "solpi recall"


def is_recall(tool: str, command: str | None) -> bool:
    """Whether a call gets an original back, with the tool or with the command."""
    if tool.endswith(TOOL_NAME):
        return True
    commands = simple_commands(command) if command and COMMAND in command else ()
    return any(" ".join(each.words[:2]) == COMMAND for each in commands)


def recall_tool(blobs: Blobs, limit: int) -> Tool:
    def obs_recall(
        handle: str,
        query: Annotated[str, doc("Only lines that contain this text.")] | None = None,
        lines: Annotated[str, doc("Only this range, such as 40:80.")] | None = None,
        page: Annotated[int, doc("Which page of a long answer.", ge=1)] = 1,
    ) -> Part:
        """Get back the exact text or image behind an obs_ handle."""
        data = blobs.get(handle)
        if image := as_image(data):
            return Part(image=image)
        shown = paginate(select(data, query, lines), page, min(PAGE_BYTES, limit))
        heading = f"[page {shown.number} of {shown.count}]" if shown.count > 1 else ""
        return Part(to_text(shown.data), heading=heading)

    return dataclasses.replace(Tool.of(obs_recall), read_only=True)
