"""Render SVG scenes."""

from pathlib import Path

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
        disk.write_file(output, render(svg, scene.parent, width))
    except ValueError as error:
        raise InputError(f"{scene} is not valid SVG: {error}") from None
