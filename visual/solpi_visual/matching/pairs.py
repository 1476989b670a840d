"""Pairs: a point of the render, and where someone sees that point in the reference."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from solpi import InputError
from solpi.errors import suggest
from solpi_visual.imaging.arrays import Array
from solpi_visual.matching import adjust
from solpi_visual.matching.pair import Pair
from solpi_visual.matching.rig import LIFT, ORBIT, SLIDE, STRETCH, TURN
from solpi_visual.matching.views import View

_SIGMA = 2.2
"""In pixels: how well a point can be read off a picture."""
_NEAR_CORNER, _NEAR_OUTLINE = 9, 12
_BLUNDER, _CAMERA, _SIZES, _ALL_SIZES, _MOVE = 17, 14, 16, 5, 3
"""What each explanation costs, in squared standard deviations."""


@dataclass(frozen=True, eq=False)
class Tie:
    """A pair in the scene's terms. A corner may lie behind another, so there can be a choice."""

    view: int
    owner: int
    points: Array
    doubts: Array
    """For each of the points, the cost of believing that it was meant."""
    target: Array
    tangent: Array | None = None
    """Of the edge, if the target may be anywhere along that."""


def tie(pair: Pair, number: int, views: Sequence[View], scales: Sequence[Sequence[float]]) -> Tie:
    """`scales` take each view's render and reference to the pixels in which we work."""
    rig, what = views[0].rig, f"pair {number}"
    names, cameras = [body.name for body in rig.bodies], [c.name for c in rig.scene.cameras]
    for name, known in ((pair.object, names), (pair.camera, cameras)):
        if name and name not in known:
            raise InputError(f"{what}: there is no {name!r}; {suggest(name, known)}")
    view = views[cameras.index(pair.camera) if pair.camera else 0]
    here, there = (
        np.array(p) * s
        for p, s in zip((pair.render, pair.reference), scales[view.index], strict=True)
    )
    if not np.isfinite([here, there]).all():
        raise InputError(f"{what}: a point must be two finite numbers")
    named = names.index(pair.object) if pair.object else None
    found = (not pair.edge and _corner(view, named, here, there)) or _on_object(
        view, named, here, there, bool(pair.edge)
    )
    if not found:
        subject = f"{pair.object} is not" if pair.object else "no object is"
        raise InputError(f"{what}: {subject} at {pair.render} in the render")
    return found


def _corner(view: View, named: int | None, here: Array, there: Array) -> Tie | None:
    """Only a named object offers its hidden corners."""
    rig, choices = view.rig, []
    near = np.unique(view.first_sight.outline.owners[_gaps(view, here) < _NEAR_CORNER]).tolist()
    for index in near if named is None else {named, *rig.bodies[named].members}:
        body = rig.bodies[index]
        pixels = rig.project(view.index, rig.rest[None], body.corners, np.full(8, body.members[0]))
        gaps = np.linalg.norm(pixels[0] - here, axis=1)
        choices += [(gaps.min(), index, body.corners[np.argsort(gaps)], np.sort(gaps))]
    gap, index, corners, gaps = min(choices, key=lambda c: c[0], default=(np.inf, 0, here, here))
    if gap > _NEAR_CORNER:
        return None
    doubts = (gaps**2 - gap**2) / _SIGMA**2
    likely = doubts < _BLUNDER
    return Tie(view.index, rig.bodies[index].members[0], corners[likely], doubts[likely], there)


def _gaps(view: View, here: Array) -> Array:
    return np.asarray(np.linalg.norm(view.first_sight.outline.pixels - here, axis=1))


def _on_object(view: View, named: int | None, here: Array, there: Array, edge: bool) -> Tie | None:
    sight, rig = view.first_sight, view.rig
    members = range(len(rig.scene.things)) if named is None else rig.bodies[named].members
    x, y = np.rint(here).astype(int)
    under = int(sight.owners[y, x]) if 0 <= x < sight.size[0] and 0 <= y < sight.size[1] else -1
    eligible = np.isin(sight.outline.owners, members) & (
        (named is not None) | ~sight.outline.hidden
    )
    gaps = np.append(np.where(eligible, _gaps(view, here), np.inf), np.inf)
    if under in members and not edge and gaps.min() > 3:
        return Tie(view.index, under, sight.surface(here[None]), np.zeros(1), there)
    if gaps.min() > _NEAR_OUTLINE:
        return None
    at = sight.outline[np.array([gaps.argmin()])]
    return Tie(
        view.index,
        int(at.owners[0]),
        at.points,
        np.zeros(1),
        there,
        at.tangents[0] if edge else None,
    )


@dataclass(frozen=True)
class Reading:
    """One explanation of the pairs: which values were wrong, and which pairs are."""

    values: Array
    free: frozenset[frozenset[int]]
    picks: tuple[int | None, ...]
    """For each pair, which of its points was meant; None for a blunder."""
    cost: float = np.inf

    @property
    def indices(self) -> Array:
        return np.array(sorted(frozenset[int]().union(*self.free)), int)


