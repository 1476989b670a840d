"""The agent's own tools."""

import re
from typing import Annotated

from solpi.core.content import to_text
from solpi.core.errors import InputError
from solpi.core.options import doc
from solpi.core.tool import Tool
from solpi.core.transcript import Part
from solpi.hosts.loop.edits import Replacement, apply, rewritten
from solpi.session.excerpts import as_image, select
from solpi.system.files import Files
from solpi.system.shell import DEFAULT_TIMEOUT, Shell

_STAND_IN = re.compile(r"\[solpi: [^\n]*?(?:obs_[0-9a-f]{16}|withheld)")


def agent_tools(files: Files, shell: Shell) -> list[Tool]:
    def read(
        path: str,
        offset: Annotated[int, doc("The first line, from 1.", ge=0)] = 1,
        limit: Annotated[int, doc("How many lines.", ge=1)] | None = None,
    ) -> Part:
        """Read a text file, or look at an image."""
        return _show(files.read(path), path, max(offset, 1), limit)

    def write(path: str, content: str) -> str:
        """Create a file, or replace all of one. Missing folders are made."""
        _refuse_stand_ins(content, "")
        data = files.update(path, lambda old: rewritten(old, content), create=True)
        return f"Wrote {len(data):,} bytes to {path}."

    def edit(
        path: str, edits: Annotated[list[Replacement], doc("Applied in order.", min_length=1)]
    ) -> str:
        """Replace text in a file. Each `old` must occur exactly once; all are made, or none."""
        for change in edits:
            _refuse_stand_ins(change.new, change.old)
        files.update(path, lambda data: apply(data, edits))
        return f"Edited {path}."

    def bash(
        command: str, timeout: Annotated[float, doc("Seconds.", gt=0)] = DEFAULT_TIMEOUT
    ) -> Part:
        """Run a command in a new shell in the project's folder, with no input.

        End a server's command with & to leave it running.
        """
        return shell.run(command, timeout)

    return [
        Tool.of(read, "read"),
        Tool.of(write, "write"),
        Tool.of(edit, "edit"),
        Tool.of(bash, "shell"),
    ]


def _show(data: bytes, path: str, offset: int, limit: int | None) -> Part:
    if image := as_image(data):
        return Part(f"{path}, {image.width}x{image.height}", image)
    if b"\0" in data[:8192]:
        from solpi.system.images import FORMATS

        kinds = ", ".join(FORMATS)
        raise InputError(f"{path} is neither UTF-8 text nor an image that can be shown ({kinds})")
    if not data:
        return Part(heading="[empty file]")
    if offset == 1 and limit is None:
        return Part(to_text(data))
    count = data.count(b"\n") + (not data.endswith(b"\n"))
    last = min(count, offset + (limit or count) - 1)
    lines = f"{offset}:{max(offset, last)}"
    return Part(to_text(select(data, lines=lines)), heading=f"[lines {lines} of {count}]")


def _refuse_stand_ins(new: str, old: str) -> None:
    """Saved to a file, one of solpi's pointers would destroy the text that it stands for."""
    if set(_STAND_IN.findall(new)) - set(_STAND_IN.findall(old)):
        raise InputError(
            "the text holds a [solpi: …] note that stands in for content you have not seen. "
            "Nothing was written. Read or recall that content, or edit around it."
        )
