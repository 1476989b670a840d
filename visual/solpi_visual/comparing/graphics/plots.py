"""Find a chart's plot areas: an upright edge with tick labels beside it, on a level edge."""

import cv2
import numpy as np

from solpi_visual.comparing.graphics.elements import unit_of
from solpi_visual.imaging.arrays import Array, blobs, box_of, square
from solpi_visual.imaging.geometry import Box, area_of, contains, size_of

_FAINT, _INK = 15, 60
_SHORTEST = 81
_TICK, _LABEL = 8, 36
"""How far a tick reaches from its axis, and how far its label is sought."""
_MIN_LABELS = 3
_CHART = 0.25
"""A picture is a chart if plots cover this much of it."""


def areas(picture: Array) -> list[Box]:
    unit = unit_of(picture)
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    axes = [box for box in _long_edges(grey, upright=True) if _is_labelled(grey, box, unit)]
    level = _long_edges(grey, upright=False) if axes else []
    found: list[Box] = []
    for _, top, x, end in axes:
        reach = _TICK * unit
        bases = [b for b in level if abs(b[3] - end) <= reach and abs(b[0] - x) <= 2 * reach]
        if base := max(bases, key=lambda box: (size_of(box)[0] // reach, box[3]), default=None):
            found.append((x - 1, top, base[2], base[3]))
    return [box for box in set(found) if not any(_is_within(box, other) for other in found)]


def is_chart(picture: Array) -> bool:
    return bool(sum(map(area_of, areas(picture))) > _CHART * picture.shape[0] * picture.shape[1])


def _is_within(box: Box, other: Box) -> bool:
    return area_of(other) > area_of(box) and contains(other, box, 3)


def _long_edges(grey: Array, upright: bool) -> list[Box]:
    steps = cv2.absdiff(grey, np.roll(grey, 1, axis=int(upright))) > _FAINT
    gap, line = (np.ones((n, 1) if upright else (1, n), np.uint8) for n in (5, _SHORTEST))
    whole = cv2.morphologyEx(steps.view(np.uint8), cv2.MORPH_CLOSE, gap)  # Ticks interrupt it.
    edges = cv2.morphologyEx(whole, cv2.MORPH_OPEN, line)
    return [box_of(cv2.boundingRect(blob)) for blob in blobs(edges)]


def _is_labelled(grey: Array, axis: Box, unit: int) -> bool:
    """Whether a few small things are evenly spaced along the left of it."""
    left, top, _, bottom = axis
    if left < _TICK * unit + 4:
        return False
    rows = slice(max(0, top - _TICK * unit), bottom + _TICK * unit)
    strip = grey[rows, max(0, left - _LABEL * unit // 2) : left - _TICK * unit + 2]
    inked = cv2.morphologyEx(strip, cv2.MORPH_GRADIENT, square(3)).max(axis=1) > _INK
    runs = np.flatnonzero(np.diff(inked, prepend=False, append=False)).reshape(-1, 2)
    if len(runs) < _MIN_LABELS:
        return False
    steps, heights = np.diff(runs.mean(axis=1)), np.diff(runs)
    step = np.median(steps)
    even = steps[np.abs(steps - step) < 0.1 * step + 2]
    spaced = len(even) >= max(_MIN_LABELS - 1, len(steps) - 1) and even.sum() > (bottom - top) / 2
    return bool(spaced and np.median(heights) < 0.7 * step)
