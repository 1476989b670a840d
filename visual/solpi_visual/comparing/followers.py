"""Find what differs only because something else was moved or resized."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import cv2
import numpy as np

from solpi_visual.comparing.change import Change
from solpi_visual.imaging.arrays import (
    Array,
    bands,
    largest_channel,
    local_range,
    outside_range,
    square,
)
from solpi_visual.imaging.geometry import Box, contains, size_of, spacing

SLACK = 1.6
"""Things are drawn at whole pixels, each rounded its own way."""
LABELS = 70
"""How far outside a plot area its ticks and labels are."""
_MIN_SPREAD, _MAX_IN_LANE = 3, 16
_SHADOW = 8
_STRAY_COLOUR = 30


@dataclass(frozen=True)
class Stretch:
    """Takes a coordinate `v` of the render to `v * scale + offset`, for x and for y."""

    scale: tuple[float, float] = 1, 1
    offset: tuple[float, float] = 0, 0

    @classmethod
    def of(cls, change: Change) -> "Stretch":
        assert change.actual and change.shifts
        edges, shifts = change.actual.edges, change.shifts
        x, y = ((shifts[i + 2] - shifts[i]) / (edges[i + 2] - edges[i]) for i in (0, 1))
        return cls((1 + x, 1 + y), (shifts[0] - x * edges[0], shifts[1] - y * edges[1]))

    def along(self, axis: int, scale: float, offset: float) -> "Stretch":
        """This one, but for one axis."""
        if axis:
            return Stretch((self.scale[0], scale), (self.offset[0], offset))
        return Stretch((scale, self.scale[1]), (offset, self.offset[1]))

    def shift(self, axis: int, value: float) -> float:
        return value * (self.scale[axis] - 1) + self.offset[axis]

    def of_point(self, x: float, y: float) -> tuple[float, float]:
        return x + self.shift(0, x), y + self.shift(1, y)

    def taken_from(self, change: Change) -> Change:
        """What is left of a change once this has been done."""
        if not (change.actual and change.shifts and change.ratio):
            return change
        done = [self.shift(n % 2, edge) for n, edge in enumerate(change.actual.edges)]
        rest = np.subtract(change.shifts, done)
        left, top, right, bottom = (rest * (np.abs(rest) > 1)).tolist()
        wide, tall = (round(r / s, 3) for r, s in zip(change.ratio, self.scale, strict=True))
        moved = left * right > 0 or top * bottom > 0
        kinds = tuple(kind for kind in change.kinds if moved or kind != "moved") or change.kinds
        return replace(change, kinds=kinds, shifts=(left, top, right, bottom), ratio=(wide, tall))

    def carries(self, change: Change, anchors: tuple[float, ...] = ()) -> bool:
        """Whether each edge goes where this takes it or its middle, or keeps to an anchor."""
        if not (change.actual and change.shifts) or "reshaped" in change.kinds:
            return False
        if change.actual.is_text and "resized" in change.kinds:
            return False
        edges, shifts = change.actual.edges, change.shifts
        for axis in (0, 1):
            start, end = edges[axis::2]
            rigid = [
                self.shift(axis, v) for v in (start, (start + end) / 2, end, *anchors[axis::2])
            ]
            options = [(rigid[0], rigid[2]), *((shift, shift) for shift in rigid)]
            if np.abs(np.subtract(options, shifts[axis::2])).max(axis=1).min() > SLACK:
                return False
        return True


@dataclass(frozen=True)
class Spread:
    """Things in a lane that move in proportion to their place, as ticks do if an axis changes."""

    axis: int
    scale: float
    offset: float
    lane: list[Change]


def margin(parent: Change) -> int:
    """How far outside it things go along: a plot's labels, or a box's shadow."""
    return LABELS + min(size_of(parent.box)) // 10 if parent.is_of("plot") else _SHADOW


def carried_by(parent: Change, change: Change) -> bool:
    """Whether `change` is in `parent`, or labels it, and goes along with it."""
    assert parent.actual
    edges = parent.actual.edges
    middle = (edges[0] + edges[2]) / 2, (edges[1] + edges[3]) / 2
    inside = change.actual and contains(parent.actual.box, change.actual.box, margin(parent))
    return bool(inside and Stretch.of(parent).carries(change, (*edges, *middle)))


def pushed_by(grown: Change, change: Change) -> bool:
    """Whether `change` is a move, in line with `grown`, by as much as the edge that faces it."""
    if not (grown.actual and grown.shifts and change.actual and change.offset):
        return False
    if change.kinds != ("moved",) or "resized" not in grown.kinds:
        return False
    apart = spacing(grown.actual.box, change.actual.box)
    axis = int(apart[1] > apart[0])
    edge = grown.shifts[axis + 2 * (change.actual.box[axis] > grown.actual.box[axis])]
    in_line = apart[1 - axis] < 0 and abs(change.offset[1 - axis]) <= SLACK
    return (
        in_line
        and apart[axis] < 2 * LABELS
        and abs(edge) >= 1
        and abs(change.offset[axis] - edge) <= SLACK
    )


def spreads(changes: list[Change]) -> Iterator[Spread]:
    for axis in (1, 0):
        moves = [
            c
            for c in changes
            if c.kinds == ("moved",) and c.offset and abs(c.offset[axis]) > abs(c.offset[1 - axis])
        ]
        for _ in range(_MAX_IN_LANE):
            if not moves:
                break
            lane = [c for c in moves if spacing(c.box, moves[0].box)[1 - axis] < 0]
            if found := _spread(lane, axis):
                yield found
            moves = [c for c in moves[1:] if c not in (found.lane if found else lane)]


def _spread(lane: list[Change], axis: int) -> Spread | None:
    places = np.array([sum(c.actual.edges[axis::2]) / 2 for c in lane if c.actual])
    moves = np.array([c.offset[axis] for c in lane if c.offset])
    best = np.zeros(len(lane), bool)
    for i, j in combinations(range(min(len(lane), _MAX_IN_LANE)), 2):
        if abs(moves[i] - moves[j]) > SLACK and abs(places[i] - places[j]) > abs(
            moves[i] - moves[j]
        ):
            slope = (moves[j] - moves[i]) / (places[j] - places[i])
            fits = np.abs(moves[i] + slope * (places - places[i]) - moves) <= 1.1
            best = max(best, fits, key=np.count_nonzero)
    if len(set((moves[best] / SLACK).round())) < _MIN_SPREAD:
        return None
    slope, start = np.polyfit(places[best], moves[best], 1).tolist()
    return Spread(axis, 1 + slope, start, [c for c, fits in zip(lane, best, strict=True) if fits])


def unexplained(stretch: Stretch, box: Box, reference: Array, render: Array) -> Array:
    """In `box` of the render, the pixels with a colour that the other picture lacks nearby."""
    actual = render[box[1] : box[3], box[0] : box[2]]
    left = np.zeros(actual.shape[:2], np.uint8)
    for band, own in bands(actual, 8):
        origin = box[0], box[1] + band.start
        matrix = np.c_[np.diag(stretch.scale), stretch.of_point(*origin)]
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST
        size = actual[band].shape[1::-1]
        wanted = cv2.warpAffine(
            reference, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE
        )
        stray = cv2.max(_stray(wanted, actual[band]), _stray(actual[band], wanted))
        left[band][own] = cv2.dilate((stray > _STRAY_COLOUR).view(np.uint8), square(7))[own]
    return left


def _stray(one: Array, other: Array) -> Array:
    # A thin stroke is paler if it falls between two pixels.
    return cv2.subtract(outside_range(one, other, 7), largest_channel(local_range(other, 7)) // 3)
