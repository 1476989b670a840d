"""Segment two pictures of a scene, to measure the whole shape behind a patch of difference."""

import math
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np

from solpi_visual.comparing.colours import SAME_COLOUR, colour_gap, typical_colour
from solpi_visual.comparing.difference import Patch
from solpi_visual.imaging.arrays import (
    Array,
    box_around,
    filled,
    largest_channel,
    quantile,
    size_of_array,
    window,
)
from solpi_visual.imaging.geometry import Box, overlap, padded, scaled, size_of, within

_SQUARE = np.ones((3, 3), np.uint8)
_WITHIN = 0.4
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
    """Its tint, which sets it apart from its surroundings."""

    def scaled(self, factor: float) -> "Shape":
        (x, y), (width, height) = self.centre, self.size
        centre, size = (x * factor, y * factor), (width * factor, height * factor)
        return replace(self, bbox=scaled(self.bbox, factor), centre=centre, size=size)


def _tints(picture: Array) -> Array:
    """Colour without brightness, so that an object's lit and shaded sides are one surface."""
    soft = cv2.GaussianBlur(picture, (5, 5), 0)
    cv2.add(soft, (4, 4, 4, 0), soft)
    return cv2.divide(soft, cv2.transform(soft, np.full((3, 3), 1 / 3)), soft, scale=100)


def _areas(labels: Array, count: int) -> Array:
    """By runs of one label, which is several times faster than by pixels."""
    flat = labels.ravel()
    ends = np.append(np.flatnonzero(flat[1:] != flat[:-1]), flat.size - 1)
    return np.bincount(flat[ends], np.diff(ends, prepend=-1), count)


class Surfaces:
    """A picture divided into smooth areas along its edges."""

    OBJECT = 0.06
    """A surface that covers less than this share of the picture is no floor or wall."""

    def __init__(self, picture: Array) -> None:
        self.picture, self._signatures = picture, _tints(picture)
        self.size = size_of_array(picture)
        edges = largest_channel(cv2.morphologyEx(self._signatures, cv2.MORPH_GRADIENT, _SQUARE))
        smooth = (edges <= 3 + 2 * int(quantile(edges[::9, ::9]))).view(np.uint8)
        count, self._labels = cv2.connectedComponents(smooth, connectivity=4)
        self._areas = _areas(self._labels, count)
        self.shape = cache(self._measure)

    def touched(self, patch: Patch) -> dict[int, float]:
        """The labels of the surfaces at `patch`, each scored by how well it explains the patch."""
        box = padded(patch.box, 3, self.size)
        near = np.zeros(size_of(box)[::-1], np.uint8)
        near[window(within(patch.box, box))] = patch.mask
        near = cv2.dilate(near, _SQUARE, iterations=3).view(bool)
        counts = np.bincount(self._labels[window(box)][near], minlength=len(self._areas))
        real = np.flatnonzero(counts * (self._areas < _BACKGROUND * self._labels.size))
        return {int(n): float(counts[n] ** 2 / self._areas[n]) for n in real if n}

    def host(self, patch: Patch) -> float:
        """If `patch` lies within a much larger surface, that one's share of the picture."""
        counts = np.bincount(self._labels[window(patch.box)][patch.mask], minlength=2)
        label = int(counts[1:].argmax()) + 1
        if counts[label] <= _WITHIN * counts.sum():
            return 0
        area = int(self._areas[label])
        return area / self._labels.size if area > 3 * counts.sum() else 0

    def _measure(self, label: int) -> Shape:
        """Edge pixels count by how much of them is covered, which gives sub-pixel figures."""
        box = padded(box_around(self._labels == label), 5, self.size)
        signatures, core = self._signatures[window(box)], self._labels[window(box)] == label
        signature = typical_colour(_pixels(signatures, core))
        distance = largest_channel(cv2.absdiff(signatures, np.full_like(signatures, signature)))
        surround = np.maximum(cv2.dilate(distance, _SQUARE), 1)
        solid = filled(core)  # What lies on top of an object must not shift its centre.
        cover = np.where(solid, 1, 1 - distance / surround) * _rim(solid, distance)
        moments = cv2.moments(cover.astype(float))  # Two columns of float32 would be points.
        centre = [box[i] + 0.5 + moments[m] / moments["m00"] for i, m in enumerate(("m10", "m01"))]
        sides = [math.sqrt(12 * moments[m] / moments["m00"] + 1) for m in ("mu20", "mu02")]
        bbox = box_around(cover >= 0.4, box)
        colour = typical_colour(_pixels(self.picture[window(box)], core))
        return Shape(bbox, (centre[0], centre[1]), (sides[0], sides[1]), colour, signature)


def _pixels(picture: Array, mask: Array) -> Array:
    """`picture[mask]`, which is slow for several channels."""
    return picture.reshape(-1, 3).compress(mask.ravel(), axis=0)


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


def _covers(shape: Shape, patch: Patch) -> bool:
    """A fleck of texture inside a large patch is not what changed."""
    return math.prod(size_of(shape.bbox)) >= 0.15 * int(patch.mask.sum())


def _alike(one: Shape, other: Shape) -> bool:
    return colour_gap(one.signature, other.signature) <= SAME_COLOUR


def _counterpart(anchor: Shape, candidates: set[Shape]) -> Shape | None:
    """Prefer the same box, then the closest shape of the same colour, then an overlapping one."""

    def unlikeness(shape: Shape) -> float:
        growth = sum(abs(math.log(a / b)) for a, b in zip(anchor.size, shape.size, strict=True))
        return growth + math.dist(anchor.centre, shape.centre) / (4 * max(anchor.size) + 40)

    twins = [s for s in candidates if overlap(anchor.bbox, s.bbox) > 0.9]
    alike = [s for s in candidates if _alike(anchor, s) and unlikeness(s) < 1.1]
    near = [s for s in candidates if overlap(anchor.bbox, s.bbox) > 0.35]
    return min(
        twins or [s for s in alike if s in near] or alike or near,
        key=lambda s: (unlikeness(s), s.bbox),
        default=None,
    )
