"""Segment both pictures to find and measure the whole shape behind a patch of difference."""

import math
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from solpi_visual.comparing.difference import Patch
from solpi_visual.imaging.arrays import Array, box_of, largest_channel, size_of_array, window
from solpi_visual.imaging.geometry import Box, overlap, padded, size_of

_SQUARE = np.ones((3, 3), np.uint8)
_SAME_COLOUR = 14
_BACKGROUND = 0.4
"""A surface that covers more than this share of the picture is background."""


@dataclass(frozen=True)
class Shape:
    """An object as one picture shows it."""

    bbox: Box
    centre: tuple[float, float]
    size: tuple[float, float]
    """The sides of the rectangle with the same second moments."""
    colour: tuple[int, ...]
    signature: tuple[int, ...]
    """What sets it apart from its surroundings: its colour, or in a shaded scene its tint."""
    outline: bytes
    """Its silhouette on a small grid, whatever its place and size."""

    def resembles(self, other: "Shape") -> bool:
        """Whether the silhouettes match. If not, it was reshaped or is partly hidden."""
        one, two = (np.frombuffer(shape.outline, np.uint8).astype(int) for shape in (self, other))
        return bool(np.abs(one - two).mean() < 255 * (0.02 + 0.6 / min(*self.size, *other.size)))


def is_flat(picture: Array) -> bool:
    """Whether it is a graphic of plain colours, and not a shaded or noisy scene."""
    rows = picture[::8].astype(np.int16)
    steps = np.abs(rows[:, 3:] - rows[:, :-3]).max(axis=2)
    return bool(((steps > 0) & (steps < 6)).sum() <= 0.04 * steps.size)


def typical_colour(pixels: Array) -> tuple[int, ...]:
    sample = np.sort(pixels[:: len(pixels) // 500 + 1], axis=0)
    return tuple(sample[len(sample) // 2].tolist())


def colour_gap(one: tuple[int, ...], other: tuple[int, ...]) -> int:
    return max(abs(a - b) for a, b in zip(one, other, strict=True))


def _tints(picture: Array) -> Array:
    """Colour without brightness, so that an object's lit and shaded sides are one surface."""
    soft = cv2.GaussianBlur(picture, (5, 5), 0)
    total = cv2.transform(soft, np.full((3, 3), 1 / 3))
    return cv2.divide(cv2.add(soft, (4, 4, 4, 0)), cv2.add(total, (4, 4, 4, 0)), scale=100)


class Surfaces:
    """A picture divided into smooth areas along its edges."""

    def __init__(self, picture: Array, flat: bool) -> None:
        self._picture, self._signatures = picture, picture if flat else _tints(picture)
        self.size, self.flat = size_of_array(picture), flat
        edges = largest_channel(cv2.morphologyEx(self._signatures, cv2.MORPH_GRADIENT, _SQUARE))
        smooth = (edges <= (6 if flat else 3 + 2 * np.median(edges[::9, ::9]))).view(np.uint8)
        self._stats: Array
        _, self._labels, self._stats, _ = cv2.connectedComponentsWithStats(smooth, connectivity=4)
        self.shape = cache(self._measure)

    def touched(self, patch: Patch) -> dict[int, float]:
        """The labels of the surfaces at `patch`, each scored by how well it explains the patch."""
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
        signatures, core = self._signatures[window(box)], self._labels[window(box)] == label
        signature = typical_colour(signatures[core])
        distance = largest_channel(cv2.absdiff(signatures, np.full_like(signatures, signature)))
        surround = np.maximum(cv2.dilate(distance, _SQUARE), 1)
        solid = _filled(core)
        cover = np.where(solid, 1, 1 - distance / surround) * _rim(solid, distance)
        moments = cv2.moments(cover.astype(np.float32))
        centre = [box[i] + 0.5 + moments[m] / moments["m00"] for i, m in enumerate(("m10", "m01"))]
        sides = [math.sqrt(12 * moments[m] / moments["m00"] + 1) for m in ("mu20", "mu02")]
        bbox = box_of(cv2.boundingRect((cover >= 0.4).view(np.uint8)), box)
        outline = cv2.resize(
            (cover * 255).astype(np.uint8)[window(_within(bbox, box))],
            (12, 12),
            interpolation=cv2.INTER_AREA,
        )
        colour = typical_colour(self._picture[window(box)][core])
        return Shape(
            bbox, (centre[0], centre[1]), (sides[0], sides[1]), colour, signature, outline.tobytes()
        )


def _within(inner: Box, outer: Box) -> Box:
    return inner[0] - outer[0], inner[1] - outer[1], inner[2] - outer[0], inner[3] - outer[1]


def _filled(core: Array) -> Array:
    """Fill holes, so that whatever lies on top of an object does not shift its centre."""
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
        other = _counterpart(anchor, changed[1 - side], reference.flat)
        pairs.append((other, anchor) if side else (anchor, other))
    return pairs


def _best(scores: dict[int, float]) -> list[int]:
    return sorted(scores, key=lambda label: -scores[label])[:3]


def _covers(shape: Shape, patch: Patch) -> bool:
    """A fleck of texture inside a large patch is not what changed."""
    return math.prod(size_of(shape.bbox)) >= 0.15 * int(patch.mask.sum())


def _alike(one: Shape, other: Shape) -> bool:
    return colour_gap(one.signature, other.signature) <= _SAME_COLOUR


def _counterpart(anchor: Shape, candidates: set[Shape], flat: bool) -> Shape | None:
    """Prefer the same box, then the closest shape of the same colour, then an overlapping one."""

    def unlikeness(shape: Shape) -> float:
        growth = sum(abs(math.log(a / b)) for a, b in zip(anchor.size, shape.size, strict=True))
        return growth + math.dist(anchor.centre, shape.centre) / (4 * max(anchor.size) + 40)

    twins = [s for s in candidates if overlap(anchor.bbox, s.bbox) > 0.9]
    alike = [s for s in candidates if _alike(anchor, s) and unlikeness(s) < (4 if flat else 1.1)]
    near = [s for s in candidates if overlap(anchor.bbox, s.bbox) > 0.35]
    return min(
        twins or [s for s in alike if s in near] or alike or near,
        key=lambda s: (unlikeness(s), s.bbox),
        default=None,
    )
