"""Find where two aligned pictures differ by more than their noise."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from solpi_visual.geometry import Box

Array = NDArray[Any]

_SCALES = ((1.0, 4.0), (2.0, 2.5), (4.0, 1.6))
"""Blur in pixels, and the least difference of 8-bit levels that counts after it."""
_SIGMAS = 6.0
_TILE = 16


@dataclass(frozen=True)
class Patch:
    """Touching pixels that differ."""

    box: Box
    mask: Array
    """Which pixels of `box` belong to it."""
    weight: float


@dataclass(frozen=True)
class Difference:
    patches: list[Patch]
    noise: float
    """The typical standard deviation of a pixel's difference, in 8-bit levels."""


def window(box: Box) -> tuple[slice, slice]:
    return slice(box[1], box[3]), slice(box[0], box[2])


def box_of(stats: Array) -> Box:
    left, top, width, height = map(int, stats[:4])
    return left, top, left + width, top + height


def largest_channel(image: Array) -> Array:
    first, second, third = cv2.split(image)
    return cv2.max(cv2.max(first, second), third)


def find(reference: Array, render: Array) -> Difference:
    delta = cv2.subtract(render, reference, dtype=cv2.CV_32F)
    noise = _local_noise(delta)
    score = np.zeros(delta.shape[:2], np.float32)
    for sigma, floor in _SCALES:
        blurred = largest_channel(np.abs(cv2.GaussianBlur(delta, (0, 0), sigma)))
        # Blurring divides the deviation of independent noise by 2 sigma sqrt(pi).
        limit = floor + _SIGMAS * noise / np.float32(2 * sigma * np.sqrt(np.pi))
        score = cv2.max(score, blurred / limit)
    return Difference(
        _patches(score, largest_channel(np.abs(delta)), noise), float(np.median(noise[::8, ::8]))
    )


def _local_noise(delta: Array) -> Array:
    """From fine detail, which noise has everywhere and a changed object only along its edge."""
    detail = largest_channel(cv2.convertScaleAbs(delta - cv2.blur(delta, (3, 3)), alpha=4))
    return np.asarray(cv2.medianBlur(detail, _TILE + 1), np.float32) / np.float32(4 * 0.7)


def _patches(score: Array, size: Array, noise: Array) -> list[Patch]:
    count, labels, stats, _ = cv2.connectedComponentsWithStats((score > 1).view(np.uint8))
    patches = []
    for label in range(1, count):
        box = box_of(stats[label])
        area = window(box)
        inside = labels[area] == label
        # The blur spreads a patch beyond the pixels that do differ.
        mask = inside & (size[area] > np.minimum(2 + 2 * noise[area], size[area][inside].max() / 2))
        left, top, right, bottom = box_of(np.array(cv2.boundingRect(mask.view(np.uint8))))
        if mask.any():
            tight = box[0] + left, box[1] + top, box[0] + right, box[1] + bottom
            patches.append(
                Patch(tight, mask[top:bottom, left:right], float((score[area][inside] - 1).sum()))
            )
    return sorted(patches, key=lambda patch: -patch.weight)
