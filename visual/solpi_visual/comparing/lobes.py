"""Part a patch of difference where two faults touch, or where a shadow joins them."""

from dataclasses import replace

import cv2
import numpy as np

from solpi_visual.comparing.difference import Patch
from solpi_visual.imaging.arrays import (
    Array,
    box_of,
    filled,
    largest_channel,
    square,
    window,
)
from solpi_visual.imaging.geometry import area_of, union

STRONG = 0.5
"""Shadows and reflections mostly have less than this share of a patch's contrast."""
SWELL = 1.15
"""A lobe is so many times as thick as the neck that joins it to the next."""
THINNEST = 2
PIECE = 0.3
"""Two lobes that each fill this much of their common box are the two sides of one object."""
_MAX_LOBES = 28
"""More than this is a pattern."""
_NECKS = 24, 16, 11, 8, 6, 4, 3, 2, 1, 0


def split(patch: Patch, reference: Array, render: Array) -> list[Patch]:
    """The first lobe is the strongest, and keeps all that is faint."""
    soft = (
        cv2.GaussianBlur(picture[window(patch.box)], (5, 5), 0) for picture in (reference, render)
    )
    size = largest_channel(cv2.absdiff(*soft)) * patch.mask
    strong = filled(size > STRONG * np.percentile(size[patch.mask], 80))
    lobes = sorted(_lobes(strong), key=lambda lobe: -int(size[lobe].sum()))
    rest, parts = patch.mask, []
    for lobe in _apart(lobes)[1:]:
        own = rest & cv2.dilate(lobe.view(np.uint8), square(3)).view(bool)
        if own.any() and (rest & ~own).any():
            parts.append(own)
            rest = rest & ~own
    if not parts:
        return [patch]
    shares = [(mask, float(size[mask].sum() / size.sum())) for mask in (rest, *parts)]
    return [replace(patch.part(mask), weight=patch.weight * share) for mask, share in shares]


def _lobes(mask: Array) -> list[Array]:
    """Wear the mask down from its rim. What comes apart, and is thick enough, is a lobe's core."""
    depth = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    labels: Array
    cores, deepest = np.zeros_like(mask), depth.max()
    for neck in _NECKS:
        if (least := max(THINNEST, SWELL * (neck + 0.5))) <= deepest:
            count, labels = cv2.connectedComponents((depth > neck).view(np.uint8))
            is_new = np.zeros(count, bool)
            is_new[labels[depth >= least]] = True
            is_new[labels[cores]] = False
            cores |= is_new[labels]
    count = cv2.connectedComponents(cores.view(np.uint8))[0] - 1
    if not 1 < count <= _MAX_LOBES:
        return []
    nearest = cv2.distanceTransformWithLabels((~cores).view(np.uint8), cv2.DIST_L2, 3)[1]
    return [lobe for label in range(1, count + 1) if (lobe := mask & (nearest == label)).any()]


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
    boxes = [box_of(cv2.boundingRect(mask.view(np.uint8))) for mask in (lobe, whole)]
    within = lobe[window(boxes[1])].sum() > lobe.sum() / 2
    return bool(within or min(map(area_of, boxes)) > PIECE * area_of(union(*boxes)))
