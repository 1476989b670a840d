"""Render SVG scenes."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import resvg_py

from solpi import disk
from solpi.errors import InputError


def render(svg: str, folder: Path = Path(), width: int | None = None) -> bytes:
    # Loading the system's fonts takes longer than most scenes take to draw.
    data = resvg_py.svg_to_bytes(
        svg_string=svg, width=width, resources_dir=str(folder), skip_system_fonts="text" not in svg
    )
    return bytes(data)


def render_file(scene: Path, output: Path, width: int | None = None) -> None:
    svg = disk.read_file(scene).decode("utf-8-sig", "replace")
    try:
        outside = [link for link in _links(svg) if not _is_near(link, scene.parent)]
        data = b"" if outside else render(svg, scene.parent, width)
    except (ValueError, ElementTree.ParseError) as error:
        raise InputError(f"{scene} is not valid SVG: {error}") from None
    if outside:  # Or an agent could look at any picture on the machine by linking to it.
        raise InputError(f"{scene} links to {outside[0]}, outside the project; copy that file in")
    disk.write_file(output, data)


def _links(svg: str) -> Iterator[str]:
    for element in ElementTree.fromstring(svg).iter():
        if element.tag.rpartition("}")[2] in ("image", "feImage"):
            links = (value for name, value in element.items() if name.endswith("href"))
            yield from (link for link in links if not link.startswith(("#", "data:")))


def _is_near(link: str, folder: Path) -> bool:
    real = (folder / link.strip()).resolve()
    return real.is_relative_to(Path.cwd()) or real.is_relative_to(folder.resolve())
