"""Find differences of the whole frame: a shift, the exposure, or another viewpoint."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from solpi_visual.imaging.arrays import (
    LINEAR,
    Array,
    grey,
    largest_channel,
    quantile,
    shrunk,
    size_of_array,
)

_MIN_CORNERS = 8
_MIN_SHIFT = 0.3
_MIN_GAIN = 0.015
_AGREE = 0.03

Gain = tuple[float, float, float]


@dataclass(frozen=True)
class Motion:
    shift: tuple[float, float] | None = None
    """The shift that takes the render to the reference."""
    agreement: float = 1
    """The share of corners that stay put once the shift is undone."""
    other_view: bool = False
    """Whether most corners move together, but not by one shift."""


def track(start: Array, end: Array, points: Array, side: int = 21) -> Array:
    """Where `points` of the grey picture `start` are in `end`; NaN for those that are lost."""
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        start, end, points, points.copy(), winSize=(side, side), maxLevel=3
    )
    return np.where(found.reshape(-1, 1), moved.reshape(-1, 2), np.nan).astype(np.float32)


def _as_bright_as(wanted: Array, actual: Array) -> Array:
    return cv2.convertScaleAbs(actual, alpha=(cv2.mean(wanted)[0] + 1) / (cv2.mean(actual)[0] + 1))


def shift(reference: Array, render: Array) -> tuple[tuple[float, float] | None, bool]:
    """The shift of the whole frame, if any, and whether the two views fail to correspond."""
    wanted, actual = grey(reference), grey(render)
    found = _motion(wanted, actual)
    if found.shift and not _explains(found.shift, wanted, actual):
        return None, False
    lost = found.other_view or (found.agreement < 0.25 and _share_changed(reference, render) > 0.3)
    return found.shift, lost and not _edges_coincide(reference, render)


def _share_changed(wanted: Array, actual: Array) -> float:
    return float((largest_channel(cv2.absdiff(shrunk(wanted, 4), shrunk(actual, 4))) > 10).mean())


def _motion(wanted: Array, actual: Array) -> Motion:
    factor = max(2, round(actual.size**0.5) // 277)
    corners = cv2.goodFeaturesToTrack(cv2.blur(shrunk(actual, factor), (3, 3)), 60, 0.04, 10)
    if corners is None or len(corners) < _MIN_CORNERS:
        return Motion()
    points = ((corners.reshape(-1, 2) + 0.5) * factor).astype(np.float32)
    actual = _as_bright_as(wanted, actual)
    flow = np.nan_to_num(track(actual, wanted, points) - points, nan=1e4)
    tolerance = 0.4 * factor
    near = (np.linalg.norm(flow[:, None] - flow[None], axis=2) < tolerance) & (flow[:, 0] < 1e4)
    agreeing = near[near.sum(axis=1).argmax()]
    still = float((np.linalg.norm(flow, axis=1) < tolerance).mean())
    if not agreeing.any():
        return Motion(agreement=0)
    if still < 0.2:
        ends = np.where(flow < 1e4, points + flow, points[::-1])
        inliers = cv2.findHomography(points, ends, cv2.RANSAC, 1.5 * tolerance)[1]
        fits: Array = np.zeros(len(points), bool) if inliers is None else inliers.ravel() > 0
        if fits.sum() >= max(2 * _MIN_CORNERS, len(points) / 2, 2 * agreeing.sum()):
            return Motion(None, still, other_view=_spread_out(points[fits], actual))
    # One object that moved, however many corners it has, is not a shift of the frame.
    if agreeing.mean() < max(0.4, 2 * still) or not _spread_out(points[agreeing], actual):
        return Motion(_median_shift(flow, tolerance) if still > 0.6 else None, still)
    return Motion(_median_shift(flow[agreeing], np.inf), float(agreeing.mean()))


def _explains(shift: tuple[float, float], wanted: Array, actual: Array) -> bool:
    """A true shift fixes edges and breaks none. Otherwise only objects in the frame moved."""
    actual = _as_bright_as(wanted, actual)
    before, after = (
        cv2.absdiff(p, actual).astype(np.int16) for p in (wanted, unshifted(wanted, actual, shift))
    )
    return bool(((after > before + 12) & (before < 3)).sum() <= 0.1 * (before > after + 12).sum())


def _edges_coincide(reference: Array, render: Array) -> bool:
    """Whether the outlines agree, as they do if only the light or backdrop defeated tracking."""
    kernel = np.ones((3, 3), np.uint8)
    one, other = (
        cv2.min(largest_channel(cv2.morphologyEx(shrunk(p, 2), cv2.MORPH_GRADIENT, kernel)), 40)
        for p in (reference, render)
    )
    return bool(
        min(one.std(), other.std()) > 1
        and cv2.matchTemplate(one, other, cv2.TM_CCOEFF_NORMED)[0, 0] > 0.7
    )


def _median_shift(flow: Array, within: float) -> tuple[float, float] | None:
    dx, dy = map(_snapped, np.median(flow[np.linalg.norm(flow, axis=1) < within], axis=0).tolist())
    return (dx, dy) if np.hypot(dx, dy) >= _MIN_SHIFT else None


def _spread_out(points: Array, picture: Array) -> bool:
    return bool((np.ptp(points, axis=0) / size_of_array(picture)).max() > 0.45)


def _snapped(value: float) -> float:
    return float(round(value)) if abs(value - round(value)) < 0.15 else round(value, 1)


def unshifted(reference: Array, render: Array, shift: tuple[float, float]) -> Array:
    """Shift the reference onto the render. The uncovered border is filled from the render."""
    matrix = np.array([[1, 0, -shift[0]], [0, 1, -shift[1]]], np.float32)
    return cv2.warpAffine(
        reference, matrix, size_of_array(render), render.copy(), borderMode=cv2.BORDER_TRANSPARENT
    )


def exposure(reference: Array, render: Array) -> Gain | None:
    """The linear gain that takes the render to the reference, if most of its colours agree on one.

    Each colour has one vote, so that a recoloured backdrop does not pass for exposure.
    """
    factor = max(8, max(render.shape) // 80)
    halves = (
        cv2.resize(
            p, tuple((n + 1) // 2 for n in size_of_array(p)), interpolation=cv2.INTER_NEAREST
        )
        for p in (reference, render)
    )
    wanted, actual = (shrunk(cv2.LUT(p, LINEAR), factor // 2).reshape(-1, 3) for p in halves)
    usable = (np.minimum(wanted, actual) > 0.01) & (np.maximum(wanted, actual) < 0.85)
    _, voters = np.unique((np.sqrt(actual) * 24).astype(int) @ (1, 32, 1024), return_index=True)
    ratios = np.log((wanted + 1e-6) / (actual + 1e-6))
    gains = []
    for ratio, good in zip(ratios.T, usable.T, strict=True):
        votes = ratio[voters][good[voters]]
        if len(votes) < 6:
            return None
        middle = quantile(votes)
        tolerance = _AGREE + 0.1 * abs(middle)
        if (np.abs(votes - middle) < tolerance).mean() < 0.5:
            return None
        gains.append(
            round(math.exp(quantile(ratio[good & (np.abs(ratio - middle) < tolerance)])), 3)
        )
    real = max(abs(g - 1) for g in gains) >= _MIN_GAIN and _helps(
        np.array(gains), reference, render
    )
    return (gains[0], gains[1], gains[2]) if real else None


def _helps(gain: Array, reference: Array, render: Array) -> bool:
    """Whether the gain really helps. Resampling changes fine detail, but not mean levels."""
    wanted, actual = shrunk(reference, 8), shrunk(render, 8)
    closer = cv2.absdiff(wanted, _exposed(actual, gain)).astype(int) - cv2.absdiff(wanted, actual)
    # One backdrop may fill the frame, so a few areas that matched exactly outweigh it.
    broken = ((closer > 6) & (wanted == actual)).any(axis=2).mean()
    return bool((closer < 0).sum() > 2 * (closer > 0).sum() and broken < 0.01)


def equally_exposed(reference: Array, render: Array, gain: Gain) -> tuple[Array, Array]:
    """Only ever brighten, so that both clip to white alike."""
    factors = np.array(gain)
    return _exposed(reference, np.maximum(1, 1 / factors)), _exposed(render, np.maximum(1, factors))


def _exposed(pixels: Array, gain: Array) -> Array:
    levels = np.interp(LINEAR[:, None] * gain, LINEAR, np.arange(256))
    return cv2.LUT(pixels, levels.round().astype(np.uint8).reshape(256, 1, 3))
