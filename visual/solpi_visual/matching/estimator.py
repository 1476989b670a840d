"""Decide what is out of place: the cameras, some of the objects, or nothing."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from solpi_visual.imaging.arrays import Array
from solpi_visual.matching import least_squares, placing
from solpi_visual.matching.estimate import Estimate, Placement
from solpi_visual.matching.features import MEDIUM
from solpi_visual.matching.pair_solver import PairSolver
from solpi_visual.matching.photograph import clutter
from solpi_visual.matching.rig import GROW, LIFT, STRETCH, TURN
from solpi_visual.matching.search import BodySearch, find_camera
from solpi_visual.matching.ties import Tie
from solpi_visual.matching.views import Scorer, View, colours_agree

_CAMERA_PRICE, _CHANGE_PRICE = 0.5, 0.05
"""Penalties for moving the camera and for each change, in units of one object's score."""
_CLEAR_CAMERA_GAIN = 0.3
"""A gain in the whole frame's score that hardly anything but the camera can explain."""
_OBJECTS_TO_CONFIRM = 4
"""A wrong camera can line up a few misplaced objects by chance, but hardly this many."""
_SHRINKING_RADII = 48, 48, 40, 32, 24, 16, 10, 6, 4, 3


class Estimator:
    def __init__(
        self, views: Sequence[View], deadline: float = math.inf, sensitivity: float = 1
    ) -> None:
        self.views, self.rig = views, views[0].rig
        self._deadline, self._sensitivity = deadline, sensitivity
        self._things = range(len(self.rig.scene.things))
        self._cameras: Array | None = None
        self.allow(range(len(self.rig.rest)))

    def allow(self, values: Collection[int], backdrops: bool = False) -> None:
        """Let only these rig indices change. Backdrops move if asked, or if colours locate them."""
        rig, self._allowed, self._backdrops = self.rig, set(values), backdrops
        cameras = set(rig.of_camera.ravel().tolist())
        if rig.scene.flat:
            depth = rig.of_body[[not body.drivers for body in rig.bodies]][
                :, LIFT + TURN + STRETCH[2:]
            ]
            self._allowed -= {*cameras, *depth.ravel().tolist()}
        self._camera = tuple(sorted(self._allowed & cameras))

    def suspects(self) -> set[int]:
        """Quickly find the objects that may be misplaced, even allowing for a wrong camera."""
        values = self._found_cameras()
        exact = {s.index: s.is_exact(values) for s in self._searches(values, self._things)}
        misplaced = {n for n in exact if not exact[n]}
        if (
            len(exact) - len(misplaced) >= _OBJECTS_TO_CONFIRM
            and self._gain(values) > _CLEAR_CAMERA_GAIN
        ):
            return misplaced
        rest = self.rig.rest
        return misplaced | {
            s.index for s in self._searches(rest, self._things) if not s.is_exact(rest)
        }

    def estimate(self, ties: Sequence[Tie] = (), settled: Collection[int] = ()) -> Estimate:
        """Estimate from `ties`, or else from edges. Earlier pairs placed the `settled` bodies."""
        rig = self.rig
        if ties:
            found = self._from_pairs(ties)
        elif settled:
            self._weigh_colours(rig.rest)
            found = Estimate(rig.rest, dict.fromkeys(settled, Placement()))
            found = self._place_bodies(found, rig.members(settled))
        else:
            found = self._from_edges()
        sure = rig.members(found.sure)
        known = (n for n, body in enumerate(rig.bodies) if sure.issuperset(body.members))
        offsets = {n: float(rig.shift(n, found.values[None], rig.rest)[0]) for n in known}
        return self._without_tiny_changes(replace(found, offsets=offsets))

    def _from_edges(self) -> Estimate:
        """Choose between two explanations: the camera is off, or only objects are."""
        values = self._found_cameras()
        if not self._camera or (gain := self._gain(values)) < (
            0.02 if colours_agree(self.views) else 0.08
        ):
            return self._place_bodies(Estimate(self.rig.rest))
        moved = self._place_bodies(Estimate(values, camera=self._camera))
        if self.views[1:]:
            moved = max(moved, self._adjust_jointly(values), key=self._merit)
        still = sum(not placement.free for placement in moved.sure.values())
        if gain > _CLEAR_CAMERA_GAIN and still >= _OBJECTS_TO_CONFIRM and self._is_exact(moved):
            return moved
        kept = self._place_bodies(Estimate(self.rig.rest))
        if len(kept.free) <= len(moved.free) and self._is_exact(kept):
            return kept
        # With seven degrees of freedom, a camera can match rough boxes to any clutter.
        credible = len(moved.firm) >= max(1, len(kept.firm)) or not moved.photograph
        return max((kept, moved), key=self._merit) if credible else kept

    def _is_exact(self, found: Estimate) -> bool:
        return all(s.is_exact(found.values) for s in self._searches(found.values, self._judged()))

    def _adjust_jointly(self, values: Array) -> Estimate:
        """Adjust all cameras and the objects' sizes jointly.

        Solved one by one, each camera would make up for a wrong shape in its own way.
        """
        rig = self.rig
        near = [n for n, body in enumerate(rig.bodies) if not body.backdrop]
        shared = [n for n in near if rig.bodies[n].drivers and rig.bodies[n].members[1:]]
        sizes = [*rig.of_body[near][:, STRETCH].ravel(), *rig.of_body[shared][:, GROW].ravel()]
        free = np.array([*self._camera, *(n for n in sizes if n in self._allowed)])
        for again in (True, True, False):
            values = least_squares.snap(
                self.views, values, free, rig.members(near), _SHRINKING_RADII
            )
            for view in self.views if again else ():  # A better shape is found more easily.
                values = find_camera(view, values, self._camera)
        placements = self._placements(values, (), on_edges=1)
        fitting = (n for n in placements if self._outlined(values, rig.bodies[n].members))
        return self._place_bodies(Estimate(values, placements, self._camera), rig.members(fitting))

    def _from_pairs(self, ties: Sequence[Tie]) -> Estimate:
        solver = PairSolver(self.rig, ties, self._allowed)
        hypothesis, given = solver.solve(), self.rig.members(solver.bodies)
        values, residuals = hypothesis.values, solver.residuals(hypothesis.picks)
        self._weigh_colours(values)
        for reach in (6, 4):
            both = least_squares.on_edges(
                self.views, values, self._outlined(values, given), reach, residuals
            )
            values = least_squares.solve(both, values, hypothesis.indices, solver.spread, 4)
        found = Estimate(
            values,
            self._placements(values, solver.bodies, on_edges=0),
            tuple(n for n in self._camera if values[n]),
            blunders=solver.blunders(values, hypothesis),
            paired=solver.errors(values, hypothesis),
        )
        found = self._place_bodies(found, given)
        return found if found.photograph else self._place_bodies(found)

    def _placements(
        self, values: Array, also: Collection[int], on_edges: float
    ) -> dict[int, Placement]:
        """Placements for the bodies that `values` move, and for those in `also`."""
        return {
            n: Placement(tuple(own[values[own] != 0].tolist()), on_edges=on_edges)
            for n, own in enumerate(self.rig.of_body)
            if n in also or values[own].any()
        }

    def _place_bodies(self, found: Estimate, given: Collection[int] = ()) -> Estimate:
        fixed = not (self._backdrops or colours_agree(self.views))
        backdrops = self.rig.of_body[[fixed and body.backdrop for body in self.rig.bodies]]
        allowed = self._allowed - set(backdrops.ravel().tolist())
        return placing.place_bodies(self.views, found, allowed, given, self._deadline)

    def _found_cameras(self) -> Array:
        rest = self.rig.rest
        if self._cameras is None:
            values = rest
            for view in self.views if self._camera else ():
                values = find_camera(view, values, self._camera)
            values = least_squares.snap(
                self.views, values, np.array(self._camera), self._things, (4, 3, 2)
            )
            self._cameras = values[: self.rig.of_camera.size]
            self._weigh_colours(rest, values)
        return np.concatenate([self._cameras, rest[len(self._cameras) :]])

    def _weigh_colours(self, *poses: Array) -> None:
        """Set how far each view trusts colour. A flat colour says little about a real object."""
        for view in self.views:
            likeness = max(view.likeness(values) for values in poses)
            plain = min(clutter(view, values) for values in poses) < 0.65
            view.colour_trust = float(np.interp(likeness * plain, (0.35, 0.55), (0, 1)))

    def _gain(self, values: Array) -> float:
        """How much `values` improve the whole frame's score over the unchanged scene."""

        def score(view: View, pose: Array) -> float:
            scorer = Scorer(view, self.rig.raster(view.index, pose), self._things, alone=False)
            return float(scorer(pose[None], MEDIUM)[0])

        return float(
            np.mean([score(view, values) - score(view, self.rig.rest) for view in self.views])
        )

    def _merit(self, found: Estimate) -> float:
        changes = sum(1 + len(each.free) for each in found.sure.values() if each.free)
        searches = self._searches(found.values, self._judged())
        agreement = sum(search.agreement(found.values) for search in searches)
        return agreement - _CHANGE_PRICE * changes - (_CAMERA_PRICE if found.camera else 0)

    def _judged(self) -> list[int]:
        return [
            n for n in self._things if colours_agree(self.views) or not self.rig.bodies[n].backdrop
        ]

    def _searches(self, values: Array, things: Sequence[int]) -> Iterator[BodySearch]:
        rasters = [self.rig.raster(view.index, values) for view in self.views]
        searches = (BodySearch(self.views, rasters, n) for n in things)
        return (search for search in searches if search.visible)

    def _outlined(self, values: Array, things: Collection[int]) -> list[int]:
        """Those of the `things` that have an edge near most of their outline."""
        ties = [least_squares.EdgeTies.at(view, values, things, 5) for view in self.views]
        owners, beliefs = np.hstack([(tie.owners, tie.beliefs) for tie in ties])
        return [n for n in things if n in owners and beliefs[owners == n].mean() > 0.55]

    def _without_tiny_changes(self, found: Estimate) -> Estimate:
        """Undo the changes that are too small for the pictures to show."""
        rig, values, placements = self.rig, found.values, dict(found.placements)
        tolerance = found.tolerance / self._sensitivity
        for index, placement in found.placements.items():
            home = rig.without(values, rig.of_body[index])
            if rig.shift(index, values[None], home)[0] < tolerance:
                values, placements[index] = home, replace(placement, free=())
        if max(view.camera_shift(values) for view in self.views) < tolerance / 2:
            found, values = replace(found, camera=()), rig.without(values, rig.of_camera)
        return replace(found, values=values, placements=placements)
