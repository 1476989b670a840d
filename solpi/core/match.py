"""Structured conditions on result parts: `when` and `keep` in a pipeline file."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Annotated, get_args

from msgspec.structs import replace

from solpi.core import globs
from solpi.core.content import to_bytes
from solpi.core.options import Glob, Options, Size, doc, listed, size_in_bytes
from solpi.core.shell_syntax import files_named, possible_commands
from solpi.core.transcript import Part, Role, Source


class When(Options, frozen=True):
    """Every key must hold. A list holds if one of its values does."""

    role: Annotated[Role | tuple[Role, ...], doc("The kind of call.")] = ()
    tool: Annotated[str | tuple[str, ...], doc("The tool's name; `*` is a wildcard.")] = ()
    command: Annotated[
        str | tuple[str, ...],
        doc("The whole command, or one of those it chains; `*` is a wildcard."),
    ] = ()
    path: Annotated[Glob | tuple[Glob, ...], doc("A file that the call names.")] = ()
    failed: Annotated[bool | None, doc("Whether the call failed.")] = None
    min_size: Annotated[Size | None, doc("The least size of the text.")] = None
    max_size: Annotated[Size | None, doc("The greatest size of the text.")] = None
    source: Annotated[
        Source | tuple[Source, ...], doc("For a guard: the kinds of text that it sees.")
    ] = ()

    def matches(self, part: Part) -> bool:
        return self == _ALWAYS or (
            (not self.role or part.role in listed(self.role))
            and (not self.tool or _any_match([part.tool], self.tool))
            and (
                not self.command or _any_match(possible_commands(part.command or ""), self.command)
            )
            and (not self.path or any(map(globs.path_matcher(listed(self.path)), part.paths)))
            and self.failed in (None, part.failed)
            and (self.min_size is None or _size(part) >= size_in_bytes(self.min_size))
            and (self.max_size is None or _size(part) <= size_in_bytes(self.max_size))
        )

    def sources(self) -> tuple[str, ...]:
        """A guard sees all that is sent or stored, unless its `when` picks among results."""
        return get_args(Source) if self == _ALWAYS else listed(self.source) or ("result",)

    def might_match(self, part: Part) -> bool:
        """For a guard, which must also see whatever cannot be ruled out."""
        if part.source != "result" or part.source not in self.sources():
            return part.source in self.sources()
        unknown = part.unclassified or part.from_sub_agent
        runs = part.role == "shell" or part.command is not None
        uses_files = part.role in ("read", "edit", "write")
        open_keys = {
            "role": unknown or (runs and "shell" in listed(self.role)),
            "tool": not part.tool,
            "command": part.command is None and (unknown or runs),
            "path": not part.paths and (unknown or uses_files),
        }
        rest = replace(self, **{key: () for key, is_open in open_keys.items() if is_open})
        rest = replace(rest, failed=None) if unknown else rest
        return rest.matches(part.replace(paths=_possible_paths(part)) if rest.path else part)


_ALWAYS = When()


def _possible_paths(part: Part) -> tuple[str, ...]:
    """Also those in a command, and those that a search puts before its lines."""
    searches = part.role in ("search", "shell")
    found = set(re.findall(r"(?m)^([^\s:]{1,300}):", part.text)) if searches else ()
    named = (
        name.replace("*", "") or name for name in (*part.paths, *files_named(part.command or ""))
    )
    return (*part.paths, *named, *found)


def _size(part: Part) -> int:
    return len(to_bytes(part.text))


def _any_match(texts: Iterable[str], patterns: str | tuple[str, ...]) -> bool:
    return any(fnmatchcase(text, pattern) for text in texts for pattern in listed(patterns))
