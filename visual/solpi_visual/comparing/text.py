"""Tell from the length, height and ink of lines how a text is set differently, however it wraps."""

from collections.abc import Sequence

import numpy as np

from solpi_visual.comparing.elements import Element

SIZE, BOLDER, LIGHTER = "text size", "the text should be bolder", "the text should be lighter"
WRAPPING, OTHER = "the text wraps differently", "the text, or how it is set"
_LENGTH_CHANGE, _HEIGHT_CHANGE, _INK_CHANGE = 0.03, 0.1, 0.15


def setting(wanted: Sequence[Element], actual: Sequence[Element]) -> tuple[str, float]:
    """What differs, and how many times as long the reference's text is."""
    length, height, ink = np.divide(_measures(wanted), _measures(actual)).tolist()
    longer = abs(length - 1) > _LENGTH_CHANGE
    # Small text has heights of whole pixels, so they say little.
    taller = abs(height - length) < max(0.6 * abs(length - 1), 1.1 / actual[0].size[1])
    if longer and taller and abs(ink / length**2 - 1) < _INK_CHANGE and height != 1:
        return SIZE, round(length, 3)
    if abs(height - 1) < 2 * _HEIGHT_CHANGE and abs(length - 1) < 0.2 and abs(ink / length - 1) > _INK_CHANGE:
        return BOLDER if ink > length else LIGHTER, length
    if longer and taller and abs(ink / length**2 - 1) < _INK_CHANGE / 3:
        return SIZE, round(length, 3)
    rewrapped = not longer and abs(ink - 1) < _INK_CHANGE and len(wanted) + len(actual) > 2
    return WRAPPING if rewrapped and _lines(wanted) != _lines(actual) else OTHER, length


def _lines(lines: Sequence[Element]) -> list[int]:
    return sorted(round(line.size[0] / 40) for line in lines)


def _measures(lines: Sequence[Element]) -> tuple[float, float, float]:
    lengths, heights = zip(*(line.size for line in lines), strict=True)
    return sum(lengths), float(np.average(heights, weights=lengths)), sum(e.mass for e in lines)
