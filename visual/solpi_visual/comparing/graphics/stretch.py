"""A scaling and a move along each axis, and what it accounts for."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from solpi_visual.comparing.graphics.change import Change
from solpi_visual.imaging.arrays import (
    Array,
    bands,
    largest_channel,
    local_range,
    outside_range,
    square,
)
from solpi_visual.imaging.geometry import Box

SLACK = 1.6
"""Things are drawn at whole pixels, each rounded its own way."""
_STRAY_COLOUR = 30


@dataclass(frozen=True)
class Stretch:
    """Takes a coordinate `v` of the render to `v * scale + offset`, for x and for y."""

    scale: tuple[float, float] = 1, 1
    offset: tuple[float, float] = 0, 0

    @classmethod
    def of(cls, change: Change) -> "Stretch":
        assert change.actual and change.shifts
        edges, shifts = change.actual.edges, change.shifts
        x, y = ((shifts[i + 2] - shifts[i]) / (edges[i + 2] - edges[i]) for i in (0, 1))
        return cls((1 + x, 1 + y), (shifts[0] - x * edges[0], shifts[1] - y * edges[1]))

    def along(self, axis: int, scale: float, offset: float) -> "Stretch":
        """This one, but for one axis."""
        if axis:
            return Stretch((self.scale[0], scale), (self.offset[0], offset))
        return Stretch((scale, self.scale[1]), (offset, self.offset[1]))

    def shift(self, axis: int, value: float) -> float:
        return value * (self.scale[axis] - 1) + self.offset[axis]

    def of_point(self, x: float, y: float) -> tuple[float, float]:
        return x + self.shift(0, x), y + self.shift(1, y)

    def taken_from(self, change: Change) -> Change:
        """What is left of a change once this has been done."""
        if not (change.actual and change.shifts and change.ratio):
            return change
        done = [self.shift(n % 2, edge) for n, edge in enumerate(change.actual.edges)]
        rest = np.subtract(change.shifts, done)
        left, top, right, bottom = (rest * (np.abs(rest) > 1)).tolist()
        wide, tall = (round(r / s, 3) for r, s in zip(change.ratio, self.scale, strict=True))
        moved = left * right > 0 or top * bottom > 0
        kinds = tuple(kind for kind in change.kinds if moved or kind != "moved") or change.kinds
        return replace(change, kinds=kinds, shifts=(left, top, right, bottom), ratio=(wide, tall))

    def carries(self, change: Change, anchors: tuple[float, ...] = ()) -> bool:
        """Whether each edge goes where this takes it or its middle, or keeps to an anchor."""
        if not (change.actual and change.shifts) or "reshaped" in change.kinds:
            return False
        if change.actual.is_text and "resized" in change.kinds:
            return False
        edges, shifts = change.actual.edges, change.shifts
        for axis in (0, 1):
            start, end = edges[axis::2]
            rigid = [
                self.shift(axis, v) for v in (start, (start + end) / 2, end, *anchors[axis::2])
            ]
            options = [(rigid[0], rigid[2]), *((shift, shift) for shift in rigid)]
            if np.abs(np.subtract(options, shifts[axis::2])).max(axis=1).min() > SLACK:
                return False
        return True


def stray_pixels(stretch: Stretch, box: Box, reference: Array, render: Array) -> Array:
    """In `box` of the render, the pixels with a colour that the other picture lacks nearby."""
    actual = render[box[1] : box[3], box[0] : box[2]]
    left = np.zeros(actual.shape[:2], np.uint8)
    for band, own in bands(actual, 8):
        origin = box[0], box[1] + band.start
        matrix = np.c_[np.diag(stretch.scale), stretch.of_point(*origin)]
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST
        size = actual[band].shape[1::-1]
        wanted = cv2.warpAffine(
            reference, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE
        )
        stray = cv2.max(_stray(wanted, actual[band]), _stray(actual[band], wanted))
        left[band][own] = cv2.dilate((stray > _STRAY_COLOUR).view(np.uint8), square(7))[own]
    return left


def _stray(one: Array, other: Array) -> Array:
    # A thin stroke is paler if it falls between two pixels.
    return cv2.subtract(outside_range(one, other, 7), largest_channel(local_range(other, 7)) // 3)
