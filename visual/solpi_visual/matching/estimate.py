"""Decide what is out of place: the cameras, some of the objects, or nothing."""

import math
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from solpi_visual.imaging.arrays import Array
from solpi_visual.matching import adjust, search
from solpi_visual.matching.evidence import MEDIUM
from solpi_visual.matching.pairs import PairSolver, Tie
from solpi_visual.matching.photograph import is_photograph
from solpi_visual.matching.rig import GROW, STRETCH
from solpi_visual.matching.search import BodySearch, Placement
from solpi_visual.matching.views import Scorer, View

SURE = 0.6
_CAMERA_PRICE = 0.5
_PLAIN = 0.3
"""A gain in the whole score that only the camera can account for."""
_ROUNDS = 5
_CLOSING_IN = 48, 48, 40, 32, 24, 16, 10, 6, 4, 3
_GIVEN = Placement(np.zeros(0), (), 0, 1, 0)
RENDER_TOLERANCE, PHOTO_TOLERANCE = 0.6, 3.0
"""Pixels by which an outline may be off and still match."""


@dataclass(frozen=True, eq=False)
class Estimate:
    values: Array
    placements: dict[int, Placement] = field(default_factory=dict)
    """By body. One that no view shows has none."""
    camera: tuple[int, ...] = ()
    """The cameras' values that had to change."""
    photograph: bool = True
    blunders: dict[int, float] = field(default_factory=dict)
    """The pairs that were set aside, by number, and how many pixels each is off."""
    paired: dict[int, float] = field(default_factory=dict)
    """For each object that has pairs, by how many pixels they still miss."""
    offsets: dict[int, float] = field(default_factory=dict)
    """For each body that was found, how many pixels it is from there, with the camera's share."""

    @property
    def tolerance(self) -> float:
        return PHOTO_TOLERANCE if self.photograph else RENDER_TOLERANCE

    @property
    def free(self) -> Array:
        own = (n for p in self.placements.values() if p.confidence >= SURE for n in p.free)
        return np.array(sorted({*self.camera, *own}), int)


