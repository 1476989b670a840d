"""What solpi must know of another agent."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from solpi.agents.recording import Recorder, Recording
from solpi.core.roles import Vocabulary

Row = dict[str, Any]
TARGET_HEADER = "x-solpi-target"
"""Holds the URL that a request was meant for."""


@dataclass(frozen=True)
class Detour:
    """The proxy, as an agent that is about to start needs to know it."""

    url: str
    add_route: Callable[[str | None], str]
    scratch: Path
    """A private folder that lasts as long as the agent."""
    has_upstream: bool = False
    """Whether the user has named one server for all requests."""

    def to(self, server: str | None, suffix: str = "") -> str:
        """The base URL that stands for `server`, or with None for any in `TARGET_HEADER`.

        `suffix` is what the agent's base URLs end in at the provider's own server.
        """
        return self.url + (suffix if self.has_upstream else self.add_route(server))


@dataclass(frozen=True)
class Launch:
    """How to start an agent so that it talks to the proxy, without changing its settings."""

    arguments: list[str]
    notice: str = ""
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class McpSettings:
    file: Path
    table: str
    extra: dict[str, Any]
    """Keys without which the agent would hide the server's tools from its model."""


class Product:
    name: ClassVar[str]
    """In reports."""
    command: ClassVar[str]
    user_agent: ClassVar[str]
    """A pattern for the start of that header in its requests."""
    vocabulary: ClassVar[Vocabulary]
    home_variable: ClassVar[str]
    usual_home: ClassVar[str]
    transcript_folder: ClassVar[str] = "sessions"
    hooks_file: ClassVar[str | None] = None
    after_connecting: ClassVar[str] = ""
    """What the user still has to do after `solpi connect`."""

    @property
    def home(self) -> Path:
        return Path(os.environ.get(self.home_variable) or Path.home() / self.usual_home)

    def wrote(self, head: Sequence[Row]) -> bool:
        """Whether a transcript that starts with these rows is its own."""
        raise NotImplementedError

    def read(self, rows: Iterable[Row], recorder: Recorder) -> Recording:
        raise NotImplementedError

    def launch(self, arguments: list[str], detour: Detour) -> Launch:
        """Raises InputError if its requests would not reach the proxy."""
        raise NotImplementedError

    def mcp_settings(self) -> McpSettings:
        raise NotImplementedError
