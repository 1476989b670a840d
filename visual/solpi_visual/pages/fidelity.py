"""How truly a reference shows what this browser draws, and so which differences count."""

from enum import IntEnum

import cv2
import numpy as np

from solpi_visual.imaging.arrays import Array, largest_channel


class Fidelity(IntEnum):
    FOREIGN = 0
    """Scaled, or from another rasteriser."""
    COMPRESSED = 1
    """Its colours are smeared, but everything lies where this browser puts it."""
    EXACT = 2


_CHROMA = (0.05, 0.4, 0.1, 4), (0.05, 0.1, 0.4, 4)
_SLACK = {
    Fidelity.FOREIGN: ((0.25, 0, 0, 3), *_CHROMA),
    Fidelity.COMPRESSED: ((0.05, 0.02, 0.02, 3), *_CHROMA),
}
"""For brightness and the two colour channels: shares of each one's contrast nearby, and levels."""


def difference(one: Array, other: Array, fidelity: Fidelity) -> Array:
    """Rasterisers differ in how bold they draw, and JPEG smears colour far more than brightness."""
    if fidelity is Fidelity.EXACT:
        return cv2.blur(cv2.min(largest_channel(cv2.absdiff(one, other)), 240), (3, 3))
    own, wanted = (
        cv2.GaussianBlur(cv2.cvtColor(p, cv2.COLOR_RGB2YCrCb), (0, 0), 2) for p in (one, other)
    )
    contrast = cv2.morphologyEx(own, cv2.MORPH_GRADIENT, np.ones((9, 9), np.uint8))
    slack = cv2.transform(contrast, np.array(_SLACK[fidelity]))
    return largest_channel(cv2.subtract(cv2.absdiff(own, wanted), slack))
