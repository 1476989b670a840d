"""Find the simplest explanation of the pairs: which values are wrong, and which are outliers."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from solpi_visual.imaging.arrays import Array
from solpi_visual.matching import least_squares
from solpi_visual.matching.rig import LIFT, ORBIT, SLIDE, STRETCH, TURN, Rig
from solpi_visual.matching.ties import OUTLIER_PRICE, SIGMA, Tie

_CAMERA_PRICE, _SIZE_PRICE, _FURTHER_SIZE_PRICE, _MOVE_PRICE = 14, 16, 5, 3
"""The penalty for freeing each group of values, in squared standard deviations."""


@dataclass(frozen=True)
class Hypothesis:
    """One explanation of the pairs. `free` holds the groups of rig indices that may change."""

    values: Array
    free: frozenset[frozenset[int]]
    picks: tuple[int | None, ...]
    """For each pair, which of its candidate points was meant; None for an outlier."""
    cost: float = np.inf

    @property
    def indices(self) -> Array:
        return np.array(sorted(frozenset[int]().union(*self.free)), int)


class PairSolver:
    """A local search that changes one choice at a time for as long as the cost falls."""

    def __init__(self, rig: Rig, ties: Sequence[Tie], allowed: Collection[int]) -> None:
        self.rig, self._ties = rig, ties
        self._allowed, paired = frozenset(allowed), {tie.owner for tie in ties}
        self._carriers = [self._carrier(tie.owner) for tie in ties]
        self.bodies = sorted(set(self._carriers))
        self.spread = rig.spread * 2
        self.spread[rig.of_body[:, :3]] *= 4 if rig.scene.flat else 1
        self.spread[rig.of_camera[:, :-1]] *= 2
        self.spread[rig.of_camera[:, -1]] = rig.spread[rig.of_camera[:, -1]]

        own = [rig.of_body[n] for n in self.bodies if not rig.bodies[n].backdrop]
        drivers = [
            rig.of_body[n]
            for n, b in enumerate(rig.bodies)
            if b.drivers and n not in self.bodies and paired & {*b.members}
        ]
        parts = [rig.of_body[n] for n in paired - {*self.bodies} if not rig.bodies[n].backdrop]
        (self._camera,) = self._groups([rig.of_camera[sorted({tie.view for tie in ties})]]) or [
            frozenset[int]()
        ]
        self._moves = self._groups([each[SLIDE + TURN] for each in own])
        self._sizes = self._groups([each[LIFT + STRETCH] for each in own])
        self._others = self._groups([*drivers, *(each[SLIDE + TURN] for each in parts)])
        self._prices = (
            {self._camera: _CAMERA_PRICE}
            | dict.fromkeys(self._moves, _MOVE_PRICE)
            | dict.fromkeys(self._others, _SIZE_PRICE)
        )

    def _groups(self, places: Sequence[Array]) -> list[frozenset[int]]:
        return [
            group for each in places if (group := self._allowed & frozenset(each.ravel().tolist()))
        ]

    def _carrier(self, thing: int) -> int:
        """The body that moves an object: its whole group, or else the smallest driven body."""
        rig = self.rig
        able = [
            n
            for n, b in enumerate(rig.bodies)
            if thing in b.members and self._groups([rig.of_body[n, SLIDE]])
        ]
        natural = [n for n in able if not rig.bodies[n].drivers]
        return (
            max(natural)
            if natural
            else min(able, key=lambda n: len(rig.bodies[n].members), default=thing)
        )

    def gaps(self, rows: Array, picks: Sequence[int | None]) -> Array:
        """For each row of values and each pair, by how many pixels it misses in x and y."""
        ties, gaps = self._ties, np.zeros((len(rows), len(self._ties), 2))
        for view in {tie.view for tie in ties}:
            own = [n for n, tie in enumerate(ties) if tie.view == view]
            points = np.array([ties[n].points[picks[n] or 0] for n in own])
            ways = np.array([ties[n].tangents[picks[n] or 0] for n in own])
            owners = np.array([ties[n].owner for n in own] * 2)
            here, on = np.split(
                self.rig.project(view, rows, np.vstack([points, points + 1e-3 * ways]), owners),
                2,
                axis=1,
            )
            along = (on - here) / (np.linalg.norm(on - here, axis=2, keepdims=True) + 1e-12)
            off = here - [ties[n].target for n in own]
            gaps[:, own] = off - along * (off * along).sum(axis=2, keepdims=True)
        return gaps

    def residuals(self, picks: Sequence[int | None]) -> least_squares.Residuals:
        kept = [pick is not None for pick in picks]
        return lambda rows: (
            self.gaps(rows, picks)[:, kept].reshape(len(rows), 2 * sum(kept)) / SIGMA
        )

    def blunders(self, values: Array, hypothesis: Hypothesis) -> dict[int, float]:
        """How many pixels each outlier is off, by the pair's number."""
        gaps = self._distances(values, hypothesis)
        return {n + 1: float(gaps[n]) for n, pick in enumerate(hypothesis.picks) if pick is None}

    def errors(self, values: Array, hypothesis: Hypothesis) -> dict[int, float]:
        """The mean error in pixels of each object's pairs, without the outliers."""
        pairs = zip(self._ties, hypothesis.picks, strict=True)
        owners = np.array([-1 if pick is None else tie.owner for tie, pick in pairs])
        gaps = self._distances(values, hypothesis)
        return {int(n): float(gaps[owners == n].mean()) for n in np.unique(owners[owners >= 0])}

    def _distances(self, values: Array, hypothesis: Hypothesis) -> Array:
        return np.asarray(np.linalg.norm(self.gaps(values[None], hypothesis.picks)[0], axis=1))

    def solve(self) -> Hypothesis:
        # Leave out ambiguous edge pairs at first: only the others can show which edge is meant.
        picks = tuple(None if tie.tangents[1:].any() else 0 for tie in self._ties)
        best = self._solved(
            Hypothesis(self._start(picks), frozenset([self._camera, *self._moves]), picks)
        )
        while (
            other := min(map(self._solved, self._neighbours(best)), key=lambda r: r.cost)
        ).cost < best.cost - 0.1:
            best = other
        return best

    def _start(self, picks: tuple[int | None, ...]) -> Array:
        """Solve each camera from eight starts, since it may be anywhere around the scene."""
        values, residuals = self.rig.rest, self.residuals(picks)
        for own in self.rig.of_camera:
            free = np.array([n for n in own[:-1] if n in self._camera], int)
            turns = np.linspace(-np.pi, np.pi, 9)[1:] if own[ORBIT] in free else np.zeros(1)
            starts = (
                np.where(np.arange(len(values)) == own[ORBIT], turn, 0) for turn in np.unique(turns)
            )
            found = [
                values + least_squares.solve(residuals, start, free, self.spread)
                for start in starts
            ]
            values = min(
                found, key=lambda row: least_squares.cost(residuals(row[None]), row, self.spread)
            )
        return values

    def _solved(self, hypothesis: Hypothesis) -> Hypothesis:
        residuals = self.residuals(hypothesis.picks)
        values = least_squares.solve(residuals, hypothesis.values, hypothesis.indices, self.spread)
        choices = zip(self._ties, hypothesis.picks, strict=True)
        sized = sum(group in hypothesis.free for group in self._sizes)
        # Someone who misjudged one object's size has likely misjudged the next one's.
        prices = sum(self._prices.get(group, 0) for group in hypothesis.free)
        if sized:
            prices += _SIZE_PRICE + _FURTHER_SIZE_PRICE * (sized - 1)
        penalties = sum(
            OUTLIER_PRICE if pick is None else tie.penalties[pick] for tie, pick in choices
        )
        return replace(
            hypothesis,
            values=values,
            cost=least_squares.cost(residuals(values[None]), values, self.spread)
            + prices
            + penalties,
        )

    def _neighbours(self, now: Hypothesis) -> Iterator[Hypothesis]:
        for group in (self._camera, *self._moves, *self._sizes, *self._others):
            yield replace(now, free=now.free ^ {group})
        yield replace(now, free=now.free | {*self._sizes})
        worst = np.argsort(-self._distances(now.values, now))[:10].tolist()
        for n in {*worst, *(n for n, tie in enumerate(self._ties) if tie.tangents[1:].any())}:
            # An object's only pair has no other to contradict it.
            alone = self._carriers.count(self._carriers[n]) == 1
            for pick in {0 if alone else None, *range(len(self._ties[n].points))} - {now.picks[n]}:
                picks = (*now.picks[:n], pick, *now.picks[n + 1 :])
                yield replace(now, picks=picks)
                if pick is None and not now.free.isdisjoint(self._sizes):
                    yield replace(now, picks=picks, free=now.free - {*self._sizes})
