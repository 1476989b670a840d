"""Guess the window in which a screenshot was taken, from its size."""

from solpi_visual.imaging.geometry import Size
from solpi_visual.imaging.sources import Name, Source
from solpi_visual.pages.page_map import Window

RATIOS = (1, 2, 3, 1.5, 1.25)
HEIGHTS = (800, 720, 768, 900, 1080, 667, 844)
_PHONES = dict.fromkeys((750, 780, 828), 2) | dict.fromkeys((1125, 1170, 1179, 1206, 1284, 1290), 3)
_WIDEST, _TALLEST = 2400, 1100
"""In CSS pixels. A taller picture shows more than one screen."""


def size_of(reference: Name) -> Size:
    return Source.of(reference).picture().size


def for_size(size: Size | None, ratio: float | None = None) -> Window:
    if not size:
        return Window(ratio=ratio or 1)
    ratio = ratio or _PHONES.get(size[0], 1 if size[0] < _WIDEST else 2)
    width, height = (max(1, round(side / ratio)) for side in size)
    return Window(width, height if height <= _TALLEST else Window.height, ratio)
