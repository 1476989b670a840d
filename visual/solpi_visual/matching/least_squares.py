"""Least squares that moves points of the scene onto points and edges of the references."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from solpi_visual.imaging.arrays import Array
from solpi_visual.matching.views import View

Residuals = Callable[[Array], Array]
"""Maps each row of parameter values to its residuals, in standard deviations."""
_STEP = 1e-4
_CORRELATED = 6
"""Neighbouring points on an edge are correlated, so this many count as one measurement."""


def linearised(
    residuals: Residuals, values: Array, free: Array, spread: Array
) -> tuple[Array, Array]:
    """Return the residuals and their Jacobian, per change of one `spread` in each free value."""
    rows = np.tile(values, (len(free) + 1, 1))
    rows[np.arange(len(free)) + 1, free] += _STEP * spread[free]
    found = residuals(rows)
    return found[0], (found[1:] - found[0]).T / _STEP


def cost(residuals: Array, values: Array, spread: Array) -> float:
    return float((residuals**2).sum() + ((values / spread) ** 2).sum())


def solve(
    residuals: Residuals, values: Array, free: Array, spread: Array, rounds: int = 25
) -> Array:
    """Levenberg-Marquardt. A weak prior at zero settles what the constraints leave open."""
    values = np.where(np.isin(np.arange(len(values)), free), values, 0)
    for _ in range(rounds if len(free) else 0):
        now, jacobian = linearised(residuals, values, free, spread)
        normal = jacobian.T @ jacobian + np.eye(len(free))
        gradient = jacobian.T @ now + values[free] / spread[free]
        rows = np.tile(values, (5, 1))
        for row, damping in zip(rows, (0, 1e-4, 1e-2, 1, 100), strict=True):
            row[free] -= (
                np.linalg.solve(normal + damping * np.diag(np.diag(normal)), gradient)
                * spread[free]
            )
        costs = [cost(*each, spread) for each in zip(residuals(rows), rows, strict=True)]
        gain = cost(now, values, spread) - min(costs)
        values = rows[np.argmin(costs)] if gain > 0 else values
        if gain < 0.02:
            break
    return values


@dataclass(frozen=True, eq=False)
class EdgeTies:
    """Each outline point of one view, matched to the nearest edge of the reference."""

    view: View
    points: Array
    owners: Array
    normals: Array
    targets: Array
    offsets: Array
    beliefs: Array

    @classmethod
    def at(cls, view: View, values: Array, things: Collection[int], reach: float) -> "EdgeTies":
        outline = view.rig.raster(view.index, values).outline
        outline = outline[~outline.hidden & np.isin(outline.owners, list(things))]
        outline = outline[np.arange(0, len(outline), 1 + len(outline) // 3000)]
        offsets, beliefs = view.reference.nearest(outline.pixels, outline.normals, reach)
        offsets -= view.biases[outline.owners] * outline.silhouette
        targets = outline.pixels + offsets[:, None] * outline.normals
        return cls(view, outline.points, outline.owners, outline.normals, targets, offsets, beliefs)

    def residuals(self, rows: Array, sigma: float) -> Array:
        return self.robust_residuals(
            self.view.rig.project(self.view.index, rows, self.points, self.owners), sigma
        )

    def robust_residuals(self, pixels: Array, sigma: float) -> Array:
        """Robust residuals: a gap of many sigmas is probably the wrong edge, so it is capped."""
        gaps = ((pixels - self.targets) * self.normals).sum(axis=-1) / sigma
        return np.asarray(gaps / np.sqrt(1 + (gaps / 2) ** 2) * np.sqrt(self.beliefs / _CORRELATED))


def on_edges(
    views: Sequence[View],
    values: Array,
    things: Collection[int],
    reach: float,
    also: Residuals | None = None,
) -> Residuals:
    ties = [EdgeTies.at(view, values, things, reach) for view in views]
    return lambda rows: np.hstack(
        [*(tie.residuals(rows, reach / 4) for tie in ties), *([also(rows)] if also else [])]
    )


def snap(
    views: Sequence[View],
    values: Array,
    free: Array,
    things: Collection[int],
    reaches: Sequence[float],
) -> Array:
    """Move the `free` values until the outlines of `things` lie on the edges near them."""
    rig = views[0].rig
    for reach in reaches if len(free) else ():
        values = values + solve(
            _from(values, on_edges(views, values, things, reach)), rig.rest, free, rig.spread, 4
        )
    return values


def _from(origin: Array, residuals: Residuals) -> Residuals:
    return lambda rows: residuals(origin + rows)
