"""SVG scenes, drawn by resvg."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import resvg_py
from PIL import Image as Pillow

from solpi import InputError
from solpi.toolkit.images import encode_png, identify
from solpi.toolkit.text import valid_text
from solpi_visual.imaging.geometry import Size, same_shape
from solpi_visual.renderers.numbers import Number
from solpi_visual.renderers.renderer import Renderer, RenderError
from solpi_visual.renderers.svg_numbers import numbers_in

if TYPE_CHECKING:
    from solpi_visual.mapping.scene_map import SceneMap


class Svg(Renderer):
    runs_code = False

    def numbers(self, text: str) -> list[Number]:
        return list(numbers_in(text))

    def frame(self, text: str, size: Size) -> Size:
        own = identify(draw(self._checked(text), self.path.parent, (size[0], 0)))
        return size if same_shape(size, (own.width, own.height)) else (own.width, own.height)

    def render(self, text: str, size: Size | None, camera: str | None, draft: bool) -> bytes:
        return draw(self._checked(text), self.path.parent, size)

    def map(self, text: str, size: Size, meshes: bool = True) -> "SceneMap | None":
        from solpi_visual.renderers.svg_map import map_of

        return map_of(self._checked(text), self.path.parent, size)

    def _checked(self, text: str) -> str:
        svg, name = valid_text(text).removeprefix("\ufeff"), self.path.name
        try:
            outside = [link for link in _links(svg) if not _is_in_project(link, self.path.parent)]
        except ElementTree.ParseError as error:
            raise RenderError(f"{name} is not valid SVG: {error}") from None
        if outside:  # Otherwise an agent could see any picture on the machine by linking to it.
            raise InputError(
                f"{name} links to {outside[0]}, outside the project; copy that file in"
            )
        return svg


def draw(svg: str, folder: Path = Path(), size: Size | None = None) -> bytes:
    """Render to PNG, centred if `size` has another aspect ratio. A side of 0 is automatic."""
    width, height = (side or None for side in size or (0, 0))
    try:
        # Loading the system's fonts takes longer than most scenes take to draw.
        data = resvg_py.svg_to_bytes(
            svg_string=svg,
            width=width,
            height=height,
            dpi=96,
            resources_dir=str(folder),
            skip_system_fonts=not re.search(r"<(\w+:)?(text|image)\b", svg),
        )
    except ValueError as error:
        raise RenderError(f"the scene is not valid SVG: {error}") from None
    drawing = Pillow.open(io.BytesIO(data))
    if not (width and height) or drawing.size == size:
        return bytes(data)
    left, top = (drawing.width - width) // 2, (drawing.height - height) // 2
    return encode_png(drawing.crop((left, top, left + width, top + height)))


def _links(svg: str) -> Iterator[str]:
    for element in ElementTree.fromstring(svg).iter():
        if element.tag.rpartition("}")[2] in ("image", "feImage"):
            links = (value for name, value in element.items() if name.endswith("href"))
            yield from (link for link in links if not link.startswith(("#", "data:")))


def _is_in_project(link: str, folder: Path) -> bool:
    real = (folder / link.strip()).resolve()
    return real.is_relative_to(Path.cwd()) or real.is_relative_to(folder.resolve())
