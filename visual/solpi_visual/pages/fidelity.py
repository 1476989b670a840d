"""How truly a reference shows what this browser draws, and so which differences count."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import cv2
import numpy as np

from solpi_visual.imaging.arrays import Array, largest_channel


class Fidelity(IntEnum):
    FOREIGN = 0
    """Scaled, or from another rasteriser."""
    COMPRESSED = 1
    """Its colours are smeared, but everything lies where this browser puts it."""
    EXACT = 2


class Word(NamedTuple):
    own: Array
    wanted: Array
    likeness: float


_ALIKE, _RINGING = 0.997, 0.15
_CHROMA = (0.05, 0.4, 0.1, 4), (0.05, 0.1, 0.4, 4)
_SLACK = {
    Fidelity.FOREIGN: ((0.25, 0, 0, 3), *_CHROMA),
    Fidelity.COMPRESSED: ((0.05, 0.02, 0.02, 3), *_CHROMA),
}
"""For brightness and the two colour channels: shares of each one's contrast nearby, and levels."""


def fidelity_of_words(words: Sequence[Word]) -> Fidelity:
    """Any word that is the same to the last bit shows that the reference is exact."""
    words = [word for word in words if word.own.shape == word.wanted.shape]
    if any(np.array_equal(word.own, word.wanted) for word in words):
        return Fidelity.EXACT
    # Firefox draws glyphs as much alike as a JPEG keeps them, but with no noise around them.
    alike = words and np.median([word.likeness for word in words]) > _ALIKE
    noisy = alike and np.median([_ringing(word) for word in words]) > _RINGING
    return Fidelity.COMPRESSED if noisy else Fidelity.FOREIGN


def _ringing(word: Word) -> float:
    """The share of its background that differs."""
    own, wanted = word.own[..., 1], word.wanted[..., 1]
    return float((own != wanted)[own == np.bincount(own.ravel()).argmax()].mean())


def fidelity_of_pictures(own: Array, wanted: Array) -> Fidelity:
    """For a page with no words."""
    size = largest_channel(cv2.absdiff(own, wanted))
    return Fidelity.EXACT if ((size > 0) & (size < 6)).mean() < 0.002 else Fidelity.FOREIGN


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
