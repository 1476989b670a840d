"""The one check before a command runs or a file outside the project is touched."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from solpi.core.errors import Refused

Ask = Callable[[str], bool | str]
"""Put an action to the user. True allows it; text refuses it in the user's words."""


@dataclass(frozen=True)
class Permissions:
    allow_all: bool = False
    commands: Collection[str] = ()
    """Commands that the user approved in the pipeline file."""
    ask: Ask | None = None

    def require_command(self, command: str) -> None:
        if command not in self.commands:
            self.require(f"run: {command}")

    def require(self, action: str) -> None:
        if self.allow_all:
            return
        if self.ask is None:
            raise Refused(
                f"not allowed to {action}\n"
                "There is no terminal on which to ask. The user can allow it with --yes."
            )
        answer = self.ask(action)
        if answer is not True:
            words = f"\nThe user says: {answer}" if answer else ""
            raise Refused(f"the user refused to let you {action}{words}")
