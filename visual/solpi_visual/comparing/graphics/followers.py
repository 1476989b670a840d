"""Find what differs only because something else was moved or resized."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from solpi_visual.comparing.graphics.change import Change
from solpi_visual.comparing.graphics.stretch import SLACK, Stretch
from solpi_visual.imaging.geometry import contains, size_of, spacing

LABELS = 70
"""How far outside a plot area its ticks and labels are."""
_MIN_SPREAD, _MAX_IN_LANE = 3, 16
_SHADOW = 8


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
        if SLACK < abs(moves[i] - moves[j]) < abs(places[i] - places[j]):
            slope = (moves[j] - moves[i]) / (places[j] - places[i])
            fits = np.abs(moves[i] + slope * (places - places[i]) - moves) <= 1.1
            best = max(best, fits, key=np.count_nonzero)
    if len(set((moves[best] / SLACK).round())) < _MIN_SPREAD:
        return None
    slope, start = np.polyfit(places[best], moves[best], 1).tolist()
    return Spread(axis, 1 + slope, start, [c for c, fits in zip(lane, best, strict=True) if fits])
