"""Find the edges of a page's boxes in the reference, starting from the words that were found."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from solpi_visual.imaging.arrays import Array
from solpi_visual.pages.fidelity import Fidelity
from solpi_visual.pages.marks import INNER, OUTER, WIDTH, Marks, Y

_REACH, _BEYOND, _SAMPLES = 240, 3, 11
_OTHER_COLOURS, _WORST = 0.08, 0.45
"""What a match loses if only its shape agrees, and the most that it may lose in all."""
_PER_PIXEL, _MAX_BORDER_RATIO = 0.0012, 5


class EdgeLocator:
    def __init__(self, render: Array, reference: Array, fidelity: Fidelity) -> None:
        self._precise, self._pictures = fidelity >= Fidelity.COMPRESSED, [render, reference]
        exact = fidelity is Fidelity.EXACT
        self._noise, self._least_contrast = (0, 3) if exact else (3, 12)
        if not exact:  # JPEG keeps edges in brightness only.
            self._pictures = [
                cv2.cvtColor(p, cv2.COLOR_RGB2GRAY)[..., None] for p in self._pictures
            ]

    def locate(
        self, marks: Marks, layout: Array, now: Array, wanted: Array
    ) -> Iterator[tuple[int, int, float]]:
        """Yield a mark, a coordinate and its value in the reference. `wanted` has the words'."""
        moved = wanted - now
        found = np.flatnonzero(np.isfinite(wanted[:, 0]))
        anchors = [
            [np.vstack([each[chosen, :2], (0, 0)]) for each in (now, moved)]
            for chosen in (_on_first_lines(marks, found, now, wanted), found)
        ]
        for mark in np.flatnonzero(marks.kinds != "word").tolist():
            box, borders = now[mark, OUTER : OUTER + 4], layout[mark, 4:].astype(int)
            filled = marks.outlines[marks.elements[mark]][0] or marks.kinds[mark] == "picture"
            for side in (
                n for n in range(4) if (filled or borders[n]) and (box[2:] > box[:2]).all()
            ):
                centres, offsets = anchors[side % 2]
                guesses = _guesses(box, side, centres, offsets)
                if np.isfinite(
                    wanted[mark, WIDTH]
                ):  # A picture that was found tells its own edges.
                    guesses = moved[None, mark, :2].copy()
                    guesses[0, side % 2] += moved[mark, WIDTH + side % 2] / (2 if side > 1 else -2)
                along = _along(box, side % 2, marks.radius(mark, layout))
                bounds = _bounds(box, side, centres[:-1], offsets[:-1])
                places = self._side(side, int(box[side]), along, borders[side], guesses, bounds)
                yield from (
                    (mark, first + side, at)
                    for first, at in zip((OUTER, INNER), places, strict=False)
                )

    def _side(
        self, side: int, edge: int, along: Array, border: int, guesses: Array, bounds: Array
    ) -> Iterator[float]:
        """Yield where the outer edge is, and then the inner edge of its border."""
        axis, inward = side % 2, 1 if side < 2 else -1
        render, reference = (p if axis else p.swapaxes(0, 1) for p in self._pictures)
        at, there = round(edge + guesses[0, axis]), along + guesses[0, 1 - axis]
        if not (0 < at < len(reference) and there[0] < reference.shape[1]):
            return
        own, other = (
            _profile(render, along, edge, _BEYOND + border + 1),
            _profile(reference, there, at, _REACH),
        )
        middle, start, width = len(own) // 2, at - _REACH, border * inward
        rows = start + np.arange(len(other))
        other[(rows < bounds[0]) | (rows > bounds[1])] = np.nan
        outer = self._best(own, middle, inward, other, edge + guesses[:, axis] - start)
        if outer is not None:
            yield start + outer
            inner = self._best(own, middle + width, -inward, other, np.array([outer + width]))
            if width and inner is not None and 0 < (inner - outer) / width <= _MAX_BORDER_RATIO:
                yield start + inner

    def _best(
        self, render: Array, edge: int, inward: int, profile: Array, guesses: Array
    ) -> int | None:
        """Which row of `profile` is the row `edge` of `render`."""
        # Only one row on the inner side counts, so that a border of any width matches.
        before = _BEYOND if inward > 0 else 1
        rows = slice(edge - before, edge - before + _BEYOND + 1)
        own = np.abs(np.diff(render[rows], axis=0)).max(axis=1)
        if not own.max() >= self._least_contrast or own.argmax() != before - 1:
            return None
        if not self._precise:  # Scaling spreads an edge over two rows.
            render, profile = (cv2.GaussianBlur(each, (1, 3), 0) for each in (render, profile))
        windows = sliding_window_view(profile, _BEYOND + 1, axis=0).swapaxes(1, 2)
        colours = (np.abs(windows - render[rows]).max(axis=2) - self._noise).clip(0).mean(
            axis=1
        ) / own.max()
        shape = self._unlike_in_shape(windows, render[rows])
        distance = np.abs(before + np.arange(len(windows))[:, None] - guesses).min(axis=1)
        recoloured = shape + _OTHER_COLOURS + 5 * _PER_PIXEL * distance
        loss = (
            np.minimum(colours + shape / (2 if self._precise else 8), recoloured)
            + _PER_PIXEL * distance
        )
        loss = np.nan_to_num(
            loss + (0.03 if self._precise else 0.12) * (distance > 2 - self._precise), nan=1
        )
        return (
            before + int(loss.argmin()) if loss.min() < (_WORST if self._precise else 0.3) else None
        )

    def _unlike_in_shape(self, windows: Array, pattern: Array) -> Array:
        own, steps = (np.abs(np.diff(each, axis=-2)).max(axis=-1) for each in (pattern, windows))
        shares = [each / (each.max(axis=-1, keepdims=True) + 1e-3) for each in (own, steps)]
        faint = steps.max(axis=1) < self._least_contrast / (1 if self._precise else 3)
        return np.asarray(np.abs(shares[0] - shares[1]).mean(axis=1) + faint)


