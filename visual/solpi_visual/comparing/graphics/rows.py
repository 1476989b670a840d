"""Match the rows of two pages, so that content which only moved up or down is no difference."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import cv2
import numpy as np

from solpi_visual.comparing.graphics import plots
from solpi_visual.imaging.arrays import Array, bands
from solpi_visual.imaging.geometry import Box

_COLUMNS = 96
_FULL_STEP = 32
"""Stronger edges count as this strong, so that colours hardly matter."""
_REACH = 600
"""How many rows content may be from where the tops or the bottoms of the pages put it."""
_MAX_SURPLUS = 2400
"""No more of a difference in height is sought within the pages, which keeps the work linear."""
_UNRELATED = 0.6
"""How alike two rows of different text can be."""
_GAP_COST, _ANY_MATCH = 1.5, 0.002
"""In rows that match perfectly."""
_BLANK, _SAME_TONE = 6, 30
_MIN_MOVED_BANDS = 3
_JUMPED, _FROM_LEFT, _FROM_ABOVE = 1, 2, 4


@dataclass(frozen=True)
class Gap:
    """Rows that only one picture has."""

    y: int
    reference_y: int
    surplus: int
    """How many more the render has; negative if it lacks them."""

    @property
    def end(self) -> int:
        """The render's first row after it."""
        return self.y + max(0, self.surplus)


@dataclass(frozen=True)
class Rows:
    shifts: Array
    """For each row of the render, how far down the reference has it."""
    gaps: tuple[Gap, ...] = ()

    @classmethod
    def in_place(cls, wanted: int, actual: int) -> "Rows":
        """For pictures of these heights, with no row moved."""
        end = min(wanted, actual)
        return cls(np.zeros(actual, int), (Gap(end, end, actual - wanted),) * (wanted != actual))

    @cached_property
    def _sources(self) -> Array:
        return np.arange(len(self.shifts)) + self.shifts

    def shifts_of(self, box: Box) -> Box:
        """How far each edge of a box in the render is from its place in the reference."""
        return 0, int(self.shifts[box[1]]), 0, int(self.shifts[box[3] - 1])

    def in_render(self, box: Box) -> Box:
        """Where a box of the reference falls in the render; at least one row of it."""
        top = max(0, int(self._sources.searchsorted(box[1], "right")) - 1)
        return box[0], top, box[2], max(top + 1, int(self._sources.searchsorted(box[3])))

    def moved(self, of_reference: Array, filling: Array) -> Array:
        """Lay the reference's rows out as in the render. Those it lacks come from `filling`."""
        if not self.gaps:
            return of_reference
        moved = of_reference.take(self._sources, axis=0, mode="clip")
        for gap in self.gaps:
            moved[gap.y : gap.end] = filling[gap.y : gap.end]
        return moved

    def moved_back(self, mask: Array, height: int) -> Array:
        back = np.zeros((height, mask.shape[1]), np.uint8)
        used = np.flatnonzero(mask.any(axis=1))
        back[(used + self.shifts[used]).clip(0, height - 1)] = mask[used]
        return back


def match(reference: Array, render: Array) -> Rows:
    """A chart's rows stay in place, since its plot stretches where a page would flow."""
    heights = len(reference), len(render)
    if plots.is_chart(reference) and plots.is_chart(render):
        return Rows.in_place(*heights)
    wanted, actual = _profile(reference), _profile(render)
    path = _path(wanted, actual, (_tones(reference), _tones(render)))
    gaps = _without_detours(_gaps(path, *heights), len(actual))
    shifts = np.zeros(len(actual), int)
    for gap in gaps:
        # Surplus rows all lead to the one place in the reference.
        shifts[gap.y :] -= np.minimum(np.arange(len(actual) - gap.y), gap.surplus)
    moved = (shifts != 0) & (np.linalg.norm(actual, axis=1) > _BLANK)
    if len(wanted) == len(actual) and np.count_nonzero(moved[1:] & ~moved[:-1]) < _MIN_MOVED_BANDS:
        return Rows.in_place(*heights)  # A thing or two moved, not the rest of a page.
    return Rows(shifts, tuple(gaps))


