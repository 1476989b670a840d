"""What each value does to the layout, found by changing it a little."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from solpi_visual.imaging.arrays import Array
from solpi_visual.pages.edits import nudged, step, with_amount
from solpi_visual.pages.looks import Look
from solpi_visual.pages.marks import coordinates
from solpi_visual.pages.values import Amount, Value

LEAP = 15
"""A word that moves this many pixels from its neighbour has gone to another line."""
_SMALLER, _FAR = 12, (2.6, 0.4)
_HIDEABLE = re.compile("^--|margin|width|height|padding|size|basis")


@dataclass(frozen=True, eq=False)
class Probe:
    moves: Array
    """How far each mark's coordinates go, per unit of the value."""
    wraps: bool = False
    """Whether it changes where lines break, which is in proportion to nothing."""
    hidden: bool = False
    """Whether only a large change shows, as with a collapsed margin or a `max-width`."""


def probe(look: Look, values: Sequence[Value]) -> dict[Value, Probe]:
    """Only for the values that move something."""
    edits, marks, page = look.edits, look.viewer.marks, look.viewer.page
    every, now = np.arange(len(marks)), coordinates(look.layout, snapped=False)
    in_text = (marks.kinds[1:] == "word") & (marks.kinds[:-1] == "word")
    found = {}
    for value, layout in zip(
        values, page.layouts([nudged(edits, v) for v in values], every), strict=True
    ):
        moves, wraps = coordinates(layout, snapped=False) - now, False
        if isinstance(value, Amount):
            change = step(value, edits)
            if wraps := bool((np.abs(np.diff(moves[:, 0]))[in_text] > LEAP).any()):
                change /= _SMALLER  # Too little to break many lines elsewhere.
                [layout] = page.layouts(
                    [with_amount(edits, value, value.read(edits) + change)], every
                )
                moves = coordinates(layout, snapped=False) - now
            moves /= change
        if wraps or moves.any():
            found[value] = Probe(moves, wraps)
    return found


def probe_far(look: Look, values: Sequence[Value]) -> dict[Value, Probe]:
    """For values that a small change shows nothing of."""
    every, now = np.arange(len(look.viewer.marks)), coordinates(look.layout, snapped=False)
    amounts = [
        value
        for value in values
        if isinstance(value, Amount) and _HIDEABLE.search(value.declaration.name)
    ]
    tried = [
        (v, v.read(look.edits) * factor) for v in amounts for factor in _FAR if v.read(look.edits)
    ]
    layouts = look.viewer.page.layouts([with_amount(look.edits, *pair) for pair in tried], every)
    return {
        value: Probe(moves / (amount - value.read(look.edits)), hidden=True)
        for (value, amount), layout in zip(tried, layouts, strict=True)
        if (moves := coordinates(layout, snapped=False) - now).any()
    }
