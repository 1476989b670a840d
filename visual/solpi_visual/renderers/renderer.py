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
from solpi_visual.imaging.geometry import Size, at_most
from solpi_visual.imaging.sources import Name, Source
from solpi_visual.renderers import numbers

if TYPE_CHECKING:
    from solpi_visual.mapping.scene_map import SceneMap

TIMEOUT = 300
MAX_SHOT_SIDE = 1024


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
    max_side: ClassVar[int] = 8192

    def __init__(self, path: Path, timeout: float = TIMEOUT) -> None:
        self.path, self.timeout = path.absolute(), timeout

    def read(self) -> str:
        return to_text(disk.read_file(self.path))

    def saved(self, text: str) -> bytes:
        """What the file must hold for `read` to give `text`."""
        return to_bytes(text)

    def numbers(self, text: str) -> list[numbers.Number]:
        return list(numbers.in_code(text, r"//.*|/\*(?s:.*?)\*/"))

    def size_for(self, text: str, reference: Name) -> Size:
        """The size to render at, to be compared with `reference`."""
        return self.frame(text, at_most(Source.of(reference).picture().size, MAX_SHOT_SIDE))

    def frame(self, text: str, size: Size) -> Size:
        """The size nearest to `size` that the scene fills. Most scenes fill any aspect ratio."""
        return size

    def sources(self) -> list[Path]:
        """The files that `fit` may change."""
        return [self.path]

    def inputs(self) -> list[Path]:
        """Files that the last render read, where the scene's text need not name them."""
        return []

    def problems(self) -> tuple[str, ...]:
        """What went wrong in the last render without stopping it."""
        return ()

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


def is_url(scene: Name) -> bool:
    return os.fspath(scene).startswith(("http://", "https://"))


def renderer_for(
    scene: Name, command: str | None = None, timeout: float = TIMEOUT, project: Path = Path()
) -> Renderer:
    """A plugin's entry point is named for the suffix that it renders, or for a URL's scheme."""
    path, plugins = Path(scene), entry_points(group="solpi.renderers")
    if is_url(scene):
        if command:
            raise InputError("a URL is rendered by the browser, and takes no command")
        page: Renderer = plugins["http"].load()(project, timeout, os.fspath(scene))
        return page
    if command:
        from solpi_visual.renderers.command import Command

        return Command(path, timeout, command)
    if (suffix := path.suffix.lower()[1:]) not in plugins.names:
        known = ", ".join(f".{name}" for name in sorted(plugins.names - {"http"}))
        raise InputError(f"no renderer is known for {path.name}, only for {known}; give a command")
    renderer: Renderer = plugins[suffix].load()(path, timeout)
    return renderer


def program(name: str, *others: str) -> str:
    """Find an installed program, by `SOLPI_<NAME>` or on PATH."""
    setting = f"SOLPI_{name.upper()}"
    wanted = [os.environ[setting]] if os.environ.get(setting) else [name, *others]
    paths = (shutil.which(Path(each).expanduser(), path=search_path()) for each in wanted)
    if not (found := next(filter(None, paths), None)):
        raise SolpiError(f"{wanted[0]} was not found; put {name} on PATH, or set {setting} to it")
    return str(Path(found).absolute())


def cause_in(log: str) -> str:
    """The few lines of a failed program's output that say why."""
    lines = [line.strip()[:200] for line in re.split(r"[\r\n]+", log) if line.strip()]
    errors = [n for n, line in enumerate(lines) if re.search("error|fatal|unable", line, re.I)]
    return "\n".join(lines[errors[0] :][:4] if errors else lines[-4:]) or "it printed nothing"