def _profile(picture: Array) -> Array:
    """For each row, how it differs from the one above, in a few columns."""
    parts = []
    for band, own in bands(picture, 1):
        grey = cv2.cvtColor(picture[band], cv2.COLOR_RGB2GRAY)
        steps = cv2.absdiff(grey, np.vstack([grey[:1], grey[:-1]]))[own].clip(0, _FULL_STEP)
        parts.append(cv2.resize(steps, (_COLUMNS, len(steps)), interpolation=cv2.INTER_AREA))
    return np.vstack(parts).astype(np.float32)


def _tones(picture: Array) -> Array:
    """Each row's mean colour, which decides where among blank rows a gap goes."""
    return np.asarray(cv2.reduce(picture, 1, cv2.REDUCE_AVG)[:, 0] @ np.array([1, 2, 4]))


def _path(wanted: Array, actual: Array, tones: tuple[Array, Array]) -> list[tuple[int, int]]:
    """The rows that correspond, as (render, reference): the best chain, with a cost for each gap.

    `chain[j]` is the best score that ends by matching row `j - 1` of the reference to the current
    row, and `best[j]` the best that ends there or anywhere before.
    """
    more = max(-_MAX_SURPLUS, min(_MAX_SURPLUS, len(wanted) - len(actual)))
    energy = (wanted**2).sum(axis=1)
    chain, best = np.full(len(wanted) + 1, -np.inf), np.zeros(len(wanted) + 1)
    chain[0], steps = 0, []
    for y, row in enumerate(actual[: len(wanted) + _MAX_SURPLUS]):
        start = max(0, y + min(0, more) - _REACH)
        stop = min(len(wanted), y + max(0, more) + _REACH)
        jump = best[start:stop] - _GAP_COST
        jumped = jump > chain[start:stop]
        score = np.maximum(jump, chain[start:stop])
        score += _likeness(row, wanted[start:stop], energy[start:stop])
        score += _ANY_MATCH * (1 + (np.abs(tones[0][start:stop] - tones[1][y]) < _SAME_TONE))
        above = best[start + 1 : stop + 1]
        either = np.maximum(score, above)
        now = np.maximum.accumulate(either)
        flags = jumped * _JUMPED + (now > either) * _FROM_LEFT + (above > score) * _FROM_ABOVE
        steps.append((start, flags.astype(np.uint8)))
        chain[start], chain[start + 1 : stop + 1], best[start + 1 : stop + 1] = -np.inf, score, now
    return _traced(steps, len(wanted) - 1, seeking=chain[-1] < best[-1] - _GAP_COST / 2)


def _likeness(row: Array, others: Array, energies: Array) -> Array | float:
    if (energy := float(row @ row)) < _BLANK**2:
        return 0
    alike = 2 * np.einsum("ij,j", others, row) / (energies + energy)
    weight = min(1, energy**0.5 / _FULL_STEP)
    return np.asarray(weight * ((alike - _UNRELATED).clip(0) / (1 - _UNRELATED)) ** 2)


def _traced(steps: list[tuple[int, Array]], j: int, seeking: bool) -> list[tuple[int, int]]:
    path, y = [], len(steps) - 1
    while y >= 0 and j >= steps[y][0]:
        start, flags = steps[y]
        j = min(j, start + len(flags) - 1)
        flag = int(flags[j - start])
        if seeking and flag & _FROM_LEFT:
            j -= 1
        elif seeking and flag & _FROM_ABOVE:
            y -= 1
        else:
            path.append((y, j))
            y, j, seeking = y - 1, j - 1, bool(flag & _JUMPED)
    return path[::-1]


def _gaps(path: list[tuple[int, int]], wanted: int, actual: int) -> list[Gap]:
    steps = pairwise([(-1, -1), *path, (actual, wanted)])
    gaps = (Gap(y + 1, j + 1, (next_y - y) - (next_j - j)) for (y, j), (next_y, next_j) in steps)
    return [gap for gap in gaps if gap.surplus]


def _without_detours(gaps: list[Gap], height: int) -> list[Gap]:
    """Between gaps that cancel out, something moved while the page around it stayed."""
    kept: list[Gap] = []
    for gap in gaps:
        cut_off = gap.end >= height
        kept.append(gap)
        if not cut_off and abs(gap.surplus) > 1 and not sum(each.surplus for each in kept):
            kept.clear()
        elif not cut_off and not sum(each.surplus for each in kept[-2:]):
            del kept[-2:]
    return kept
