"""Every agent names its tools differently. Here each call gets a role, and each result a status."""

import base64
import json
import re
import shlex
from functools import lru_cache
from typing import Any

from solpi.core.errors import InputError
from solpi.core.transcript import Call, Image, Notice, Part, Result, Role, User, valid_text

_NAMES: dict[Role, str] = {
    "shell": "bash shell shell_command local_shell exec_command exec write_stdin powershell",
    "read": "read read_file view_image",
    "search": "grep glob find ls",
    "edit": "edit multiedit notebookedit apply_patch",
    "write": "write write_file",
    "plan": "todowrite update_plan taskcreate taskupdate",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
_ASKS_USER = ("askuserquestion", "request_user_input", "exitplanmode")
_REFUSAL = re.compile(
    r"The user doesn't want to|\[Request interrupted by user|Permission to use .{0,500} denied"
    r"|aborted by user|.{0,200}rejected by (the )?user",
    re.DOTALL,
)
_EXIT_CODE = re.compile(
    r'(?m)(?:^Exit code:? |^(?:Process|Command) exited with code |"exit_code":)(\d+)'
)
_EDIT_FAILED = re.compile(
    r'(?i)apply_patch .*failed|error\b|failed\b|exit code: [1-9]|.*"exit_code":[1-9]'
)
_USER_CUTS_IN = "<system-reminder>\nThe user sent a"
_PATCHED = re.compile(r"(?m)^\*\*\* (?:Update|Add|Delete) File: (.+)")


def call_of(id: str, name: str, args: Any) -> Call:
    if not isinstance(id, str):
        raise TypeError("a call's id must be text")
    if isinstance(args, str):
        args = _parsed(args)
    args = args if isinstance(args, dict) else {"input": args}
    role = _ROLES.get(name.lower(), "other")
    command = args.get("command") or args.get("cmd")
    if isinstance(command, list):
        command = shlex.join(map(str, command))
    path = args.get("file_path") or args.get("path") or args.get("notebook_path")
    paths = [path] if isinstance(path, str) else _PATCHED.findall(str(args.get("input", "")))
    return Call(id, name, args, role, command if isinstance(command, str) else None, tuple(paths))


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def result_of(call: Call, content: Any, failed: bool = False) -> Result:
    """A result as a host reports it, with the exit code somewhere in its text."""
    pieces = pieces_of(content)
    text = "\n".join(piece for piece in pieces if isinstance(piece, str))
    code = None
    if call.role == "shell":
        found = _EXIT_CODE.search(text, 0, 2000) or _EXIT_CODE.search(text, max(0, len(text) - 200))
        code = int(found[1]) if found else None
    refused = len(text) < 20_000 and _REFUSAL.match(text)
    first = Part(
        text,
        role=call.role,
        tool=call.name,
        command=call.command,
        paths=call.paths,
        exit_code=code,
        # OpenAI's formats have no flag for a failure.
        failed=failed
        or bool(code or (call.role in ("edit", "write") and _EDIT_FAILED.match(text))),
        pinned=has_unread(content),
        from_user=bool(call.name.lower() in _ASKS_USER or refused or _USER_CUTS_IN in text),
    )
    return Result(call.id, (first, *(Part(image=p) for p in pieces if isinstance(p, Image))))


def has_unread(content: Any) -> bool:
    """Whether it holds blocks, such as documents, that solpi could not store or give back."""
    blocks = content if isinstance(content, list) else [content]
    return any(isinstance(b, dict) and "text" not in b and not inline_image(b) for b in blocks)


@lru_cache(128)
def image_of(encoded: str) -> Image:
    """From base64 or a data URL. One that cannot be read is taken for a screenshot."""
    from solpi.system.images import identify

    try:
        return identify(base64.b64decode(encoded.rpartition(",")[2]))
    except (InputError, ValueError):
        return Image(encoded.encode(errors="replace"), "application/octet-stream", 1024, 768)


def pieces_of(content: Any) -> list[str | Image]:
    """The texts and images of a content field, in any of the formats."""
    pieces: list[str | Image] = []
    for block in content if isinstance(content, list) else [content or ""]:
        if not isinstance(block, dict):
            pieces.append(valid_text(str(block)))
        elif isinstance(block.get("text"), str):
            pieces.append(valid_text(block["text"]))
        else:
            pieces += map(image_of, filter(None, [inline_image(block)]))
    return pieces


def inline_image(block: dict[str, Any]) -> str | None:
    """The base64 of an image block that holds its picture, and does not just name it."""
    source = block.get("source") or block.get("image_url") or block
    if "image" not in str(block.get("type")):
        return None
    if isinstance(source, dict):
        if isinstance(source.get("data"), str):
            return str(source["data"])
        source = source.get("url")
    return source if isinstance(source, str) and source.startswith("data:") else None


_REPORT = re.compile(
    r"<(subagent_notification|task-notification|bash-stdout|local-command-stdout)>"
)


def message_of(content: Any) -> User | Notice:
    """Hosts also deliver reports in the user's role. Those are not the user's words."""
    pieces = pieces_of(content)
    text = "\n".join(piece for piece in pieces if isinstance(piece, str))
    images = tuple(piece for piece in pieces if isinstance(piece, Image))
    reports = pieces and all(isinstance(p, str) and _REPORT.match(p) for p in pieces)
    return Notice(text) if reports else User(text, images)
