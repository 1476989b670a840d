"""What lies in a wrong gap. If only one picture has something there, no margin is to blame."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from solpi_visual.imaging.arrays import Array, size_of_array, window
from solpi_visual.imaging.geometry import Box, padded, size_of
from solpi_visual.pages.gaps import Gaps
from solpi_visual.pages.marks import COORDINATES, HEIGHT, OUTER, WIDTH, Marks, X, Y

Ends = list[tuple[int, int]]
"""A gap's marks, each with its coordinate."""
_TOP, _BOTTOM = OUTER + 1, OUTER + 3
_LEAST_ERROR, _CLEAR, _BLOCK = 4, 2, 80
_INK, _STEP, _LEAST_INK = 24, 8, 25


@dataclass(frozen=True)
class Space:
    gap: int
    box: Box
    """In the reference."""
    occupied: bool
    """Whether one picture has something in it that the other lacks."""


def spaces(
    gaps: Gaps,
    errors: Array,
    marks: Marks,
    now: Array,
    wanted: Array,
    pictures: tuple[Array, Array],
) -> Iterator[Space]:
    """One for each gap between two elements that is clearly wrong."""
    boxes, moves = now[marks.kinds != "word", OUTER : OUTER + 4], wanted - now
    render, reference = pictures
    for gap, ends in _wrong_gaps(gaps, errors, marks):
        (first, coordinate), both = ends[0], [mark for mark, _ in ends]
        axis = coordinate % 2
        if axis == Y:  # As wide as the two elements.
            sides = boxes[marks.elements[both]]
            span, shift = np.array([sides[:, 0].min(), sides[:, 2].max()]), 0
        else:  # As high as what the two marks share.
            span = np.array([now[both, _TOP].max(), now[both, _BOTTOM].min()])
            shift = np.nan_to_num(np.fmax.reduce(moves[first, [Y, _TOP, _BOTTOM]]))
        own = _between(ends, now, axis, span, render)
        other = _between(ends, now + np.nan_to_num(moves), axis, span + shift, reference)
        parts = [p.swapaxes(0, 1 - axis) for p in (render[window(own)], reference[window(other)])]
        smaller, larger = parts if errors[gap] > 0 else parts[::-1]
        yield Space(gap, other, _holds_more(larger, smaller))


def _wrong_gaps(gaps: Gaps, errors: Array, marks: Marks) -> Iterator[tuple[int, Ends]]:
    """Not sizes, nor gaps beside text whose lines break elsewhere."""
    wrong = np.abs(errors) > _LEAST_ERROR
    rewrapped = set(gaps.elements[wrong & gaps.in_text].tolist())
    for gap in np.flatnonzero(wrong & ~gaps.in_text).tolist():
        known = (divmod(end, COORDINATES) for end in gaps.ends[gap] if end >= 0)
        ends = [(gaps.marks[index], coordinate) for index, coordinate in known]
        elements = (marks.elements[mark] for mark, _ in ends)
        if ends[0][1] not in (WIDTH, HEIGHT) and rewrapped.isdisjoint(elements):
            yield gap, ends


def _between(ends: Ends, at: Array, axis: int, span: Array, picture: Array) -> Box:
    """From the earlier end, or the page's edge, to the later one."""
    places = [
        at[mark, own] + sign * (_CLEAR + (at[mark, WIDTH + axis] / 2 if own < OUTER else 0))
        for (mark, own), sign in zip(ends, (-1, 1), strict=False)
    ]
    stop, start = (round(float(place)) for place in [*places, 0][:2])
    low, high = map(int, span)
    box = (start, low, stop, high) if axis == X else (low, start, high, stop)
    box = padded(box, 0, size_of_array(picture))
    return box if min(size_of(box)) > 0 else (0, 0, 0, 0)


def _holds_more(larger: Array, smaller: Array) -> bool:
    """Backdrops and borders that run along a gap grow with it, and do not count."""
    (ink, steps), (other_ink, other_steps) = _content(larger), _content(smaller)
    growth = 2 * min(4, max(1, len(larger) / max(1, len(smaller))))
    # In a narrow gap, a single line may be a neighbour's own edge or shadow.
    least_steps = 1 if len(smaller) > 8 and len(larger) - len(smaller) > _BLOCK else 2
    more_steps = steps >= least_steps + growth * other_steps
    return bool(more_steps or ink > _LEAST_INK + growth * other_ink)


def _content(pixels: Array) -> tuple[int, int]:
    """The corners and curves that text has many of, and the lines across."""
    if min(pixels.shape[:2]) < 3:
        return 0, 0
    grey = cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_RGB2GRAY).astype(np.int16)
    down, right = np.abs(np.diff(grey, axis=0))[:, 1:], np.abs(np.diff(grey, axis=1))[1:]
    lines = (down > _STEP).mean(axis=1) > 0.5
    return int((np.minimum(down, right) > _INK).sum()), int(lines.sum())
