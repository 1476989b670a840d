"""Global search for the pose of a camera or a body, by scoring many poses at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from solpi_visual.imaging.arrays import Array
from solpi_visual.mapping.raster import Raster
from solpi_visual.matching import rig as columns
from solpi_visual.matching.estimate import Placement
from solpi_visual.matching.features import COARSE, FINE, MEDIUM
from solpi_visual.matching.rig import GROW, LIFT, SLIDE, STRETCH, TURN, Rig
from solpi_visual.matching.views import Scorer, View, colours_agree

Score = Callable[[Array, float], Array]
CHANGES = (
    SLIDE,
    GROW,
    SLIDE + TURN,
    SLIDE + LIFT,
    SLIDE + GROW,
    SLIDE + STRETCH,
    SLIDE + TURN + STRETCH,
)
"""The ways in which a body may be wrong, simplest first."""
_PRIOR_WEIGHT = 0.04
"""The score penalty for a change of one `Rig.spread`."""
_TEMPERATURE = 0.016
"""A pose that scores this much less than another is e times less likely."""
_EXACT, _SHARP = 0.85, 0.35
"""Shares of an outline on edges: enough to call it exact, and enough to judge its shape."""
_PRICES, _PRICES_IF_ALIKE = ((0.7, 1), (0.28, 0.05)), ((0.55, 0.9), (0.08, 0.03))
"""Interpolation tables from that share to the penalty for each freed value other than x and y."""
_SHORT_OUTLINE = 60
"""An outline with fewer points than this often matches by chance."""


@dataclass(frozen=True)
class Proposal:
    values: Array
    """The body's own eight values."""
    gain: float
    """The gain in score, less the penalties, weighted by the length of the outline."""
    placement: Placement


def climb(
    score: Score, start: Array, free: Array, spread: Array, steps: Sequence[float], count: int
) -> Array:
    """The cross-entropy method: sample, keep the best, and sample around those."""
    rng, best = np.random.default_rng(0), start
    mean, covariance = start[free], np.diag(spread**2)
    for tolerance in steps:
        rows = np.tile(best, (count, 1))
        rows[1:, free] = rng.multivariate_normal(mean, covariance, count - 1, check_valid="ignore")
        elite = rows[np.argsort(-score(rows, tolerance))[: count // 7]]
        # Measuring from the old mean keeps the spread wide while the best samples still move.
        offsets = elite[:, free] - mean
        best, mean = elite[0], elite[:, free].mean(axis=0)
        covariance = 0.8 * offsets.T @ offsets / len(offsets) + 0.1 * covariance
    return best


def _grid(start: Array, free: Array, axes: Sequence[Array]) -> Array:
    points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))
    rows = np.tile(start, (len(points), 1))
    rows[:, free] += points
    return rows


def _peaks(scores: Array, apart: Callable[[int], Array], count: int) -> list[int]:
    """Non-maximum suppression: the best rows, each `apart` from all better ones."""
    peaks, left = list[int](), scores.copy()
    while len(peaks) < count and np.isfinite(left).any():
        peaks.append(int(left.argmax()))
        left[~apart(peaks[-1])] = -np.inf
    return peaks


def _probabilities(scores: Array) -> Array:
    odds = np.exp((scores - scores.max()) / _TEMPERATURE)
    return np.asarray(odds / odds.sum())


