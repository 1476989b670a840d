"""Decide whether a command may run or a file be touched, asking the user where no rule says."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from solpi.core.errors import Refused
from solpi.system.rules import Access, Rules

Ask = Callable[[str], bool | str]
"""Put an action to the user. True allows it; text refuses it in the user's words."""


@dataclass(frozen=True)
class Permissions:
    allow_all: bool = False
    """As with `--yes`. The rules that deny still hold."""
    commands: Collection[str] = ()
    """Commands that the user approved in the pipeline file."""
    ask: Ask | None = None
    rules: Rules = Rules()
    scripts: Collection[str] = ()
    """Files that the user approved in the pipeline file, to be run as code."""

    def require_command(self, command: str, root: Path) -> None:
        self.refuse_denied_command(command, root)
        if command not in self.commands and not self.rules.allows_command(command):
            self.require(f"run: {command}")

    def refuse_denied_command(self, command: str, root: Path) -> None:
        if rule := self.rules.denial_of_command(command, root):
            raise Refused(f"the user's rules deny {rule!r}, so this was not run: {command}")

    def refuse_denied_file(self, access: Access, name: str | Path, root: Path) -> None:
        if rule := self.rules.denial_of_file(access, name, root):
            raise Refused(f"the user's rules deny {rule!r}, so you may not {access} {name}")

    def require(self, action: str) -> None:
        if self.allow_all:
            return
        if self.ask is None:
            raise Refused(
                f"not allowed to {action}\n"
                "There is nobody to ask. The user can allow it with --yes, or yes=True from Python."
            )
        answer = self.ask(action)
        if not isinstance(answer, bool | str | None):
            raise Refused(f"not allowed to {action}, as `ask` gave neither a bool nor text")
        if answer is not True:
            words = f"\nThe user says: {answer}" if answer else ""
            raise Refused(f"the user refused to let you {action}{words}")
