"""What solpi must know of another agent."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from solpi.agents.recording import Recorder, Recording
from solpi.core.roles import Vocabulary

Row = dict[str, Any]


@dataclass(frozen=True)
class Launch:
    """How to start an agent so that it talks to the proxy, without changing its settings."""

    options: list[str]
    notice: str = ""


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

    def launch(self, url: str, scratch: Path) -> Launch:
        raise NotImplementedError

    def mcp_settings(self) -> McpSettings:
        raise NotImplementedError