def find_camera(view: View, values: Array, allowed: Sequence[int]) -> Array:
    """Try a grid of pans and distances, then refine the best few with all values free."""
    rig, own = view.rig, view.rig.of_camera[view.index]
    near = [n for n in range(len(rig.scene.things)) if not rig.bodies[n].backdrop]
    alone = len(near) == 1
    things = near if alone else range(len(rig.scene.things))
    scorer = Scorer(view, rig.raster(view.index, values), things, alone=alone)
    # A lens that several views share is left to the joint adjustment.
    free = np.isin(own, allowed) & (np.bincount(rig.of_camera.ravel())[own] == 1)

    def score(rows: Array, tolerance: float) -> Array:
        return np.asarray(scorer(rows, tolerance) - _prior_penalty(rig, rows / 3, own))

    pan, swept = np.linspace(-0.3, 0.3, 31), [columns.ACROSS, columns.UP, columns.DOLLY]
    axes = zip([pan, pan, np.linspace(-0.24, 0.24, 5)], free[swept], strict=True)
    rows = _grid(values, own[swept], [axis if may else np.zeros(1) for axis, may in axes])
    pans = rows[:, own[swept[:2]]]
    peaks = _peaks(score(rows, COARSE), lambda n: np.abs(pans - pans[n]).max(axis=1) > 0.05, 4)
    spread = rig.spread[own] * (0.7, 0.7, 0.5, 0.15, 0.15, 0.4, 0.6)
    steps = [COARSE] * 8 + [MEDIUM] * 6 if free.any() else []
    starts = (values, *rows[peaks])
    found = np.array([climb(score, row, own[free], spread[free], steps, 160) for row in starts])
    return np.asarray(found[score(found, MEDIUM).argmax()])


def _prior_penalty(rig: Rig, rows: Array, free: Array) -> Array:
    """Penalise large changes, up to a cap, so that a clear match wins however far away it is."""
    return np.asarray(
        _PRIOR_WEIGHT * ((rows[:, free] / rig.spread[free]) ** 2).sum(axis=1).clip(0, 18)
    )


