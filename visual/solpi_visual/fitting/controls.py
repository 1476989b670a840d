"""Restrict a rig to the changes that the source's numbers can make.

A number that several objects share, such as a spacing or a table's length, drives a body of its
own. It is then judged by all of their outlines, and a chair's legs cannot drift apart.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from solpi_visual.fitting.effects import Effects, same_parts
from solpi_visual.fitting.trials import Trials
from solpi_visual.imaging.arrays import Array
from solpi_visual.mapping.scene_map import SceneObject, moved
from solpi_visual.matching.bodies import Body
from solpi_visual.matching.rig import GROW, LENS, LIFT, SLIDE, STRETCH, TURN, Rig

Changes = dict[int, Array]
"""By object, the 4x4 change for one step of a number."""


def change(old: SceneObject, new: SceneObject) -> tuple[Array, bool]:
    """Fit an affine change from `old` to `new`. Also return whether it fits well."""
    centre, steps = old.landmarks.mean(axis=0), new.landmarks - old.landmarks
    linear = np.linalg.lstsq(old.landmarks - centre, steps - steps.mean(axis=0), rcond=1e-4)[0].T
    matrix = np.zeros((4, 4))
    matrix[:3] = np.column_stack([linear, steps.mean(axis=0) - linear @ centre])
    return matrix, bool(
        np.abs(moved(matrix, old.landmarks) - steps).max() <= 0.15 * np.abs(steps).max()
    )


class Controls:
    """Which `values` of a rig the source can change, and which of its numbers control each."""

    def __init__(self, rig: Rig, trials: Trials, effects: Effects, now: Array) -> None:
        self._rig, self._trials, self._effects, self._now = rig, trials, effects, now
        self._numbers: dict[int, set[int]] = defaultdict(set)
        self.camera: set[int] = set()

    @property
    def values(self) -> list[int]:
        return list(self._numbers)

    def numbers(self, values: Array) -> list[int]:
        return sorted({n for place, own in self._numbers.items() if values[place] for n in own})

    def add(self, indices: Iterable[int]) -> None:
        rigid: dict[tuple[int, ...], list[tuple[int, Changes]]] = defaultdict(list)
        for index in indices:
            self._add_to_cameras(index)
            if not (changes := self._changes(index)):
                continue
            if self._aspect(index) == "size" or _column(changes, self._aspect(index)) is None:
                self._add_driven_body({GROW[0]: (index, changes)})
            rigid[tuple(changes)].append((index, changes))
        for members, found in rigid.items():
            self._add_shared(found) if members[1:] else self._add_own(members[0], found)
        self._add_groups()

    def _aspect(self, index: int) -> str:
        aspects = {aspect for _, aspect in self._effects.of(index)}
        return next((each for each in ("size", "turn") if each in aspects), "position")

    def _changes(self, index: int) -> Changes:
        """How one number moves each object. Empty if it bends one, which only pixels can judge."""
        trials, names = self._trials, {name for name, _ in self._effects.of(index)}
        own = [n for n, thing in enumerate(self._rig.scene.things) if thing.name in names]
        if not own:
            return {}
        old, new = trials.plan(self._now), trials.plan(trials.nudged(self._now, [index]))
        if not (old and new and same_parts(old, new)):
            return {}
        found = {n: change(old.things[n], new.things[n]) for n in own}
        return (
            {n: matrix for n, (matrix, _) in found.items() if matrix.any()}
            if all(ok for _, ok in found.values())
            else {}
        )

    def _add_to_cameras(self, index: int) -> None:
        for camera, own in zip(self._rig.scene.cameras, self._rig.of_camera, strict=True):
            for aspect in (
                aspect for name, aspect in self._effects.of(index) if name == camera.name
            ):
                self.camera.add(index)
                for place in (
                    own[LENS:] if aspect == "lens" and camera.lens else own[:LENS]
                ).tolist():
                    self._numbers[place].add(index)

    def _add_own(self, thing: int, found: list[tuple[int, Changes]]) -> None:
        """A new size or turn may need a new position too, to keep the object on the ground."""
        own = self._rig.of_body[thing]
        by_aspect = {
            a: {n for n, _ in found if self._aspect(n) == a} for a in ("position", "turn", "size")
        }
        ways = np.array(
            [changes[thing][:3, 3] for n, changes in found if n in by_aspect["position"]]
        ).reshape(-1, 3)
        within = np.diag(np.linalg.pinv(ways, 1e-3) @ ways) > 0.95
        columns = dict.fromkeys(np.flatnonzero(within).tolist(), "position")
        turns = any(_column(changes, "turn") for n, changes in found if n in by_aspect["turn"])
        if turns:
            columns |= dict.fromkeys(TURN, "turn")
        if by_aspect["size"]:
            columns |= dict.fromkeys(GROW + STRETCH, "size")
        for column, aspect in columns.items():
            self._numbers[int(own[column])] |= by_aspect[aspect] | by_aspect["position"]
        if not within.any():
            self._add_shared([(n, changes) for n, changes in found if n in by_aspect["position"]])

    def _add_shared(self, found: list[tuple[int, Changes]]) -> None:
        """Numbers that move the same objects are searched together, as x, y, z and a turn."""
        drivers: dict[int, tuple[int, Changes]] = {}
        for index, changes in found:
            column = (
                None if self._aspect(index) == "size" else _column(changes, self._aspect(index))
            )
            column = SLIDE[1] if column == SLIDE[0] and column in drivers else column
            if column in drivers:
                self._add_driven_body({column: (index, changes)})
            elif column is not None:
                drivers[column] = index, changes
        if drivers:
            self._add_driven_body(drivers)

    def _add_driven_body(self, drivers: dict[int, tuple[int, Changes]]) -> None:
        rig, members = self._rig, tuple(next(iter(drivers.values()))[1])
        corners = np.vstack([rig.scene.things[n].corners for n in members])
        scaled = {column: self._per_unit(column, each) for column, (_, each) in drivers.items()}
        backdrop = any(rig.bodies[n].backdrop for n in members)
        label = self._trials.numbers[next(iter(drivers.values()))[0]].label
        rig.add([Body(label, members, corners, np.eye(3), backdrop, scaled)])
        for column, (index, _) in drivers.items():
            self._numbers[int(rig.of_body[-1, column])].add(index)

    def _per_unit(self, column: int, changes: Changes) -> Array:
        """Scale `changes` so that 1 means a radian, a unit of distance, or a doubling in size."""
        matrices = np.array([*changes.values()])
        boxes = [self._rig.scene.things[n].corners for n in changes]
        far = max(
            np.linalg.norm(moved(*pair), axis=1).max() for pair in zip(matrices, boxes, strict=True)
        )
        size = np.median([np.linalg.norm(np.ptp(box, axis=0)) for box in boxes])
        stretch = np.linalg.norm(matrices[:, :3, :3], 2, axis=(1, 2)).max()
        units = {TURN[0]: stretch, GROW[0]: max(far / size, stretch)}
        return np.asarray(matrices / units.get(column, far))

    def _add_groups(self) -> None:
        """Let a group move as one if each of its parts has numbers for that move."""
        for body, own in zip(self._rig.bodies, self._rig.of_body, strict=True):
            for column in SLIDE + LIFT + TURN if body.members[1:] and not body.drivers else ():
                parts = self._rig.of_body[list(body.members), column].tolist()
                if all(place in self._numbers for place in parts):
                    self._numbers[int(own[column])] = set().union(
                        *(self._numbers[place] for place in parts)
                    )


def _column(changes: Changes, aspect: str) -> int | None:
    """The rig column that `changes` resemble; None unless all objects move or turn alike."""
    first, *others = changes.values()
    if aspect == "turn":
        spins = np.abs(first[:3, :3] - first[:3, :3].T)
        upright = spins[1, 0] > 5 * spins[2].max() and all(
            np.allclose(m[:3, :3], first[:3, :3], atol=0.2 * spins.max()) for m in others
        )
        return TURN[0] if upright else None
    lengths = np.linalg.norm([m[:3, 3] for m in changes.values()], axis=1)
    if not all(np.allclose(m[:3, 3], first[:3, 3], atol=0.1 * lengths.max()) for m in others):
        return None
    return LIFT[0] if abs(first[2, 3]) > 0.9 * lengths[0] else SLIDE[0]
