"""Find the areas of one colour in a graphic, such as bars, buttons and backdrops."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from solpi_visual.comparing.colours import Colour, colour_gap, typical_colour
from solpi_visual.comparing.graphics.elements import (
    MAX_OF_A_KIND,
    TALLEST_TEXT,
    THIN,
    Element,
    distance_from,
    inside_of,
    outer_contours,
    rim_colour,
    unit_of,
)
from solpi_visual.imaging.arrays import (
    Array,
    blobs,
    box_of,
    largest_channel,
    local_range,
    size_of_array,
    square,
    window,
)
from solpi_visual.imaging.geometry import (
    Box,
    area_of,
    contains,
    padded,
    size_of,
)

_THICK = 9
"""Anything thinner is a line or a letter."""
_MAX_COLOURS = 24
_EXACT, _LOSSY = 2, 8
"""How far the pixels of a plain area may be from its colour."""


def find(picture: Array, changed: Array, lossy: bool) -> tuple[list[Element], Array]:
    """The solids that have `changed` pixels, and a mask of the outlines of all solids."""
    tolerance, size = _LOSSY if lossy else _EXACT, size_of_array(picture)
    solids, outlines = [], np.zeros(changed.shape, np.uint8)
    for colour in _palette(picture, tolerance):
        larger: list[Box] = []
        for area in _areas(picture, colour, tolerance):
            # What shows between other things has the colour of the area around them.
            between = any(contains(box, area.box, THIN * unit_of(picture)) for box in larger[:8])
            larger.append(area.box)
            if not between:
                cv2.drawContours(outlines, [area.contour], -1, 1, 5)
            if changed[window(padded(area.box, 2, size))].any():
                ground = between or _is_backdrop(area.box, size)
                solids.append(_ground(area) if ground else _solid(picture, area, lossy))
    return solids, outlines


@dataclass(frozen=True)
class _Area:
    box: Box
    contour: Array
    colour: Colour
    core: Array
    """Which pixels of `box` have the colour."""


def _palette(picture: Array, tolerance: int) -> list[Colour]:
    """The colours of plain areas, commonest first."""
    sample = np.ascontiguousarray(picture[:: 3 * unit_of(picture), :: 3 * unit_of(picture)])
    plain = sample[largest_channel(local_range(sample)) <= tolerance // 2]
    keys, counts = np.unique(plain @ np.array([65536, 256, 1], np.int32), return_counts=True)
    palette: list[Colour] = []
    for key in keys[np.argsort(-counts, kind="stable")[: 8 * _MAX_COLOURS]].tolist():
        colour = tuple(key.to_bytes(3))
        if all(colour_gap(colour, other) > 1.5 * tolerance for other in palette):
            palette.append(colour)
    return palette[:_MAX_COLOURS]


def _areas(picture: Array, colour: Colour, tolerance: int) -> Iterator[_Area]:
    """Those of one colour, largest first, joined across the lines that cross them."""
    unit = unit_of(picture)
    own = cv2.inRange(picture, np.subtract(colour, tolerance), np.add(colour, tolerance))
    crossing = square((THIN + tolerance - _EXACT) * unit | 1)
    joined = cv2.morphologyEx(
        cv2.morphologyEx(own, cv2.MORPH_OPEN, square(3)), cv2.MORPH_CLOSE, crossing
    )
    for box, contour in outer_contours(joined)[:MAX_OF_A_KIND]:
        if min(size_of(box)) < _THICK * unit:
            continue
        core = cv2.min(inside_of(contour, box), own[window(box)])
        sample = picture[window(box)][::2, ::2][core[::2, ::2] > 0]
        if _is_plain_area(core, contour, box, unit) and _is_even(sample, tolerance):
            yield _Area(box, contour, colour, core)


def _is_plain_area(core: Array, contour: Array, box: Box, unit: int) -> bool:
    """Not a large letter, nor a fleck of a photograph."""
    fill = cv2.countNonZero(core) / max(1, cv2.contourArea(cv2.convexHull(contour)))
    thick = cv2.erode(core, square(_THICK * unit), borderValue=(0,)).any()
    return bool(thick and fill > (0.7 if max(size_of(box)) < TALLEST_TEXT * unit else 0.15))


def _is_even(pixels: Array, tolerance: int) -> bool:
    """Not one band of a gradient."""
    sample = pixels[:: len(pixels) // 500 + 1].astype(np.int16)
    return bool(
        (np.abs(sample - typical_colour(sample)).max(axis=1) <= tolerance - _EXACT).mean() > 0.7
    )


def _is_backdrop(box: Box, size: tuple[int, int]) -> bool:
    sides = sum(edge == limit for edge, limit in zip(box, (0, 0, *size), strict=True))
    return sides >= 2 and area_of(box) > 0.35 * size[0] * size[1]


def _ground(area: _Area) -> Element:
    return Element("ground", area.box, area.box, area.colour, area.colour, area.core * 255)


def _solid(picture: Array, area: _Area, lossy: bool) -> Element:
    """Pixels on the rim count by how much of them is covered, which gives sub-pixel edges."""
    around = padded(area.box, 2 + _LOSSY * lossy, size_of_array(picture))
    pixels, inside, colour = picture[window(around)], inside_of(area.contour, around), area.colour
    if lossy:
        inside = _regrown(inside, pixels, colour)
    distance, grown = distance_from(pixels, colour), cv2.dilate(inside, square(3))
    share = cv2.divide(distance, cv2.dilate(distance, square(3)).clip(1), scale=255)
    cover = cv2.max(inside * 255, (255 - share) * grown)
    outside = pixels[cv2.dilate(grown, square(3)) > grown]
    behind = typical_colour(outside) if len(outside) else colour
    tight = box_of(cv2.boundingRect((cover > 100).view(np.uint8)))
    (left, right), (top, bottom) = (_extent(cover, axis, around[axis]) for axis in (0, 1))
    box = box_of((*tight[:2], *size_of(tight)), around)
    return Element("solid", box, (left, top, right, bottom), colour, behind, cover[window(tight)])


def _regrown(inside: Array, pixels: Array, colour: Colour) -> Array:
    """JPEG bleeds other colours into an area, so take in what is still nearer to its own."""
    near = distance_from(pixels, colour) < 0.45 * colour_gap(colour, rim_colour(pixels))
    for _ in range(_LOSSY):
        inside = cv2.max(inside, cv2.min(near.view(np.uint8), cv2.dilate(inside, square(3))))
    return inside_of(max(blobs(inside), key=len), (0, 0, *size_of_array(inside)))


def _extent(cover: Array, axis: int, origin: int) -> tuple[float, float]:
    # Several pixels in a row must be covered, so that a line that crosses the rim does not count.
    profile = cv2.erode(cover, np.ones((5, 1) if axis == 0 else (1, 5), np.uint8)).max(axis) / 255
    middle = int(profile.argmax())
    profile = np.maximum(profile, cover.max(axis) == 255)
    before, after = float(profile[:middle].sum()), float(profile[middle:].sum())
    return origin + middle - before, origin + middle + after
