"""Sparse Gauss-Newton over a scene's numbers: it changes few of them, and prefers round values."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy import sparse

from solpi_visual.fitting.trials import Trials
from solpi_visual.imaging.arrays import Array

Residuals = Callable[[Sequence[Array]], Iterable[Array | None]]
"""Maps each row of values to its residuals, or to None if the scene fails with them."""
_RIDGE = 1e-6


class Descent:
    """`values` are always the best so far, so the work can be cut short at any time."""

    def __init__(self, trials: Trials, values: Array) -> None:
        self._trials, self.values = trials, values

    def run(
        self,
        residuals: Residuals,
        free: Sequence[int],
        price: float,
        rounds: int,
        share: float = 0,
        limit: int = 1000,
    ) -> bool:
        """Minimise over the `free` numbers, and return whether any changed.

        A number changes only if that lowers the cost by `price` plus a `share` of the cost. At most
        `limit` new numbers join in each round. Use those two where gradients are noisy.
        """
        start, active = self.values, list(free)
        columns: dict[int, sparse.csc_array] = {}
        (now,) = residuals([start])
        for _ in range(rounds if free and now is not None else 0):
            assert now is not None
            columns |= self._columns(residuals, now, active)
            if not (usable := [n for n in columns if columns[n].nnz]):
                break
            jacobian = sparse.csc_array(sparse.hstack([columns[n] for n in usable]))
            if not (
                better := self._step(
                    residuals, now, jacobian, usable, price + share * _cost(now), limit
                )
            ):
                break
            self.values, now = better
            active = [n for n in free if self.values[n] != self._trials.start[n]]
        return self.values is not start

    def round(self, residuals: Residuals, free: Sequence[int], price: float, share: float) -> None:
        """Round each changed number by trial, where gradients are too coarse to judge a digit."""
        for index in (n for n in free if self.values[n] != self._trials.start[n]):
            number, value = self._trials.numbers[index], self.values[index]
            rounder = [number.value, *(round(value, digits) for digits in range(_digits(value)))]
            near = [
                v
                for v in rounder
                if abs(v - value) < number.step and number.low <= v <= number.high
            ]
            rows = [np.where(np.arange(len(self.values)) == index, v, self.values) for v in near]
            now, *costs = (
                math.inf if m is None else _cost(m) for m in residuals([self.values, *rows])
            )
            as_good = (
                row
                for row, cost in zip(rows, costs, strict=True)
                if cost <= now * (1 + share) + price
            )
            self.values = next(as_good, self.values)

    def _columns(
        self, residuals: Residuals, now: Array, indices: list[int]
    ) -> dict[int, sparse.csc_array]:
        """Columns of the Jacobian by finite differences, per `Number.step`."""
        rows = [self._trials.nudged(self.values, [n]) for n in indices]
        columns = {}
        for n, row, found in zip(indices, rows, residuals(rows), strict=True):
            change = (
                np.zeros(1) if found is None else (found - now) * np.sign(row[n] - self.values[n])
            )
            change[np.abs(change) < 1e-3 * np.abs(change).max()] = 0
            columns[n] = sparse.csc_array(change[:, None], dtype=float)
        return columns

    def _step(
        self,
        residuals: Residuals,
        now: Array,
        jacobian: sparse.csc_array,
        indices: list[int],
        price: float,
        limit: int,
    ) -> tuple[Array, Array] | None:
        """Try the full step, then damped ones. Return the new values and residuals if better."""
        normal, gradient = (jacobian.T @ jacobian).toarray(), jacobian.T @ now

        def penalised_cost(values: Array, found: Array | None) -> float:
            digits = sum(
                1 - 2 ** -(_digits(v) + 1) for v in values[values != self._trials.start].tolist()
            )
            return math.inf if found is None else _cost(found) + price * digits

        if not (chosen := self._chosen(normal, gradient, indices, price, limit)):
            return None
        normal, gradient, indices = (
            normal[np.ix_(chosen, chosen)],
            gradient[chosen],
            [indices[n] for n in chosen],
        )
        best = penalised_cost(self.values, now)
        for dampings in ((0,), (0.003, 0.05, 0.5)):
            rows = [
                self._rounded_step(normal, gradient, indices, price, damping)
                for damping in dampings
            ]
            tried = [
                (row, found)
                for row, found in zip(rows, residuals(rows), strict=True)
                if found is not None
            ]
            if (
                tried
                and penalised_cost(*(taken := min(tried, key=lambda pair: penalised_cost(*pair))))
                < best
            ):
                return taken
        return None

    def _chosen(
        self, normal: Array, gradient: Array, indices: list[int], price: float, limit: int
    ) -> list[int]:
        """Forward selection: the numbers already changed, then up to `limit` that help most."""
        left, gradient, sizes = normal.copy(), gradient.copy(), np.diag(normal)
        changed = np.flatnonzero(self.values[indices] != self._trials.start[indices]).tolist()
        chosen: list[int] = []
        while len(chosen) < len(changed) + limit:
            # Of two numbers with the same effect, prefer a non-zero one, then the first.
            gains = (
                gradient**2
                / (np.diag(left).clip(0) + 1e-4 * sizes)
                * np.where(self.values[indices], 1, 0.97)
            )
            gains[chosen] = 0
            n = changed[len(chosen)] if len(chosen) < len(changed) else int(gains.argmax())
            if len(chosen) >= len(changed) and gains[n] <= price:
                break
            chosen.append(n)
            share = left[:, n] / (max(left[n, n], 0) + _RIDGE * sizes[n])
            left, gradient = left - np.outer(share, left[n]), gradient - share * gradient[n]
        return chosen

    def _rounded_step(
        self, normal: Array, gradient: Array, indices: list[int], price: float, damping: float
    ) -> Array:
        """Solve, then round the numbers one by one, cheapest first, as the rest compensate."""
        numbers, here = [self._trials.numbers[n] for n in indices], self.values[indices]
        steps, low, high = np.array([(n.step, n.low, n.high) for n in numbers]).T
        inverse = np.linalg.inv(normal + (_RIDGE + damping) * np.diag(np.diag(normal)))
        aim, loose = here - steps * (inverse @ gradient), np.ones(len(indices), bool)
        inverse *= np.outer(steps, steps)
        whole = np.array([n.channel is not None for n in numbers])

        def fix(wanted: Callable[[], Array], limit: float) -> None:
            while loose.any():
                to = wanted().clip(low, high)
                costs = np.where(
                    loose, (aim - to) ** 2 / np.maximum(np.diag(inverse), 1e-300), np.inf
                )
                outside = loose & ((aim < low) | (aim > high))
                if costs[n := int(costs.argmin())] > limit:
                    if not outside.any():
                        return
                    n = int(outside.argmax())
                    to[n] = aim[n].clip(low[n], high[n])
                share = inverse[:, n] / max(inverse[n, n], 1e-300) * loose
                aim[:] += share * (to[n] - aim[n])
                inverse[:] -= np.outer(share, inverse[n])
                aim[n], loose[n] = to[n], False

        fix(lambda: self._trials.start[indices], price)
        for decimals in range(7):
            fix(lambda: aim.round(decimals), price / 2 ** (decimals + 1))  # noqa: B023
        values = self.values.copy()
        values[indices] = np.where(whole, aim.round(), np.where(loose, aim.round(7), aim))
        return values


def _cost(residuals: Array) -> float:
    return float(np.square(residuals, dtype=float).sum())


def _digits(value: float) -> int:
    return len(f"{value:.7f}".rstrip("0").partition(".")[2])
