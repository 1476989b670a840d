"""Find the pixels in which two graphics differ, other than by anti-aliasing or compression."""

from dataclasses import dataclass

import cv2
import numpy as np

from solpi_visual.imaging.arrays import (
    Array,
    bands,
    largest_channel,
    local_range,
    outside_range,
    square,
    without_specks,
)

FLOOR, LOSSY_FLOOR = 3, 7
"""The least difference of colour that counts, in 8-bit levels."""
_EDGE = 40
_MIN_SLACK, _MAX_SLACK = 0.05, 0.27
"""Once blurred, an edge that is half a pixel off differs by less than this of its contrast."""
_BLOCK = 17
"""JPEG spreads an edge's error over a block."""
_RINGING = np.array([[0.05, 0.05, 0.05], [0.02, 0.35, 0.08], [0.02, 0.08, 0.35]])
"""How much of a block's contrast it may get wrong, from and to Y, Cr and Cb."""
_RIPPLED_EDGES, _REDRAWN_EDGES = 0.1, 0.3
"""The shares of edge pixels that show compression, and another way of drawing."""
_MILD_RIPPLE = 4
_OVERSHOOT = 0.04
"""Of an edge's contrast, beside it, once resampled."""
_SPECK = 12


@dataclass(frozen=True)
class Quality:
    """How differently two pictures were made."""

    slack: float = 0
    """By what share of its contrast an edge may be off."""
    loss: float = 0
    """How strongly one is compressed, from 1 for mildly; 0 if neither is."""
    aliased: bool = False
    """Whether only one is anti-aliased."""


@dataclass(frozen=True)
class Changed:
    mask: Array
    floor: float
    exact: bool
    """Whether both were drawn the same way, so that even part of a pixel counts."""
    lossy: bool


@dataclass(frozen=True)
class _Evidence:
    edges: int
    ripples: Array
    """The differences near edges, where one picture is plain and the other faintly uneven."""
    errors: Array
    """For edges that are off by less than half a pixel, by what share of their contrast."""
    blended: tuple[int, int]
    """How many of those each picture anti-aliases."""


def find(reference: Array, render: Array, sensitivity: float, resampled: bool) -> Changed:
    mask = np.zeros(render.shape[:2], np.uint8)
    parts = list(bands(render, _BLOCK))
    quality = _quality([_evidence(reference[b], render[b]) for b, _ in parts], resampled)
    floor = (LOSSY_FLOOR if quality.loss else FLOOR) / sensitivity
    for band, own in parts:
        differs = largest_channel(cv2.absdiff(reference[band], render[band])) > floor
        if quality.slack and differs.any():
            differs &= _beyond(reference[band], render[band], quality, floor, sensitivity)
        mask[band][own] = differs[own]
    return Changed(mask, floor, exact=not quality.slack, lossy=quality.loss > 0)


def _evidence(reference: Array, render: Array) -> _Evidence:
    one, other = (cv2.cvtColor(p, cv2.COLOR_RGB2GRAY) for p in (reference, render))
    ranges, size = (local_range(one), local_range(other)), cv2.absdiff(one, other)
    least, most = cv2.min(*ranges), cv2.max(*ranges)
    edges = least > _EDGE
    beside = cv2.dilate(edges.view(np.uint8), square(9)).view(bool)
    rippled = beside & (least == 0) & (most > 1) & (most < _EDGE) & (size > 0)
    blurred = cv2.absdiff(_blurred(one), _blurred(other))
    contrast = cv2.min(local_range(one, 5), local_range(other, 5))
    gross = blurred > cv2.convertScaleAbs(contrast, alpha=_MAX_SLACK, beta=LOSSY_FLOOR)
    slight = edges & (size > FLOOR) & (cv2.dilate(gross.view(np.uint8), square(5)) == 0)
    blended = int(_is_blended(one)[slight].sum()), int(_is_blended(other)[slight].sum())
    errors = (blurred[slight] / contrast[slight]).astype(np.float32)
    return _Evidence(int(edges.sum()), size[rippled], errors, blended)


def _is_blended(grey: Array) -> Array:
    return (cv2.erode(grey, square(3)) < grey) & (grey < cv2.dilate(grey, square(3)))


def _quality(evidence: list[_Evidence], resampled: bool) -> Quality:
    edges = sum(each.edges for each in evidence) + 1
    ripples = np.concatenate([each.ripples for each in evidence])
    # Faint lines are uneven too, but not by just a level or two.
    lossy = len(ripples) > _RIPPLED_EDGES * edges and np.mean(ripples <= FLOOR) > 0.1
    loss = max(1, float(ripples.mean()) / _MILD_RIPPLE) if lossy else 0
    fewer, more = sorted(sum(each.blended[side] for each in evidence) for side in (0, 1))
    aliased = more > 3 * fewer + 0.01 * edges
    if resampled or aliased:
        return Quality(_MAX_SLACK, loss, aliased and not loss)
    errors = np.concatenate([[0], *(each.errors for each in evidence)])
    if not lossy and len(errors) < _REDRAWN_EDGES * edges:
        return Quality()
    return Quality(float(np.clip(3 * np.percentile(errors, 90), _MIN_SLACK, _MAX_SLACK)), loss)


def _beyond(
    reference: Array, render: Array, quality: Quality, floor: float, sensitivity: float
) -> Array:
    """Where the blurred pictures differ by more than the edges nearby account for."""
    one, other = (cv2.cvtColor(p, cv2.COLOR_RGB2YCrCb) for p in (reference, render))
    contrast = cv2.min(local_range(one, 5), local_range(other, 5))
    block = cv2.max(local_range(one, _BLOCK), local_range(other, _BLOCK))
    ringing = _RINGING * quality.loss if quality.loss else np.eye(3) * _OVERSHOOT
    share = sensitivity**-0.5
    limit = cv2.addWeighted(
        contrast, quality.slack * share, cv2.transform(block, ringing), share, 0.7 * floor
    )
    beyond = largest_channel(cv2.subtract(cv2.absdiff(_blurred(one), _blurred(other)), limit)) > 0
    if quality.aliased:  # Each program has its own rule for which pixels an outline covers.
        stray = cv2.max(outside_range(one, other, 3), outside_range(other, one, 3)) > floor
        beyond &= cv2.dilate(stray.view(np.uint8), square(3)).view(bool)
    # The allowance for edges shrinks what does differ.
    grown = cv2.dilate(beyond.view(np.uint8), square(3))
    return without_specks(grown, _SPECK / sensitivity).view(bool)


def _blurred(image: Array) -> Array:
    return cv2.GaussianBlur(image, (5, 5), 1.1)