class Estimator:
    def __init__(
        self, views: Sequence[View], deadline: float = math.inf, sensitivity: float = 1
    ) -> None:
        """After the `deadline`, no search is begun."""
        self.views, self.rig, self._deadline = views, views[0].rig, deadline
        self._sensitivity, self._alike = sensitivity, False
        self._cameras: Array | None = None
        self.allow(range(len(self.rig.rest)))

    def allow(self, values: Collection[int], backdrops: bool = False) -> None:
        """Only these may change. Backdrops are moved if asked, or if the reference is a render."""
        self._allowed, self._backdrops = set(values), backdrops
        if self.rig.scene.flat:
            fixed = self.rig.of_body[[not body.dials for body in self.rig.bodies]][:, [2, 3, 7]]
            self._allowed -= {*self.rig.of_camera.ravel().tolist(), *fixed.ravel().tolist()}
        self._camera = tuple(sorted(self._allowed & set(self.rig.of_camera.ravel().tolist())))

    def suspects(self) -> set[int]:
        """A quick look: the objects that are not plainly in place, whatever the camera does."""
        rest, values = self.rig.rest, self._found_cameras()
        poses = (values,) if self._whole(values) - self._whole(rest) > _PLAIN else (rest, values)
        looks = [
            (pose, [self.rig.sight(view.index, pose) for view in self.views]) for pose in poses
        ]
        return {
            n
            for n in range(len(self.rig.scene.things))
            for pose, sights in looks
            if (searcher := BodySearch(self.views, sights, n, self._alike)).visible
            and not searcher.is_exact(pose)
        }

    def estimate(self, ties: Sequence[Tie] = (), settled: Collection[int] = ()) -> Estimate:
        """Pairs have already placed the `settled` bodies, and with them the cameras."""
        rest = self.rig.rest
        if ties:
            found = self._from_pairs(ties)
        elif settled:
            self._weigh_colours(rest)
            placements = dict.fromkeys(settled, _GIVEN)
            found = self._settled(Estimate(rest, placements), self._members(settled))
        else:
            found = self._from_edges()
        sure = self._members(
            n for n, placement in found.placements.items() if placement.confidence >= SURE
        )
        known = (n for n, body in enumerate(self.rig.bodies) if sure.issuperset(body.members))
        offsets = {n: float(self.rig.shift(n, found.values[None], rest)[0]) for n in known}
        return self._without_trifles(replace(found, offsets=offsets))

    def _members(self, bodies: Iterable[int]) -> set[int]:
        return {thing for n in bodies for thing in self.rig.bodies[n].members}

    def _from_edges(self) -> Estimate:
        """A camera that is off and objects that are off are rival explanations."""
        rest, values = self.rig.rest, self._found_cameras()
        gain = self._whole(values) - self._whole(rest)
        if not self._camera or gain < (0.02 if self._alike else 0.08):
            return self._settled(Estimate(rest))
        moved = self._settled(Estimate(values, camera=self._camera))
        if self.views[1:]:
            moved = max(moved, self._together(values), key=self._merit)
        if (
            gain > _PLAIN
            and len(self.rig.scene.things) > 3
            and all(s.is_exact(moved.values) for s in self._each(moved))
        ):
            return moved
        kept = self._settled(Estimate(rest))
        # Seven freedoms bring loose boxes onto something in any cluttered picture.
        credible = len(self._firm(moved)) >= max(1, len(self._firm(kept))) or not moved.photograph
        return max((kept, moved), key=self._merit) if credible else kept

    def _together(self, values: Array) -> Estimate:
        """Cameras that are sought one by one each make up for a wrong shape in a way of their own.

        Only all at once, with the shapes free too, do several views pin them down.
        """
        rig = self.rig
        near = [n for n, body in enumerate(rig.bodies) if not body.backdrop]
        shared = [n for n in near if rig.bodies[n].dials and rig.bodies[n].members[1:]]
        sizes = [*rig.of_body[near][:, STRETCH].ravel(), *rig.of_body[shared][:, GROW].ravel()]
        free = np.array([*self._camera, *(n for n in sizes if n in self._allowed)])
        for again in (True, True, False):
            values = adjust.snap(self.views, values, free, self._members(near), _CLOSING_IN)
            for view in self.views if again else ():  # A better shape is found more easily.
                values = search.find_camera(view, values, self._camera)
        placements = {
            n: replace(_GIVEN, free=tuple(own[values[own] != 0].tolist()), on_edges=1)
            for n, own in enumerate(rig.of_body)
            if values[own].any()
        }
        found = Estimate(values, placements, self._camera)
        fits = (n for n in placements if self._outlined(values, rig.bodies[n].members))
        return self._settled(found, self._members(fits))

    def _each(self, found: Estimate) -> Iterator[BodySearch]:
        """For each object that can be judged."""
        sights = [self.rig.sight(view.index, found.values) for view in self.views]
        shown = (
            n
            for n in range(len(self.rig.scene.things))
            if self._alike or not self.rig.bodies[n].backdrop
        )
        searchers = (BodySearch(self.views, sights, n, self._alike) for n in shown)
        return (searcher for searcher in searchers if searcher.visible)

    def _weigh_colours(self, *poses: Array) -> None:
        for view in self.views:
            likeness = max(view.likeness(values) for values in poses)
            view.colour_trust = float(np.interp(likeness, (0.35, 0.55), (0, 1)))
        self._alike = min(view.colour_trust for view in self.views) > 0.5

    def _found_cameras(self) -> Array:
        rest, everything = self.rig.rest, range(len(self.rig.scene.things))
        if self._cameras is None:
            values = rest
            for view in self.views if self._camera else ():
                values = search.find_camera(view, values, self._camera)
            values = adjust.snap(self.views, values, np.array(self._camera), everything, (4, 3, 2))
            self._cameras = values[: self.rig.of_camera.size]
            self._weigh_colours(rest, values)
        return np.concatenate([self._cameras, rest[len(self._cameras) :]])

    def _whole(self, values: Array) -> float:
        everything = range(len(self.rig.scene.things))
        scorers = (
            Scorer(v, self.rig.sight(v.index, values), everything, alone=False) for v in self.views
        )
        return float(np.mean([scorer(values[None], MEDIUM) for scorer in scorers]))

    def _merit(self, found: Estimate) -> float:
        changes = sum(
            0.05 + 0.05 * len(p.free)
            for p in found.placements.values()
            if p.free and p.confidence >= SURE
        )
        price = (_CAMERA_PRICE + changes) if found.camera else changes
        return sum(s.agreement(found.values) for s in self._each(found)) - price

    def _settled(self, found: Estimate, given: Collection[int] = ()) -> Estimate:
        """Place bodies, other than the `given` objects, until that changes little."""
        tried: dict[int, tuple[Array, int]] = {}
        for _ in range(_ROUNDS):
            before, found = found.values, self._placed(found, given, tried)
            found = found if given else self._snapped(found)
            if np.abs((found.values - before) / self.rig.spread).max() < 0.01:
                break
        return replace(found, photograph=any(is_photograph(v, found.values) for v in self.views))

    def _placed(
        self, found: Estimate, given: Collection[int], tried: dict[int, tuple[Array, int]]
    ) -> Estimate:
        """Of bodies that share an object, the one that gains most moves. The others wait."""
        rig, values, placements = self.rig, found.values.copy(), dict(found.placements)
        moved: set[int] = set()
        for index, placement in sorted(
            self._offers(values, given, tried), key=lambda offer: -offer[1].gain
        ):
            members, own = rig.bodies[index].members, rig.of_body[index]
            if not moved.isdisjoint(members):
                del tried[index]
                continue
            placements[index], before = placement, values.copy()
            values[own] = placement.values * (placement.confidence >= SURE)
            if rig.shift(index, values[None], before)[0] > 1:
                moved.update(members)
        return replace(found, values=values, placements=placements)

    def _offers(
        self, values: Array, given: Collection[int], tried: dict[int, tuple[Array, int]]
    ) -> Iterator[tuple[int, Placement]]:
        """A body is `tried` again only once others have moved it, or hide more or less of it."""
        rig = self.rig
        sights = [rig.sight(view.index, values) for view in self.views]
        for index, body in enumerate(rig.bodies):
            own, home = rig.of_body[index], values.copy()
            home[own] = 0
            changes = [[n for n in change if own[n] in self._allowed] for change in search.CHANGES]
            changes = [c for n, c in enumerate(changes) if c and c not in changes[:n]]
            fixed = (body.backdrop and not (self._alike or self._backdrops)) or (
                body.members[1:] and not changes
            )
            if (
                fixed
                or not set(given).isdisjoint(body.members)
                or time.monotonic() > self._deadline
            ):
                continue
            if not (searcher := BodySearch(self.views, sights, index, self._alike)).visible:
                continue
            then, seen = tried.get(index, (home, math.inf))
            if (
                abs(searcher.seen - seen) > 0.2 * searcher.seen
                or rig.shift(index, home[None], then)[0] > 0.7
            ):
                tried[index] = home, searcher.seen
                yield index, searcher.place(values, changes)

    def _firm(self, found: Estimate) -> set[int]:
        """The objects whose outlines are close enough to edges to be drawn onto them."""
        return self._members(
            n for n, p in found.placements.items() if p.confidence >= SURE and p.on_edges > 0.45
        )

    def _snapped(self, found: Estimate) -> Estimate:
        firm = self._firm(found)
        loose = (
            p.free
            for n, p in found.placements.items()
            if firm.isdisjoint(self.rig.bodies[n].members)
        )
        free = np.setdiff1d(found.free, [n for each in loose for n in each])
        return replace(found, values=adjust.snap(self.views, found.values, free, firm, (3, 2, 1.5)))

    def _outlined(self, values: Array, things: Collection[int]) -> list[int]:
        """Those of the `things` that have an edge near most of their outline."""
        ties = [adjust.EdgeTies.at(view, values, things, 5) for view in self.views]
        owners, beliefs = np.hstack([(tie.owners, tie.beliefs) for tie in ties])
        return [n for n in things if n in owners and beliefs[owners == n].mean() > 0.55]

    def _from_pairs(self, ties: Sequence[Tie]) -> Estimate:
        rig, solver = self.rig, PairSolver(self.views, ties, self._allowed)
        reading = solver.solve()
        values, free, misses = reading.values, reading.indices, solver.misses(reading.picks)
        given = self._members(solver.bodies)
        self._weigh_colours(values)
        for reach in (6, 4):
            both = adjust.on_edges(self.views, values, self._outlined(values, given), reach, misses)
            values = adjust.solve(both, values, free, solver.spread, 4)
        changed = (
            n for n, own in enumerate(rig.of_body) if n in solver.bodies or values[own].any()
        )
        placements = {
            n: replace(_GIVEN, free=tuple(np.intersect1d(free, rig.of_body[n]).tolist()))
            for n in changed
        }
        gaps = np.linalg.norm(solver.gaps(values[None], reading.picks)[0], axis=1)
        blunders = {n + 1: float(gaps[n]) for n, pick in enumerate(reading.picks) if pick is None}
        camera = tuple(np.intersect1d(free, self._camera).tolist())
        kept = [(tie.owner, gaps[n]) for n, tie in enumerate(ties) if n + 1 not in blunders]
        paired = {body: float(np.mean([gap for n, gap in kept if n == body])) for body, _ in kept}
        found = self._settled(Estimate(values, placements, camera, True, blunders, paired), given)
        return found if found.photograph else self._settled(found)

    def _without_trifles(self, found: Estimate) -> Estimate:
        """What changes less than the pictures can show is left as it is."""
        rig, values, placements = self.rig, found.values.copy(), dict(found.placements)
        tolerance = found.tolerance / self._sensitivity
        for index, placement in found.placements.items():
            home = values.copy()
            home[rig.of_body[index]] = 0
            if rig.shift(index, values[None], home)[0] < tolerance:
                values, placements[index] = home, replace(placement, free=())
        home = values.copy()
        home[rig.of_camera] = 0
        if max(view.camera_shift(values) for view in self.views) < tolerance / 2:
            return replace(found, values=home, placements=placements, camera=())
        return replace(found, values=values, placements=placements)
