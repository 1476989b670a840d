"""Tell graphics, such as pages, charts and icons, from shaded or noisy scenes."""

import cv2
import numpy as np

from solpi_visual.imaging.arrays import Array

_MIN_PLAIN = 0.25
_SHADED, _SHADED_BY_JPEG = 0.04, 0.3
"""The share of a flat picture that may have gentle slopes."""
_STROKE_WIDTHS = 3, 6, 10
_STROKE_CONTRAST = 60
_MIN_STROKES = 40


def are_graphics(one: Array, other: Array) -> bool:
    steps = [cv2.absdiff(rows, np.roll(rows, 3, axis=1)) for rows in map(_sample, (one, other))]
    if any((each <= 1).mean() < _MIN_PLAIN for each in steps):
        return False
    least, most = sorted(((each > 0) & (each < 6)).mean() for each in steps)
    return bool(least <= _SHADED and most <= _SHADED_BY_JPEG) or has_text(one) or has_text(other)


def has_text(picture: Array) -> bool:
    """Whether it has many thin strokes with exactly the same colour on both sides."""
    rows, strokes = _sample(picture), 0
    level = rows == np.roll(rows, 1, axis=1)
    for width in _STROKE_WIDTHS:
        beyond = (rows == np.roll(rows, -width - 1, axis=1)) & np.roll(level, -width - 2, axis=1)
        inked = cv2.absdiff(rows, np.roll(rows, -(width + 1) // 2, axis=1)) > _STROKE_CONTRAST
        strokes += int(np.count_nonzero(level & beyond & inked))
    return strokes >= _MIN_STROKES


def _sample(picture: Array) -> Array:
    return cv2.cvtColor(picture[::5], cv2.COLOR_RGB2GRAY)
