"""Find the pixels in which two graphics differ, other than by anti-aliasing or compression."""

from dataclasses import dataclass

import cv2
import numpy as np

from solpi_visual.imaging.arrays import Array, bands, largest_channel, local_range, square

FLOOR, LOSSY_FLOOR = 3, 7
"""The least difference of colour that counts, in 8-bit levels."""
_EDGE = 40
_MAX_SLACK = 0.27
"""Once blurred, an edge that is half a pixel off differs by less than this of its contrast."""
_BLOCK = 17
"""JPEG spreads an edge's error over a block."""
_RINGING = 0.04, 0.3, 0.3
"""How much of the contrast in a block it may get wrong, in Y, Cr and Cb."""
_RINGING_SHARE = 0.1


@dataclass(frozen=True)
class Changed:
    mask: Array
    floor: float
    exact: bool
    """Whether both were drawn the same way, so that even part of a pixel counts."""
    lossy: bool


@dataclass(frozen=True)
class _Evidence:
    """Counts of pixels that tell how two pictures were made."""

    edges: int
    rippled: int
    """Near an edge, plain in one picture and faintly uneven in the other."""
    errors: Array
    """For edges that are off by less than half a pixel, by what share of their contrast."""
    blended: tuple[int, int]
    """How many of those each picture anti-aliases."""


def find(reference: Array, render: Array, sensitivity: float, resampled: bool) -> Changed:
    mask = np.zeros(render.shape[:2], np.uint8)
    if np.array_equal(reference, render):
        return Changed(mask, FLOOR, exact=True, lossy=False)
    parts = list(bands(render, _BLOCK))
    lossy, slack = _quality([_evidence(reference[b], render[b]) for b, _ in parts], resampled)
    floor = (LOSSY_FLOOR if lossy else FLOOR) / sensitivity
    for band, own in parts:
        wanted, actual = reference[band], render[band]
        if slack:
            mask[band][own] = _beyond(wanted, actual, floor, slack / sensitivity**0.5, lossy)[own]
        else:
            mask[band][own] = (largest_channel(cv2.absdiff(wanted, actual)) > floor)[own]
    return Changed(mask, floor, not slack, lossy)


def _evidence(reference: Array, render: Array) -> _Evidence:
    greys = [cv2.cvtColor(p, cv2.COLOR_RGB2GRAY) for p in (reference, render)]
    one, other = (local_range(grey) for grey in greys)
    least, most, size = cv2.min(one, other), cv2.max(one, other), cv2.absdiff(*greys)
    edges = least > _EDGE
    beside = cv2.dilate(edges.view(np.uint8), square(9)).view(bool)
    rippled = beside & (least == 0) & (most > 1) & (most < _EDGE) & (size > 0)
    blurred = cv2.absdiff(*map(_blurred, greys))
    contrast = cv2.min(*(local_range(grey, 5) for grey in greys))
    gross = (blurred > cv2.convertScaleAbs(contrast, alpha=_MAX_SLACK, beta=LOSSY_FLOOR)).view(np.uint8)
    slight = edges & (size > FLOOR) & (cv2.dilate(gross, square(5)) == 0)
    first, second = (int(_is_blended(grey)[slight].sum()) for grey in greys)
    errors = (blurred[slight] / contrast[slight]).astype(np.float16)
    return _Evidence(int(edges.sum()), int(rippled.sum()), errors, (first, second))


def _is_blended(grey: Array) -> Array:
    return (cv2.erode(grey, square(3)) < grey) & (grey < cv2.dilate(grey, square(3)))


def _quality(evidence: list[_Evidence], resampled: bool) -> tuple[bool, float]:
    """Whether one is compressed, and by what share of its contrast an edge may be off."""
    edges = sum(each.edges for each in evidence) + 1
    lossy = sum(each.rippled for each in evidence) > _RINGING_SHARE * edges
    errors = np.concatenate([each.errors for each in evidence]).astype(np.float32)
    fewer, more = sorted(sum(each.blended[side] for each in evidence) for side in (0, 1))
    if resampled or more > 3 * fewer + 0.01 * edges:
        return lossy, _MAX_SLACK
    if not lossy and len(errors) < 0.3 * edges:
        return False, 0
    return lossy, float(np.clip(3 * np.percentile(np.append(errors, 0), 90), 0.05, _MAX_SLACK))


def _beyond(reference: Array, render: Array, floor: float, slack: float, lossy: bool) -> Array:
    """Where the blurred pictures differ by more than the edges nearby account for."""
    pair = [cv2.cvtColor(p, cv2.COLOR_RGB2YCrCb) for p in (reference, render)]
    contrast = cv2.min(*(local_range(p, 5) for p in pair))
    limit = cv2.convertScaleAbs(contrast, alpha=slack, beta=floor * 0.7)
    if lossy:
        block = cv2.max(*(local_range(p, _BLOCK) for p in pair))
        limit = cv2.add(limit, cv2.transform(block, np.array([[_RINGING[0], 0, 0], [0.02, _RINGING[1], 0.05], [0.02, 0.05, _RINGING[2]]])))
    beyond = largest_channel(cv2.subtract(cv2.absdiff(*map(_blurred, pair)), limit)) > 0
    # Blurring spreads a difference, and the allowance for edges shrinks it.
    near = cv2.dilate(beyond.view(np.uint8), square(3)).view(bool)
    return near & (largest_channel(cv2.absdiff(reference, render)) > floor)


def _blurred(image: Array) -> Array:
    return cv2.GaussianBlur(image, (5, 5), 1.1)
