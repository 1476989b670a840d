"""Place bodies greedily, the largest gain first, until none moves."""

import math
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from solpi_visual.imaging.arrays import Array
from solpi_visual.matching import least_squares
from solpi_visual.matching.estimate import Estimate
from solpi_visual.matching.photograph import is_photograph
from solpi_visual.matching.search import CHANGES, BodySearch, Proposal
from solpi_visual.matching.views import View

_ROUNDS = 5


def place_bodies(
    views: Sequence[View],
    found: Estimate,
    allowed: Collection[int],
    given: Collection[int],
    deadline: float,
) -> Estimate:
    """Only `allowed` values change, and no `given` object. No search begins after `deadline`."""
    placing = _Placing(views, allowed, set(given), deadline)
    for _ in range(_ROUNDS):
        before, found = found.values, placing.round(found)
        found = found if given else _snapped(views, found)
        if np.abs((found.values - before) / views[0].rig.spread).max() < 0.01:
            break
    return replace(found, photograph=any(is_photograph(view, found.values) for view in views))


def _snapped(views: Sequence[View], found: Estimate) -> Estimate:
    rig = views[0].rig
    firm = rig.members(found.firm)
    loose = [
        own
        for body, own in zip(rig.bodies, rig.of_body, strict=True)
        if firm.isdisjoint(body.members)
    ]
    free = np.setdiff1d(found.free, loose)
    return replace(found, values=least_squares.snap(views, found.values, free, firm, (3, 2, 1.5)))


class _Placing:
    def __init__(
        self, views: Sequence[View], allowed: Collection[int], given: set[int], deadline: float
    ) -> None:
        self._views, self._rig = views, views[0].rig
        self._allowed, self._given, self._deadline = allowed, given, deadline
        self._tried: dict[int, tuple[Array, float]] = {}

    def round(self, found: Estimate) -> Estimate:
        """Move each body once. Of bodies that share an object, only the one that gains most."""
        rig, values, placements = self._rig, found.values.copy(), dict(found.placements)
        moved: set[int] = set()
        for index, proposal in sorted(self._proposals(values), key=lambda pair: -pair[1].gain):
            members, before = rig.bodies[index].members, values.copy()
            if not moved.isdisjoint(members):
                del self._tried[index]
                continue
            placements[index] = proposal.placement
            values[rig.of_body[index]] = proposal.values if proposal.placement.sure else 0
            if rig.shift(index, values[None], before)[0] > 1:
                moved.update(members)
        return replace(found, values=values, placements=placements)

    def _proposals(self, values: Array) -> Iterator[tuple[int, Proposal]]:
        rasters = [self._rig.raster(view.index, values) for view in self._views]
        for index, body in enumerate(self._rig.bodies):
            changes = self._changes(index)
            if not changes and (body.backdrop or body.members[1:]):
                continue
            if self._given.isdisjoint(body.members) and time.monotonic() < self._deadline:
                search = BodySearch(self._views, rasters, index)
                if search.visible and self._is_due(index, values, search.seen):
                    yield index, search.place(values, changes)

    def _changes(self, index: int) -> list[list[int]]:
        own = self._rig.of_body[index]
        changes = [[n for n in change if own[n] in self._allowed] for change in CHANGES]
        return [change for n, change in enumerate(changes) if change and change not in changes[:n]]

    def _is_due(self, index: int, values: Array, seen: int) -> bool:
        """Search for a body again only if others have moved it or changed how much is visible."""
        home = self._rig.without(values, self._rig.of_body[index])
        then, seen_then = self._tried.get(index, (home, math.inf))
        due = (
            abs(seen - seen_then) > 0.2 * seen or self._rig.shift(index, home[None], then)[0] > 0.7
        )
        if due:
            self._tried[index] = home, seen
        return bool(due)
