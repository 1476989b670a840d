"""Score a layout by the gaps between neighbouring marks.

One wrong margin moves everything below it, but changes only one gap. So each fault has its own
few wrong gaps, whatever other faults there are.
"""

from collections.abc import Callable

import numpy as np

from solpi_visual.imaging.arrays import Array
from solpi_visual.pages.marks import COORDINATES, HEIGHT, OUTER, WIDTH, Marks, X, Y, coordinates

_SNAP = 0.7
_NEIGHBOURS = 300
"""How many earlier marks are searched for a neighbour, which keeps a long page linear."""


class Gaps:
    def __init__(self, marks: Marks, layout: Array, wanted: Array, exact: bool) -> None:
        """`wanted` has each coordinate that the reference shows: to the pixel, if `exact`."""
        self.marks = np.flatnonzero(np.isfinite(wanted).any(axis=1))
        self._wanted, now = wanted[self.marks], coordinates(layout[self.marks])
        known = np.argwhere(np.isfinite(self._wanted))
        sizes = np.isin(known[:, 1], (WIDTH, HEIGHT))
        pairs = [
            _neighbours(known[~sizes & (known[:, 1] % 2 == axis)], now, axis) for axis in (X, Y)
        ]
        pairs.append(np.stack([known[sizes] @ (COORDINATES, 1), np.full(sizes.sum(), -1)], axis=1))
        self.ends = np.concatenate(pairs)
        """Indexes into the marks' flattened coordinates; -1 is the page's corner."""
        owners = np.where(marks.kinds == "word", marks.elements, -1)[self.marks]
        one, other = np.append(owners, -2)[self.ends // COORDINATES].T
        self.elements = marks.elements[self.marks][self.ends[:, 0] // COORDINATES]
        self.in_text = (one == other) & (one >= 0) & (self.ends[:, 1] >= 0)
        """Which gaps lie between two words of one element."""
        self._pull = 0 if exact else 0.006
        self.slack = self._slack(marks.kinds[self.marks] == "word", now, exact)

    def _slack(self, words: Array, now: Array, exact: bool) -> Array:
        """How far each gap may be off for reasons other than the styles."""
        slack = np.full(now.shape, 0.0 if exact else 1.0)
        slack[:, X] = 0.2 if exact else 1.2 + 0.04 * now[:, WIDTH] * words
        rescaled = np.abs(self._wanted[:, WIDTH] - now[:, WIDTH]) > 0.01
        slack[rescaled, :2] += 0.5
        share = np.where(words, 0.03 if exact else 0.07, 0.008 if exact else 0.03)[:, None]
        slack[:, WIDTH : HEIGHT + 1] = 0.6 + now[:, WIDTH : HEIGHT + 1] * share
        return np.asarray(np.append(slack, 0)[self.ends].sum(axis=1))

    def errors(self, layouts: Array) -> Array:
        """For each layout of `self.marks`, how much larger each gap is in the reference."""
        return self.between(self._wanted - coordinates(layouts))

    def between(self, values: Array) -> Array:
        """From a value for each coordinate of `self.marks`, the difference across each gap."""
        flat = np.pad(values.reshape(len(values), -1), ((0, 0), (0, 1)))
        return np.asarray(flat[:, self.ends[:, 0]] - flat[:, self.ends[:, 1]])

    def costs(self, errors: Array, among: Array | slice = slice(None)) -> Array:
        """About 1 for each wrong gap, however wrong, so that a false match cannot mislead."""
        size = np.maximum(np.abs(errors) - self.slack[among], 0)
        # Within the slack, nearer is still a little better.
        return np.asarray(
            size**2 / (size**2 + 4)
            + 0.04 * np.log1p(size)
            + self._pull * np.minimum(np.abs(errors), 2)
        )

    def best_step(
        self, errors: Array, slopes: Array, allows: Callable[[float], bool] = bool
    ) -> tuple[float, float]:
        """Each gap asks for the step along `slopes` that closes it. Return the best: gain, step."""
        moved = slopes != 0
        errors, slopes = errors[moved], slopes[moved]
        asked = np.unique((-errors / slopes)[np.abs(errors) > 0.3])
        steps = np.array([0, *filter(allows, asked[:: len(asked) // 40 + 1].tolist())])
        costs = self.costs(errors + steps[:, None] * slopes, moved).sum(axis=1)
        return float(costs[0] - costs.min()), float(steps[costs.argmin()])

    def best_steps(self, errors: Array, slopes: Array) -> tuple[float, Array]:
        """For several values, with a column of `slopes` each: the best steps, and the cost then."""
        moved = np.asarray(slopes.any(axis=1)) & np.isfinite(self.slack)
        own, rows = errors[moved], slopes[moved].astype(float)
        steps: Array = np.zeros(slopes.shape[1])
        for reach in (30, 8, 3, 1):  # Ever less heed to the gaps that stay wrong.
            heeded = rows.T / (1 + ((own + rows @ steps) / reach) ** 2) ** 2
            normal = heeded @ rows
            steps = -np.linalg.solve(
                normal + np.diag(1e-5 * normal.diagonal() + 1e-9), heeded @ own
            )
        left = np.abs(errors + slopes @ steps)
        # Slopes know nothing of snapping to whole pixels.
        return float(self.costs((left - _SNAP).clip(0)).sum()), steps


def _neighbours(known: Array, now: Array, axis: int) -> Array:
    """Pair each coordinate with the nearest before it on `axis` that lies alongside it."""
    place, edge = now[known[:, 0], known[:, 1]], known[:, 1] >= OUTER
    start, stop = (now[known[:, 0], OUTER + side] for side in (1 - axis, 3 - axis))
    top = now[known[:, 0], OUTER + Y] if axis == X else place
    order, flat = np.lexsort((place, top)), known @ (COORDINATES, 1)
    tall = np.flatnonzero(edge) if axis == X else np.zeros(0, int)
    pairs = np.full((len(known), 2), -1)
    for rank, own in enumerate(order):
        near = np.concatenate([order[max(0, rank - _NEIGHBOURS) : rank + _NEIGHBOURS], tall])
        ahead = place[own] - place[near]
        apart = np.maximum(np.maximum(start[near] - stop[own], start[own] - stop[near]) + 1, 0)
        # Words on one line share a baseline, so they follow each other.
        level = (ahead == 0) & (near < own)
        distance = np.where(
            level, apart, ahead + 4 * apart + (1e6 if axis == X else 30) * (apart > 0)
        )
        distance = np.where((ahead > 0) | (level & (apart < 30)), distance, np.inf)
        pairs[own] = flat[own], flat[near[distance.argmin()]] if distance.min() < 1e6 else -1
    return pairs
