"""Tell from the length, height and ink of lines how a text is set differently, however it wraps."""

from collections.abc import Sequence

import numpy as np

from solpi_visual.comparing.graphics.elements import Element

SIZE, BOLDER, LIGHTER = "text size", "the text should be bolder", "the text should be lighter"
WEIGHTS = BOLDER, LIGHTER
OTHER = "the text, or how it is set"
_LENGTH_CHANGE, _INK_CHANGE = 0.03, 0.15
_WIDER_IF_BOLD = 0.2


def setting(wanted: Sequence[Element], actual: Sequence[Element]) -> tuple[str, float]:
    """What differs, and how many times as long the reference's text is."""
    length, height, ink = np.divide(_measures(wanted), _measures(actual)).tolist()
    length, longer = round(length, 3), abs(length - 1) > _LENGTH_CHANGE
    # Small text has heights of whole pixels, so they say little, and its strokes are hinted.
    as_tall = abs(height - length) < max(0.6 * abs(length - 1), 1.1 / actual[0].size[1])
    slack = 1.6 * _INK_CHANGE if (height - 1) * (length - 1) > 0 else _INK_CHANGE / 3
    if longer and as_tall and abs(ink / length**2 - 1) < slack:
        return SIZE, length
    as_large = max(abs(height - 1), abs(length - 1)) < _WIDER_IF_BOLD
    if as_large and abs(ink / length - 1) > _INK_CHANGE:
        return BOLDER if ink > length else LIGHTER, length
    return OTHER, length


def _measures(lines: Sequence[Element]) -> tuple[float, float, float]:
    lengths, heights = zip(*(line.size for line in lines), strict=True)
    return sum(lengths), float(np.average(heights, weights=lengths)), sum(e.mass for e in lines)
