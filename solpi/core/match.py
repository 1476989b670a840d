"""Structured conditions on result parts: `when` and `keep` in a pipeline file."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Annotated

from solpi.core import globs
from solpi.core.content import to_bytes
from solpi.core.options import Glob, Options, Size, doc, listed, size_in_bytes
from solpi.core.shell_syntax import possible_commands
from solpi.core.transcript import Part, Role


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


_ALWAYS = When()


def _size(part: Part) -> int:
    return len(to_bytes(part.text))


def _any_match(texts: Iterable[str], patterns: str | tuple[str, ...]) -> bool:
    return any(fnmatchcase(text, pattern) for text in texts for pattern in listed(patterns))
