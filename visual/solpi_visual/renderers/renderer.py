"""The interface of a renderer, and how one is chosen for a scene."""

import os
import re
import shutil
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

from solpi import InputError, SolpiError
from solpi.toolkit import disk
from solpi.toolkit.shell import search_path
from solpi.toolkit.text import to_bytes, to_text
from solpi_visual.imaging.geometry import Size
from solpi_visual.renderers import numbers

if TYPE_CHECKING:
    from solpi_visual.mapping.scene_map import SceneMap

TIMEOUT = 300


class RenderError(SolpiError):
    """The scene failed to render."""


class Renderer:
    """Renders one scene file. Subclass it, under the entry point `solpi.renderers`.

    Its methods take the scene as text, so that `fit` can try values without touching the file.
    """

    runs_code: ClassVar[bool] = True
    """Whether a scene can do more than draw, and so needs the user's approval."""
    at_once: ClassVar[int] = 1
    """How many drafts may be asked for at the same time."""

    def __init__(self, path: Path, timeout: float = TIMEOUT) -> None:
        self.path, self.timeout = path.absolute(), timeout

    def read(self) -> str:
        return to_text(disk.read_file(self.path))

    def saved(self, text: str) -> bytes:
        """What the file must hold for `read` to give `text`."""
        return to_bytes(text)

    def numbers(self, text: str) -> list[numbers.Number]:
        return list(numbers.in_code(text, r"//.*|/\*(?s:.*?)\*/"))

    def frame(self, text: str, size: Size) -> Size:
        """The size nearest to `size` that the scene fills. Most scenes fill any aspect ratio."""
        return size

    def render(self, text: str, size: Size | None, camera: str | None, draft: bool) -> bytes:
        """A PNG, by default at the scene's own size. A `draft` may be noisy, but is repeatable."""
        raise NotImplementedError

    def map(self, text: str, size: Size, meshes: bool = True) -> "SceneMap | None":
        """Without `meshes`, vertices, triangles, lines and the tone may be left out."""
        return None

    def close(self) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def renderer_for(path: Path, command: str | None = None, timeout: float = TIMEOUT) -> Renderer:
    """A plugin's entry point is named for the suffix that it renders."""
    if command:
        from solpi_visual.renderers.command import Command

        return Command(path, timeout, command)
    plugins = entry_points(group="solpi.renderers")
    if (suffix := path.suffix.lower()[1:]) not in plugins.names:
        known = ", ".join(f".{name}" for name in sorted(plugins.names))
        raise InputError(f"no renderer is known for {path.name}, only for {known}; give a command")
    renderer: Renderer = plugins[suffix].load()(path, timeout)
    return renderer


def program(name: str) -> str:
    """Find an installed program, by `SOLPI_<NAME>` or on PATH."""
    setting = f"SOLPI_{name.upper()}"
    wanted = os.environ.get(setting) or name
    if not (found := shutil.which(Path(wanted).expanduser(), path=search_path())):
        raise SolpiError(f"{wanted} was not found; put {name} on PATH, or set {setting} to it")
    return str(Path(found).absolute())


def cause_in(log: str) -> str:
    """The few lines of a failed program's output that say why."""
    lines = [line.strip()[:200] for line in re.split(r"[\r\n]+", log) if line.strip()]
    errors = [n for n, line in enumerate(lines) if re.search("error|fatal|unable", line, re.I)]
    return "\n".join(lines[errors[0] :][:4] if errors else lines[-4:]) or "it printed nothing"
