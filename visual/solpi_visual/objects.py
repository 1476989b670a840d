"""Find the whole object behind a patch of difference, in both pictures, and measure it."""

import math
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from solpi_visual.difference import Array, Patch, box_of, largest_channel, window
from solpi_visual.geometry import Box, padded, size_of

_SQUARE = np.ones((3, 3), np.uint8)
_SAME_COLOUR = 14
_BACKGROUND = 0.4
"""A surface that covers more of the picture than this is no object."""


@dataclass(frozen=True)
class Shape:
    """An object as one picture shows it."""

    bbox: Box
    centre: tuple[float, float]
    size: tuple[float, float]
    """The sides of the rectangle that has the same spread."""
    colour: tuple[int, int, int]


class Surfaces:
    """A picture divided into smooth areas along its edges."""

    def __init__(self, picture: Array, noise: float) -> None:
        self.picture = cv2.medianBlur(cv2.blur(picture, (3, 3)), 5) if noise > 1 else picture
        self.size = picture.shape[1], picture.shape[0]
        edges = largest_channel(cv2.morphologyEx(self.picture, cv2.MORPH_GRADIENT, _SQUARE))
        smooth = (edges <= 6 + noise).view(np.uint8)
        self._stats: Array
        _, self._labels, self._stats, _ = cv2.connectedComponentsWithStats(smooth, connectivity=4)
        self.shape = cache(self._measure)

    def touched(self, patch: Patch) -> dict[int, float]:
        """The objects at `patch`, each with how well it accounts for the patch."""
        box = padded(patch.box, 3, self.size)
        near = np.zeros(size_of(box)[::-1], np.uint8)
        near[window(_within(patch.box, box))] = patch.mask
        near = cv2.dilate(near, _SQUARE, iterations=3).view(bool)
        labels, counts = np.unique(self._labels[window(box)][near], return_counts=True)
        areas = self._stats[:, cv2.CC_STAT_AREA].take(labels.astype(int))
        real = (labels > 0) & (areas < _BACKGROUND * self._labels.size)
        return dict(
            zip(labels[real].tolist(), (counts[real] ** 2 / areas[real]).tolist(), strict=True)
        )

    def _measure(self, label: int) -> Shape:
        """Edge pixels count by how much of them is covered, which gives sub-pixel figures."""
        box = padded(box_of(self._stats[label]), 5, self.size)
        pixels, core = self.picture[window(box)], self._labels[window(box)] == label
        red, green, blue = map(
            int, np.median(pixels[core][:: max(1, int(core.sum()) // 500)], axis=0)
        )
        distance = largest_channel(cv2.absdiff(pixels, np.full_like(pixels, (red, green, blue))))
        surround = np.maximum(cv2.dilate(distance, _SQUARE), 1)
        solid = _filled(core)
        cover = np.where(solid, 1, 1 - distance / surround) * _rim(solid, distance)
        moments = cv2.moments(cover.astype(np.float32))
        centre = [box[i] + 0.5 + moments[m] / moments["m00"] for i, m in enumerate(("m10", "m01"))]
        sides = [math.sqrt(12 * moments[m] / moments["m00"] + 1) for m in ("mu20", "mu02")]
        left, top, right, bottom = box_of(np.array(cv2.boundingRect((cover >= 0.4).view(np.uint8))))
        bbox = box[0] + left, box[1] + top, box[0] + right, box[1] + bottom
        return Shape(bbox, (centre[0], centre[1]), (sides[0], sides[1]), (red, green, blue))


def _within(inner: Box, outer: Box) -> Box:
    return inner[0] - outer[0], inner[1] - outer[1], inner[2] - outer[0], inner[3] - outer[1]


def _filled(core: Array) -> Array:
    """Whatever lies on top of an object must not shift its centre."""
    outlines, _ = cv2.findContours(core.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(np.zeros(core.shape, np.uint8), outlines, -1, 1, cv2.FILLED).view(bool)


def _rim(solid: Array, distance: Array) -> Array:
    """The core, the pixels of its colour around it, and the blended ones just beyond."""
    own = solid | (
        cv2.dilate(solid.view(np.uint8), _SQUARE, iterations=4).view(bool) & (distance <= 6)
    )
    return cv2.dilate(own.view(np.uint8), _SQUARE)


Pair = tuple[Shape | None, Shape | None]
"""One object in the reference and in the render. None where it is absent."""


def pair_up(patches: list[Patch], reference: Surfaces, render: Surfaces) -> list[Pair]:
    """For each patch, the object that explains it; (None, None) if no object does."""
    sides = reference, render
    touched = [[side.touched(patch) for patch in patches] for side in sides]
    changed = [
        {side.shape(label) for found in seen for label in _best(found)}
        for side, seen in zip(sides, touched, strict=True)
    ]
    changed = [changed[0] - changed[1], changed[1] - changed[0]]
    pairs: list[Pair] = []
    for index, patch in enumerate(patches):
        ranked = [
            (touched[side][index][label], side, shape)
            for side in (0, 1)
            for label in _best(touched[side][index])
            if (shape := sides[side].shape(label)) in changed[side] and _covers(shape, patch)
        ]
        if not ranked:
            pairs.append((None, None))
            continue
        _, side, anchor = max(ranked, key=lambda choice: choice[0])
        other = _counterpart(anchor, changed[1 - side])
        pairs.append((other, anchor) if side else (anchor, other))
    return pairs


def _best(scores: dict[int, float]) -> list[int]:
    return sorted(scores, key=lambda label: -scores[label])[:3]


def _area(box: Box) -> int:
    return max(0, box[2] - box[0]) * max(0, box[3] - box[1])


def _shared(one: Box, other: Box) -> int:
    return _area(
        (max(one[0], other[0]), max(one[1], other[1]), min(one[2], other[2]), min(one[3], other[3]))
    )


def _covers(shape: Shape, patch: Patch) -> bool:
    """A fleck of texture inside a large patch is not what changed."""
    return _area(shape.bbox) >= 0.15 * int(patch.mask.sum())


def same_colour(one: Shape, other: Shape, tolerance: int = _SAME_COLOUR) -> bool:
    return all(abs(a - b) <= tolerance for a, b in zip(one.colour, other.colour, strict=True))


def _counterpart(anchor: Shape, candidates: set[Shape]) -> Shape | None:
    """The same outline, else the nearest of the same colour, else one in much the same place."""

    def overlap(shape: Shape) -> float:
        shared = _shared(anchor.bbox, shape.bbox)
        return shared / (_area(anchor.bbox) + _area(shape.bbox) - shared)

    def unlikeness(shape: Shape) -> float:
        growth = sum(abs(math.log(a / b)) for a, b in zip(anchor.size, shape.size, strict=True))
        return growth + math.dist(anchor.centre, shape.centre) / (4 * max(anchor.size) + 40)

    twins = [s for s in candidates if overlap(s) > 0.9]
    alike = [s for s in candidates if same_colour(anchor, s) and unlikeness(s) < 4]
    near = [s for s in candidates if overlap(s) > 0.35]
    return min(twins or alike or near, key=lambda s: (unlikeness(s), s.bbox), default=None)