class PairSolver:
    """Starts from the plainest reading, and changes one choice at a time while that pays."""

    def __init__(
        self, views: Sequence[View], ties: Sequence[Tie], allowed: Collection[int]
    ) -> None:
        self.rig, self._ties = views[0].rig, ties
        rig = self.rig
        self._allowed, paired = frozenset(allowed), {tie.owner for tie in ties}
        self._carriers = [self._carrier(tie.owner) for tie in ties]
        self.bodies = sorted(set(self._carriers))
        self.spread = rig.spread * 2
        self.spread[rig.of_body[:, :3]] *= 4 if rig.scene.flat else 1
        self.spread[rig.of_camera[:, :-1]] *= 2
        self.spread[rig.of_camera[:, -1]] = rig.spread[rig.of_camera[:, -1]]

        own = [rig.of_body[n] for n in self.bodies if not rig.bodies[n].backdrop]
        dials = [
            rig.of_body[n]
            for n, b in enumerate(rig.bodies)
            if b.dials and n not in self.bodies and paired & {*b.members}
        ]
        parts = [rig.of_body[n] for n in paired - {*self.bodies} if not rig.bodies[n].backdrop]
        (self._camera,) = self._groups([rig.of_camera[sorted({tie.view for tie in ties})]]) or [
            frozenset[int]()
        ]
        self._moves = self._groups([each[SLIDE + TURN] for each in own])
        self._sizes = self._groups([each[LIFT + STRETCH] for each in own])
        self._others = self._groups([*dials, *(each[SLIDE + TURN] for each in parts)])
        self._prices = (
            {self._camera: _CAMERA}
            | dict.fromkeys(self._moves, _MOVE)
            | dict.fromkeys(self._others, _SIZES)
        )

    def _groups(self, places: Sequence[Array]) -> list[frozenset[int]]:
        return [
            group for each in places if (group := self._allowed & frozenset(each.ravel().tolist()))
        ]

    def _carrier(self, thing: int) -> int:
        """What moves an object: a whole table, or else the least that the source can move."""
        rig = self.rig
        able = [
            n
            for n, b in enumerate(rig.bodies)
            if thing in b.members and self._groups([rig.of_body[n, SLIDE]])
        ]
        natural = [n for n in able if not rig.bodies[n].dials]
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
            ways = np.array(
                [np.zeros(3) if ties[n].tangent is None else ties[n].tangent for n in own]
            )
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

    def misses(self, picks: Sequence[int | None]) -> adjust.Misses:
        kept = [pick is not None for pick in picks]
        return lambda rows: self.gaps(rows, picks)[:, kept].reshape(len(rows), -1) / _SIGMA

    def solve(self) -> Reading:
        picks = (0,) * len(self._ties)
        best = self._solved(
            Reading(self._start(picks), frozenset([self._camera, *self._moves]), picks)
        )
        while (
            other := min(map(self._solved, self._changes(best)), key=lambda r: r.cost)
        ).cost < best.cost - 0.1:
            best = other
        return best

    def _start(self, picks: tuple[int, ...]) -> Array:
        """A camera may be anywhere around the scene."""
        values, misses = self.rig.rest, self.misses(picks)
        for own in self.rig.of_camera:
            free = np.array([n for n in own[:-1] if n in self._camera], int)
            turns = np.linspace(-np.pi, np.pi, 9)[1:] * (own[ORBIT] in free)
            starts = (
                np.where(np.arange(len(values)) == own[ORBIT], turn, 0) for turn in np.unique(turns)
            )
            found = [values + adjust.solve(misses, start, free, self.spread) for start in starts]
            values = min(found, key=lambda row: adjust.cost(misses(row[None]), row, self.spread))
        return values

    def _solved(self, reading: Reading) -> Reading:
        misses = self.misses(reading.picks)
        values = adjust.solve(misses, reading.values, reading.indices, self.spread)
        choices = zip(self._ties, reading.picks, strict=True)
        sized = sum(group in reading.free for group in self._sizes)
        # Someone who misjudged one object's size has likely misjudged the next one's.
        prices = sum(self._prices.get(group, 0) for group in reading.free) + (
            sized and _SIZES + _ALL_SIZES * (sized - 1)
        )
        doubts = sum(_BLUNDER if pick is None else tie.doubts[pick] for tie, pick in choices)
        return replace(
            reading,
            values=values,
            cost=adjust.cost(misses(values[None]), values, self.spread) + prices + doubts,
        )

    def _changes(self, now: Reading) -> Iterator[Reading]:
        for group in (self._camera, *self._moves, *self._sizes, *self._others):
            yield replace(now, free=now.free ^ {group})
        yield replace(now, free=now.free | {*self._sizes})
        gaps = np.linalg.norm(self.gaps(now.values[None], now.picks)[0], axis=1)
        for n in np.argsort(-gaps)[:10].tolist():
            # An object's only pair has no other to contradict it.
            alone = self._carriers.count(self._carriers[n]) == 1
            for pick in {0 if alone else None, *range(len(self._ties[n].points))} - {now.picks[n]}:
                picks = (*now.picks[:n], pick, *now.picks[n + 1 :])
                yield replace(now, picks=picks)
                if pick is None and not now.free.isdisjoint(self._sizes):
                    yield replace(now, picks=picks, free=now.free - {*self._sizes})
