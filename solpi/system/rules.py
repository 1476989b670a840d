"""`permissions:` in a pipeline file: what is allowed without asking, and what never is."""

import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from glob import iglob
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Literal

from solpi.core import globs
from solpi.core.options import Glob, Options, doc, listed
from solpi.core.shell_syntax import (
    files_changed,
    files_named,
    plain_commands,
    possible_commands,
)

_Patterns = str | tuple[str, ...]
Access = Literal["read", "write"]


class Actions(Options, frozen=True):
    commands: Annotated[_Patterns, doc("Commands; `*` is a wildcard.")] = ()
    read: Annotated[Glob | tuple[Glob, ...], doc("Files to read.")] = ()
    write: Annotated[Glob | tuple[Glob, ...], doc("Files to write.")] = ()

    def command_rule(self, command: str) -> str | None:
        """A pattern that ends in ` *` also matches the program without arguments."""
        for rule in listed(self.commands):
            if fnmatchcase(command, rule) or f"{command} *" == rule:
                return rule
        return None


class Rules(Options, frozen=True):
    """A denial comes before any allowance, and before `--yes`."""

    allow: Annotated[Actions, doc("What needs no asking. In a project, it needs approval.")] = (
        Actions()
    )
    deny: Annotated[Actions, doc("What is always refused.")] = Actions()

    def allows_command(self, line: str) -> bool:
        commands = plain_commands(line) if self.allow.commands else None
        return bool(commands) and all(map(self.allow.command_rule, commands or ()))

    def denial_of_command(self, line: str, root: Path) -> str | None:
        """The rule that forbids one of the line's commands, or a file that it names."""
        rules = map(self.deny.command_rule, sorted(possible_commands(line)))
        files: list[tuple[Access, str]] = []
        if self.deny.read or self.deny.write:
            files += [("read", name) for name in _expanded(files_named(line), root)]
            files += [("write", name) for name in _expanded(files_changed(line), root)]
        on_files = (self.denial_of_file(access, name, root) for access, name in files)
        return next(filter(None, chain(rules, on_files)), None)

    def allows_file(self, access: Access, real: Path, root: Path) -> bool:
        """What may be written may be read. A relative pattern allows nothing outside `root`."""
        rules = listed(self.allow.write) + (listed(self.allow.read) if access == "read" else ())
        inside = real.is_relative_to(root)
        return any(_covers(rule, real, root) for rule in rules if inside or rule[0] in "/~")

    def denial_of_file(self, access: Access, name: str | Path, root: Path) -> str | None:
        """What may not be read may not be written."""
        rules = listed(self.deny.read) + (listed(self.deny.write) if access == "write" else ())
        path = root / os.path.expanduser(name)  # noqa: PTH111 - Path raises for an unknown user
        paths = dict.fromkeys(map(Path, (os.path.normpath(path), os.path.realpath(path))))
        return next((rule for rule in rules if any(_denies(rule, p, root) for p in paths)), None)


def _expanded(words: Iterable[str], root: Path) -> Iterator[str]:
    """With `$HOME` and wildcards, as the shell would read them."""
    for word in dict.fromkeys(word for word in words if "\0" not in word and len(word) < 4096):
        yield (word := re.sub(r"^\$(HOME\b|\{HOME\})", "~", word))
        if re.search(r"[*?\[]", word) and not re.search(r"\s", word):
            yield from islice(iglob(os.path.expanduser(word), root_dir=root), 1000)  # noqa: PTH111, PTH207


def _denies(rule: str, path: Path, root: Path) -> bool:
    """A rule for a folder holds for the folder and all in it, also where it is a link."""
    rule = rule.removesuffix("/**").rstrip("/") or "/"
    real = os.path.realpath(os.path.expanduser(rule)) if rule[0] in "/~" else rule  # noqa: PTH111
    folders = [f for f in path.parents if rule[0] in "/~" or not root.is_relative_to(f)]
    return any(_covers(each, p, root) for each in {rule, real} for p in (path, *folders))


def _covers(rule: str, path: Path, root: Path) -> bool:
    path = Path(os.path.normpath(path))
    if rule[0] in "/~":  # Anchored at the file system's root, in place of the project's.
        rule, root = f"./{os.path.expanduser(rule).lstrip('/')}", Path("/")  # noqa: PTH111
    name = path.relative_to(root) if path.is_relative_to(root) else path
    return globs.path_matcher((rule,))(str(name))