class BodySearch:
    """Find where one body best fits the references, with everything else fixed."""

    def __init__(self, views: Sequence[View], rasters: Sequence[Raster], index: int) -> None:
        self._rig, self.index, self._alike = views[0].rig, index, colours_agree(views)
        members = self._rig.bodies[index].members
        scorers = (Scorer(*pair, members, alone=True) for pair in zip(views, rasters, strict=True))
        self._scorers = [scorer for scorer in scorers if scorer.length >= 6]
        self._own = self._rig.of_body[index]
        self.visible, self.seen = bool(self._scorers), sum(scorer.seen for scorer in self._scorers)
        self._hidden = self.seen < sum(scorer.length for scorer in self._scorers) / 5
        self._best = (
            float(np.mean([s.attainable for s in self._scorers or ()] or [1])) if self._alike else 1
        )
        self._exact = _EXACT * float(np.clip(self._best, 0.25, 1))

    def score(self, rows: Array, tolerance: float) -> Array:
        fit = np.mean([scorer(rows, tolerance) for scorer in self._scorers], axis=0)
        return np.asarray(fit - _prior_penalty(self._rig, rows, self._own) / len(self._scorers))

    def on_edges(self, values: Array) -> float:
        return float(np.mean([scorer.on_edges(values) for scorer in self._scorers]))

    def is_exact(self, values: Array) -> bool:
        return (
            all(s.is_undisturbed(values) for s in self._scorers)
            or self.on_edges(values) > self._exact
        )

    def merit(self, values: Array) -> float:
        return float(self.score(values[None], FINE)[0] + self.score(values[None], MEDIUM)[0]) / 2

    def agreement(self, values: Array) -> float:
        """The score summed over all views, without the penalty for large changes."""
        return (
            float(sum(s(values[None], each)[0] for s in self._scorers for each in (FINE, MEDIUM)))
            / 2
        )

    def place(self, values: Array, changes: Sequence[list[int]]) -> Proposal:
        rig, own, home = self._rig, self._own, self._rig.without(values, self._own)
        if (exact := self.is_exact(home)) or not changes:
            return Proposal(home[own], 0, Placement((), float(exact), self.on_edges(home)))
        swept = own[changes[0]]
        reach = np.sinh(np.linspace(-1.8, 1.8, 51))  # Finer near home.
        rows = _grid(home, swept, [reach * spread for spread in rig.spread[swept]])
        scores = self.score(rows, MEDIUM)
        peaks = _peaks(scores, lambda n: rig.shift(self.index, rows, rows[n]) > 8, 2)
        best, free, price = self._simplest(home, [*rows[peaks], values], changes)
        gain = (self.merit(best) - price - self.merit(home)) * sum(s.weight for s in self._scorers)
        # The grid lacks this pose, which may lie beyond it or change other values too.
        on_grid = bool(np.isin(free, swept).all())
        top = self.score(best[None], MEDIUM) + (0 if on_grid else 3 * _TEMPERATURE - price)
        rows, scores = np.vstack([rows, best]), np.append(scores, top)
        if changes[0] == SLIDE and on_grid and self.on_edges(best) < 0.5 * self._best:
            best, free = self._middle(home, rows, scores), swept
        on_edges = self.on_edges(best) / max(self._best, 0.25)
        placement = Placement(
            tuple(free.tolist()), self._confidence(best, home, rows, scores), on_edges
        )
        return Proposal(best[own], gain, placement)

    def _middle(self, home: Array, rows: Array, scores: Array) -> Array:
        """With no sharp peak, take the mean of the likely places, or `home` if that is one."""
        chances, middle = _probabilities(scores), home.copy()
        middle[self._own] = chances @ rows[:, self._own]
        scatter = chances @ self._rig.shift(self.index, rows, middle)
        return middle if self._rig.shift(self.index, middle[None], home)[0] > scatter else home

    def _confidence(self, best: Array, home: Array, rows: Array, scores: Array) -> float:
        shift = self._rig.shift(self.index, best[None], home)[0]
        if shift < 3 and not self._stands_out(best, rows):
            return 0  # Finding no better place does not show that this one is right.
        radius = max(np.clip(self.seen / 35, 5, 10), 0.7 * shift)
        return float(_probabilities(scores)[self._rig.shift(self.index, rows, best) < radius].sum())

    def _stands_out(self, values: Array, others: Array) -> bool:
        if self._alike and self._best > 0.5:
            return self.on_edges(values) > 0.3 * self._best
        rows = np.vstack([values, others[:: 1 + len(others) // 100]])
        own, *rest = np.mean([scorer(rows, MEDIUM) for scorer in self._scorers], axis=0)
        return bool(own > np.median(rest) + 0.05)

    def _simplest(
        self, home: Array, starts: list[Array], changes: Sequence[list[int]]
    ) -> tuple[Array, Array, float]:
        """Return the best pose after penalties, its free indices, and its penalty."""
        found: list[tuple[Array, list[int]]] = [(home, [])]
        for change in changes[:1] if self._hidden else changes:
            row = self._tried(home, starts, self._own[change])
            if self._alike or change == SLIDE or self.on_edges(row) > _SHARP:
                found.append((row, change))
            if self.is_exact(row):
                break
        # Where the match is loose, as of a box to a sofa, or the outline is short, freeing any
        # value improves the score a little. So the penalty is higher there.
        sharpness = max(self.on_edges(row) for row, _ in found) / max(self._best, 0.25)
        each = np.interp(sharpness, *(_PRICES_IF_ALIKE if self._alike else _PRICES))
        chance = (
            0.02 * max(1, (_SHORT_OUTLINE / max(self.seen, 6)) ** 1.5)
            if self._alike or not self._hidden
            else 0.02
        )
        prices = [
            each * len(set(change) - set(SLIDE)) + (chance if change else 0) for _, change in found
        ]
        best = int(
            np.argmax(
                [self.merit(row) - price for (row, _), price in zip(found, prices, strict=True)]
            )
        )
        return found[best][0], self._own[found[best][1]], prices[best]

    def _tried(self, home: Array, starts: list[Array], free: Array) -> Array:
        spread = self._rig.spread[free] * np.where(np.isin(free, self._own[:3]), 0.2, 0.7)
        rows = np.tile(home, (len(starts), 1))
        rows[:, free] = np.array(starts)[:, free]
        steps, count = [MEDIUM] * (1 + len(free)) + [FINE] * 2, 70 if len(free) > 1 else 21
        found = [
            climb(self.score, row, free, spread, steps, count) for row in np.unique(rows, axis=0)
        ]
        return max(found, key=self.merit)