def _on_first_lines(marks: Marks, found: Array, now: Array, wanted: Array) -> Array:
    """Later words slide along their lines when those break elsewhere, which no edge does."""
    _, firsts, own = np.unique(marks.elements[found], return_index=True, return_inverse=True)
    level = (
        np.abs(each[found, Y] - each[found[firsts[own]], Y]) < _BEYOND for each in (now, wanted)
    )
    return np.asarray(found[np.logical_and(*level)])


def _guesses(box: Array, side: int, centres: Array, offsets: Array) -> Array:
    """The offsets of the words nearest to one side of a box, inside it and then outside."""
    edge = box.copy()
    edge[(side + 2) % 4] = box[side]
    distance = np.linalg.norm(centres - centres.clip(edge[:2], edge[2:]), axis=1)
    inside = ((centres >= box[:2]) & (centres <= box[2:])).all(axis=1)
    inner, outer = ((distance + 1e5 * other).argmin() for other in (~inside, inside))
    return np.vstack([offsets[inner], offsets[outer], *[(0, 0)] * (side % 2 == 0)])


def _bounds(box: Array, side: int, centres: Array, offsets: Array) -> Array:
    """An edge stays between the words that are next to it, before and after."""
    axis, bounds = side % 2, np.array([-np.inf, np.inf])
    alongside = (centres[:, 1 - axis] > box[1 - axis]) & (centres[:, 1 - axis] < box[3 - axis])
    for end, sign in enumerate((-1, 1)):
        ahead = sign * (centres[:, axis] - box[side])
        if (near := np.flatnonzero(alongside & (ahead > _BEYOND))).size:
            nearest = near[ahead[near].argmin()]
            bounds[end] = centres[nearest, axis] + offsets[nearest, axis] + sign * _BEYOND
    return bounds


def _along(box: Array, axis: int, radius: float) -> Array:
    """Places on the straight part of an edge."""
    start, stop = box[1 - axis], box[3 - axis] - 1
    half = max(0, (stop - start) / 2 - radius) * 0.7
    return np.asarray(np.linspace(-half, half, _SAMPLES) + (start + stop) / 2).round()


def _profile(picture: Array, along: Array, at: float, reach: int) -> Array:
    """The typical colour of each row around `at`. The median leaves out text. NaN is outside."""
    rows = np.arange(round(at) - reach, round(at) + reach)
    columns = along.round().astype(int).clip(0, picture.shape[1] - 1)
    samples = np.sort(picture[rows.clip(0, len(picture) - 1)[:, None], columns], axis=1)
    inside = ((rows >= 0) & (rows < len(picture)))[:, None]
    return np.where(inside, samples[:, _SAMPLES // 2], np.nan).astype(np.float32)
