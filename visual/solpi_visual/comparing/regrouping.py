"""Make one patch of each fault: part faults that touch, and join the flecks of a pattern."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np

from solpi_visual.comparing.difference import Patch
from solpi_visual.imaging.arrays import (
    Array,
    blobs,
    box_around,
    clusters,
    filled,
    largest_channel,
    quantile,
    size_of_array,
    square,
    window,
)
from solpi_visual.imaging.geometry import area_of, size_of, union, within

STRONG = 0.5
"""Shadows and reflections mostly have less than this share of a patch's contrast."""
SWELL = 1.15
"""A lobe is so many times as thick as the neck that joins it to the next."""
THINNEST = 2
PIECE = 0.3
"""Two lobes that each fill this much of their common box are the two sides of one object."""
PATTERN, FLECK_REACH = 6, 3
"""So many patches or lobes, each within this reach of the next, are one pattern."""
_MAX_SPLIT, _MAX_LOBES = 12, 12
"""These only bound the work."""
_NECKS = 24, 16, 11, 8, 6, 4, 3, 2, 1, 0


def regrouped(patches: list[Patch], reference: Array, render: Array) -> list[Patch]:
    """The heaviest first, as in `patches`."""
    reaches = [(FLECK_REACH, FLECK_REACH)] * len(patches)
    found = []
    for group in clusters([each.box for each in patches], reaches, size_of_array(render)):
        if len(group) >= PATTERN:
            found.append(_joined([patches[n] for n in group]))
            continue
        for n in group:
            found += _split(patches[n], reference, render) if n < _MAX_SPLIT else [patches[n]]
    return sorted(found, key=lambda patch: -patch.weight)


def _joined(patches: list[Patch]) -> Patch:
    box = union(*(each.box for each in patches))
    mask = np.zeros(size_of(box)[::-1], bool)
    for each in patches:
        mask[window(within(each.box, box))] |= each.mask
    return Patch(box, mask, sum(each.weight for each in patches))


def _split(patch: Patch, reference: Array, render: Array) -> list[Patch]:
    """The first lobe is the strongest, and keeps all that is faint."""
    area = window(patch.box)
    soft = (cv2.GaussianBlur(picture[area], (5, 5), 0) for picture in (reference, render))
    size = largest_channel(cv2.absdiff(*soft)) * patch.mask
    strong = filled(size > STRONG * quantile(size[patch.mask], 0.8))
    lobes = sorted(_lobes(strong), key=lambda lobe: -int(size[lobe].sum()))
    rest, parts = patch.mask, []
    for lobe in _apart(lobes)[1:]:
        own = rest & cv2.dilate(lobe.view(np.uint8), square(3)).view(bool)
        if own.any() and (rest & ~own).any():
            parts.append(own)
            rest = rest & ~own
    if not 0 < len(parts) < PATTERN - 1:
        return [patch]
    shares = [(mask, float(size[mask].sum() / size.sum())) for mask in (rest, *parts)]
    return [replace(patch.part(mask), weight=patch.weight * share) for mask, share in shares]


def _lobes(mask: Array) -> list[Array]:
    """Each core grows back by as much as was worn off it."""
    cores = list(islice(_cores(mask), _MAX_LOBES))
    if len(cores) < 2:
        return []
    nearest = np.argmin([_depth(~core) - worn for core, worn in cores], axis=0)
    return [lobe for n in range(len(cores)) if (lobe := mask & (nearest == n)).any()]


def _cores(mask: Array) -> Iterator[tuple[Array, int]]:
    """What comes apart as the mask is worn down from its rim, and how much was worn off it."""
    depth = _depth(np.pad(mask, 1))[1:-1, 1:-1]
    taken: list[tuple[int, ...]] = []  # A core only grows, so one of its pixels stands for it.
    for worn in _NECKS:
        if (thick := depth >= max(THINNEST, SWELL * (worn + 0.5))).any():
            labels = cv2.connectedComponents((depth > worn).view(np.uint8))[1]
            for pixel in taken:
                thick &= labels != labels[pixel]
            while thick.any():
                taken.append(divmod(int(thick.argmax()), thick.shape[1]))
                yield (core := labels == labels[taken[-1]]), worn
                thick &= ~core


def _depth(mask: Array) -> Array:
    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3)


def _apart(lobes: list[Array]) -> list[Array]:
    """Join the lobes that are likely to be pieces of one object."""
    kept: list[Array] = []
    for lobe in lobes:
        whole = next((other for other in kept if _is_piece(lobe, other)), None)
        if whole is None:
            kept.append(lobe)
        else:
            whole |= lobe
    return kept


def _is_piece(lobe: Array, whole: Array) -> bool:
    boxes = [box_around(mask) for mask in (lobe, whole)]
    hull = cv2.convexHull(np.vstack(blobs(whole.view(np.uint8))))
    inside = cv2.pointPolygonTest(hull, np.argwhere(lobe).mean(axis=0)[::-1], False) > 0
    return bool(inside or min(map(area_of, boxes)) > PIECE * area_of(union(*boxes)))
