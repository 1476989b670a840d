"""Give another agent's calls their roles, and its results their status.

Each agent names its tools and words its results in its own way. This is the only place where that
wording is read; from here on it travels as fields of `Call` and `Part`.
"""

import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, get_args

from solpi.core.transcript import EDITING, Call, Content, Image, Notice, Reply, Result, Role, User

_LONGEST_REFUSAL = 20_000
_FILE_SHAPES: dict[Role, str] = {
    "edit": r"\bold|\bedits\b|\bdiff\b|\bpatch\b",
    "write": r"\b(content|contents|file_text)\b",
    "search": r"\b(pattern|regex)\b",
}
"""What else a tool that takes a path takes."""


@dataclass(frozen=True)
class Vocabulary:
    """An agent's tool names, in lower case, and regular expressions for its wording."""

    shell: tuple[str, ...] = ()
    read: tuple[str, ...] = ()
    search: tuple[str, ...] = ()
    edit: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    plan: tuple[str, ...] = ()
    other: tuple[str, ...] = ()
    asks_user: tuple[str, ...] = ()
    """Tools whose result is the user's answer."""
    sub_agents: tuple[str, ...] = ()
    """Tools whose result is a sub-agent's report."""
    polls: tuple[str, ...] = ()
    """Tools that wait for a running command's output, after typing any of the `typing_keys`."""

    typing_keys: tuple[str, ...] = ()
    command_keys: tuple[str, ...] = ()
    path_keys: tuple[str, ...] = ()
    patched_file: tuple[str, ...] = ()
    """In a patch. Its group is the path."""
    exit_code: tuple[str, ...] = ()
    """The text before the number."""
    preamble: tuple[str, ...] = ()
    bookkeeping: tuple[str, ...] = ()
    """In a preamble: a line that tells the model nothing."""
    still_running: tuple[str, ...] = ()
    """In a preamble."""
    failed_edit: tuple[str, ...] = ()
    refusal: tuple[str, ...] = ()
    interjection: tuple[str, ...] = ()
    """Shows that a message from the user was put inside a result."""
    report: tuple[str, ...] = ()
    """Starts a text that has the user's role, but comes from a program."""

    def __or__(self, other: "Vocabulary") -> "Vocabulary":
        names = [field.name for field in fields(self)]
        return Vocabulary(*(getattr(self, name) + getattr(other, name) for name in names))

    def with_roles(self, roles: Mapping[str, Role]) -> "Vocabulary":
        """With a user's own roles for some tools, in place of any that they had."""
        own = {tool.lower(): role for tool, role in roles.items()}
        names = self._roles | own
        by_role = {role: tuple(t for t in names if names[t] == role) for role in get_args(Role)}
        return replace(self, **by_role)

    def role_of(self, tool: str, arguments: Collection[str]) -> Role | None:
        """By its name, or else by the names of its arguments, where those leave no doubt."""
        name, keys = tool.lower(), " ".join(arguments).lower()
        if name in self._roles or name in self.asks_user or name in self.sub_agents:
            return self._roles.get(name, "other")
        if not any(key in arguments for key in self.path_keys):
            return "shell" if any(key in arguments for key in self.command_keys) else None
        shapes = (role for role, shape in _FILE_SHAPES.items() if re.search(shape, keys))
        return next(shapes, "read" if re.search("read|view|open", name) else None)

    def call(self, call: Call) -> Call:
        role = self.role_of(call.name, call.args)
        command = _first(call.args, self.command_keys) or call.command
        if isinstance(command, list):
            command = shlex.join(map(str, command))
        if role == "shell" and command is None and len(call.args) == 1:
            command = next(iter(call.args.values())) if "input" not in call.args else None
        path = _first(call.args, self.path_keys)
        patched = self._patterns["patched_file"].findall(str(call.args.get("input", "")))
        paths = (path,) if isinstance(path, str) else tuple(patched) or call.paths
        if role == "search" and isinstance(files := _first(call.args, ("glob", "include")), str):
            paths = tuple(dict.fromkeys([*paths, files]))
        return call.replace(
            role=role or "other",
            known=role == "other",
            command=command if isinstance(command, str) else None,
            paths=paths,
        )

    def is_poll(self, call: Call) -> bool:
        return call.name.lower() in self.polls and not _first(call.args, self.typing_keys)

    def reply(self, reply: Reply) -> Reply:
        return reply.replace(calls=tuple(map(self.call, reply.calls)))

    def result(self, call: Call, result: Result) -> Result:
        """`result` holds all of its text in its first part."""
        first, *images = result.parts
        text, tool = first.text, call.name.lower()
        code = self._exit_code(text) if call.role == "shell" else None
        # Not every API has a flag for a failure.
        edit_failed = call.role in EDITING and self._patterns["failed_edit"].match(text)
        found = self._patterns["preamble"].match(text, 0, 3000)
        preamble = found[0] if found else ""
        silent = text == preamble and self._patterns["still_running"].search(preamble)
        first = first.replace(
            role=call.role,
            tool=call.name,
            command=call.command,
            paths=call.paths,
            exit_code=code,
            failed=bool(first.failed or code or edit_failed),
            from_user=tool in self.asks_user or self._holds_users_words(text),
            from_sub_agent=tool in self.sub_agents,
            preamble=preamble,
            short_preamble=self._patterns["bookkeeping"].sub("", preamble),
            idle=bool(silent) and self.is_poll(call),
        )
        return result.replace(parts=(first, *images))

    def message(self, pieces: Sequence[Content]) -> User | Notice:
        """What came in the user's role: their own words, or a program's report."""
        texts = [piece for piece in pieces if isinstance(piece, str)]
        images = tuple(piece for piece in pieces if isinstance(piece, Image))
        if texts and not images and all(map(self._patterns["report"].match, texts)):
            return Notice("\n".join(texts))
        return User("\n".join(texts), images)

    def _exit_code(self, text: str) -> int | None:
        pattern = self._patterns["exit_code"]
        found = pattern.search(text, 0, 2000) or pattern.search(text, max(0, len(text) - 200))
        return int(found[1]) if found else None

    def _holds_users_words(self, text: str) -> bool:
        refused = len(text) < _LONGEST_REFUSAL and self._patterns["refusal"].match(text)
        return bool(refused or self._patterns["interjection"].search(text))

    @cached_property
    def _roles(self) -> dict[str, Role]:
        return {tool: role for role in get_args(Role) for tool in getattr(self, role, ())}

    @cached_property
    def _patterns(self) -> dict[str, re.Pattern[str]]:
        def any_of(patterns: tuple[str, ...], then: str = "") -> re.Pattern[str]:
            return re.compile(f"(?m)(?:{'|'.join(patterns) or '(?!)'}){then}")

        names = ("patched_file", "preamble", "bookkeeping", "still_running", "failed_edit")
        patterns = {
            n: any_of(getattr(self, n)) for n in (*names, "refusal", "interjection", "report")
        }
        return patterns | {"exit_code": any_of(self.exit_code, then=r"(\d+)")}


COMMON = Vocabulary(
    shell=("bash", "shell"),
    read=("read", "read_file"),
    search=("grep", "ls"),
    edit=("edit",),
    write=("write", "write_file"),
    command_keys=("command", "cmd", "command_line", "commandLine"),
    path_keys=("path", "file_path", "filePath", "filename", "file"),
    failed_edit=(r"(?i:error|failed)\b",),
)
"""What most agents share, and what users call the tools of their own loops."""


def _first(args: dict[str, Any], keys: Sequence[str]) -> Any:
    return next(filter(None, map(args.get, keys)), None)
