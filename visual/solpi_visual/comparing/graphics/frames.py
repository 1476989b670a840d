"""Find the straight lines of a graphic: rules, and the borders of boxes."""

from collections.abc import Iterator

import cv2
import numpy as np

from solpi_visual.comparing.colours import typical_colour
from solpi_visual.comparing.graphics.elements import (
    MAX_OF_A_KIND,
    THIN,
    Element,
    colour_around,
    distance_from,
    inside_of,
    outer_contours,
    unit_of,
)
from solpi_visual.imaging.arrays import (
    Array,
    bands,
    square,
    window,
)
from solpi_visual.imaging.geometry import (
    Box,
    size_of,
)

_LONG = 40
"""A shorter line may be part of a letter."""
_FAINT, _FAINT_IF_LOSSY = 8, 24
_HATS = cv2.MORPH_BLACKHAT, cv2.MORPH_TOPHAT


def find(picture: Array, changed: Array, lossy: bool) -> tuple[list[Element], Array]:
    """The frames that have `changed` pixels, and a mask of all straight lines."""
    ridges, rules = _lines(picture, _FAINT_IF_LOSSY if lossy else _FAINT)
    return list(_frames(picture, ridges, rules, changed)), cv2.dilate(rules, square(3))


def _lines(picture: Array, contrast: int) -> tuple[Array, Array]:
    """Masks of all thin strokes, and of those that are long and level or upright."""
    unit = unit_of(picture)
    ridges, rules = (np.zeros(picture.shape[:2], np.uint8) for _ in range(2))
    thin = np.ones(((THIN + 2) * unit | 1, 1), np.uint8)
    long = np.ones((1, _LONG * unit | 1), np.uint8)
    for band, own in bands(picture, _LONG * unit):
        grey = cv2.cvtColor(picture[band], cv2.COLOR_RGB2GRAY)
        # The paper between two dark strokes is no light line.
        light = cv2.blur(grey, (6 * THIN * unit + 1,) * 2) > 127
        for across, along in ((thin, long), (thin.T, long.T)):
            dark, bright = (cv2.morphologyEx(grey, hat, across) > contrast for hat in _HATS)
            ridges[band][own] |= ((dark & light) | (bright & ~light))[own]
            for ridge in (dark, bright):
                straight: Array = cv2.morphologyEx(ridge.view(np.uint8), cv2.MORPH_OPEN, along)
                rules[band][own] |= straight[own]
    return ridges, rules


def _frames(picture: Array, ridges: Array, rules: Array, changed: Array) -> Iterator[Element]:
    for box, contour in outer_contours(ridges)[:MAX_OF_A_KIND]:
        area = window(box)
        if max(size_of(box)) < _LONG or not (rules[area] & changed[area]).any():
            continue
        inside = inside_of(contour, box)
        # What lies within a frame is not part of it.
        rim = inside > cv2.erode(inside, square(2 * THIN + 1), borderValue=(0,))
        straight = rim & (rules[area] > 0) & (ridges[area] > 0)
        closed = cv2.countNonZero(inside) > 0.7 * inside.size
        if closed and straight.sum() > 0.5 * (rim & (ridges[area] > 0)).sum():
            yield _frame(picture, box, inside, straight)


def _frame(picture: Array, box: Box, inside: Array, straight: Array) -> Element:
    pixels, behind = picture[window(box)], colour_around(picture, box)
    # Faint pixels around the line, such as its shadow, are not the line.
    contrast = distance_from(pixels[straight][None], behind)[0]
    strong = contrast >= 0.6 * np.percentile(contrast, 90)
    colour = typical_colour(pixels[straight][strong])
    upright, level = (
        min(size_of(box)) > 2 * THIN or side > 2 * THIN for side in size_of(box)[::-1]
    )
    runs = straight.any(axis=0).sum() * level + straight.any(axis=1).sum() * upright
    stroke = strong.sum() / (runs * (1 + (upright and level)))
    return Element("frame", box, box, colour, behind, inside * 255, float(stroke))
