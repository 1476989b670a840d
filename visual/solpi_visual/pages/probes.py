"""What each value does to the layout, found by changing it a little."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from solpi_visual.imaging.arrays import Array
from solpi_visual.pages.edits import nudged, step, with_amount
from solpi_visual.pages.gaps import Gaps
from solpi_visual.pages.looks import Look
from solpi_visual.pages.marks import coordinates
from solpi_visual.pages.values import Amount, Edits, Value

LEAP = 15
"""A word that moves this many pixels from its neighbour has gone to another line."""
_SMALLER, _FAR = 12, (2.6, 0.4)
_LIMIT = re.compile("max-|min-")
_PAINTS = re.compile("^(?!--).*(radius|shadow|opacity|color|background|outline)")
_HIDEABLE = re.compile("^--|margin|width|height|padding|size|basis")


@dataclass(frozen=True, eq=False)
class Probe:
    moves: Array
    """How far each mark's coordinates go, per unit of the value."""
    rewraps: frozenset[int] = frozenset()
    """The elements whose lines it breaks elsewhere, which is in proportion to nothing."""
    hidden: bool = False
    """Whether only a large change shows, as with a collapsed margin or a `max-width`."""

    def slopes(self, gaps: Gaps) -> Array:
        """How the error of each gap changes, per unit of the value."""
        slopes = -gaps.between(self.moves[None, gaps.marks])[0]
        return np.asarray(slopes * (np.abs(slopes) > 1e-3))

    def reaches(self, gaps: Gaps) -> Array:
        """Which gaps the value may change."""
        return np.asarray((self.slopes(gaps) != 0) | np.isin(gaps.elements, [*self.rewraps]))


def probe(look: Look, values: Sequence[Value]) -> dict[Value, Probe]:
    """Only for the values that move something."""
    values = [value for value in values if not _PAINTS.search(value.declaration.name)]
    found = zip(values, _moves(look, [nudged(look.edits, v) for v in values]), strict=True)
    probes = {
        value: _in_proportion(look, value, moves) if isinstance(value, Amount) else Probe(moves)
        for value, moves in found
        if moves.any()
    }
    limits = [v for v in values if v not in probes and _LIMIT.search(v.declaration.name)]
    return probes | probe_far(look, limits)


def _in_proportion(look: Look, value: Amount, moves: Array) -> Probe:
    """If the step breaks lines elsewhere, one the other way or a tiny one may not."""
    change, wraps = step(value, look.edits), _rewrapped(look, moves)
    for other in (-change, change / _SMALLER):
        if _rewrapped(look, moves) and value.allows(amount := value.read(look.edits) + other):
            [own] = _moves(look, [with_amount(look.edits, value, amount)])
            if own.any():  # A border, or a hinted font, ignores a tiny step.
                change, moves = other, own
    return Probe(moves / change, wraps)


def _rewrapped(look: Look, moves: Array) -> frozenset[int]:
    marks = look.viewer.marks
    in_text = (marks.kinds[1:] == "word") & (marks.kinds[:-1] == "word")
    return frozenset(marks.elements[1:][in_text & (np.abs(np.diff(moves[:, 0])) > LEAP)].tolist())


def _moves(look: Look, trials: Sequence[Edits]) -> Iterator[Array]:
    now = coordinates(look.layout, snapped=False)
    for layout in look.viewer.page.layouts(trials, np.arange(len(now))):
        yield coordinates(layout, snapped=False) - now


def probe_far(look: Look, values: Sequence[Value]) -> dict[Value, Probe]:
    """For values that a small change shows nothing of."""
    amounts = {
        value: value.read(look.edits)
        for value in values
        if isinstance(value, Amount) and _HIDEABLE.search(value.declaration.name)
    }
    tried = [(value, now * factor) for value, now in amounts.items() for factor in _FAR if now]
    found = _moves(look, [with_amount(look.edits, *pair) for pair in tried])
    return {
        value: Probe(moves / (amount - amounts[value]), _rewrapped(look, moves), hidden=True)
        for (value, amount), moves in zip(tried, found, strict=True)
        if moves.any()
    }
