"""Find what each number does by changing it, so that no script has to be understood."""

from collections.abc import Collection, Iterator
from functools import cache
from itertools import groupby
from typing import Literal

import numpy as np

from solpi_visual.fitting.trials import Trials
from solpi_visual.imaging.arrays import Array
from solpi_visual.mapping.scene_map import SceneMap

Aspect = Literal["position", "turn", "size", "colour", "lens", "power"]
Effect = tuple[str, Aspect]
"""The name of an object, a camera or a light, and what about it changes."""
_KINDS = {"position": 0, "turn": 0, "size": 0, "lens": 0, "power": 0, "colour": 1}
"""Geometry can be told from colour when a whole line changes at once; finer aspects cannot."""


class Effects:
    def __init__(self, trials: Trials) -> None:
        self._trials = trials
        lines = groupby(range(len(trials.numbers)), lambda n: trials.numbers[n].line)
        self._lines = [tuple(indices) for _, indices in lines]
        self._of = cache(self._tried)

    def of(self, index: int) -> frozenset[Effect]:
        return self._of((index,)) or frozenset()

    def numbers(self, names: Collection[str], aspects: tuple[Aspect, ...]) -> list[int]:
        """The numbers that change these aspects of these names. Whole lines are screened first."""

        def may_matter(line: tuple[int, ...]) -> bool:
            found = self._of(line)
            return found is None or any(
                name in names and _KINDS[aspect] in kinds for name, aspect in found
            )

        kinds = {_KINDS[aspect] for aspect in aspects}
        return [
            index
            for line in filter(may_matter, self._lines)
            for index in line
            if any(name in names and aspect in aspects for name, aspect in self.of(index))
        ]

    def independent_for_lights(self, indices: list[int]) -> list[int]:
        """Drop redundant numbers, zeros first: a sun has three angles, but two can aim it."""

        def settings(values: Array) -> Array:
            plan = self._trials.plan(values)
            assert plan
            return np.concatenate([[*each.aim, *each.power] for each in plan.lights])

        start, kept = self._trials.start, dict[int, Array]()
        for index in sorted(indices, key=lambda n: start[n] == 0):
            change = settings(self._trials.nudged(start, [index])) - settings(start)
            change /= np.linalg.norm(change)
            if np.linalg.matrix_rank([*kept.values(), change], tol=0.05) > len(kept):
                kept[index] = change
        return sorted(kept)

    def _tried(self, indices: tuple[int, ...]) -> frozenset[Effect] | None:
        """None if the scene then fails or has other objects, as when the number is a count."""
        trials = self._trials
        old, new = trials.plan(trials.start), trials.plan(trials.nudged(trials.start, indices))
        if not (old and new and same_parts(old, new)):
            return None
        found = frozenset(_changes(old, new))
        if not indices[1:] and found and all(aspect in ("colour", "power") for _, aspect in found):
            value, coloured = trials.start[indices[0]], all(a == "colour" for _, a in found)
            unit_range = coloured and value <= 1 and trials.numbers[indices[0]].channel is None
            trials.bound(indices[0], min(0, value), 1 if unit_range else np.inf)
        return found


def same_parts(one: SceneMap, other: SceneMap) -> bool:
    def parts(scene: SceneMap) -> list[object]:
        things = [(t.name, len(t.landmarks), t.colour is None) for t in scene.things]
        return [things, [light.name for light in scene.lights], len(scene.cameras)]

    return parts(one) == parts(other)


def _changes(old: SceneMap, new: SceneMap) -> Iterator[Effect]:
    for thing, now in zip(old.things, new.things, strict=True):
        if _differ(thing.landmarks, now.landmarks):
            yield thing.name, _motion(thing.landmarks, now.landmarks)
        if (
            thing.colour is not None
            and now.colour is not None
            and _differ(thing.colour, now.colour)
        ):
            yield thing.name, "colour"
    for camera, after in zip(old.cameras, new.cameras, strict=True):
        parts: dict[Aspect, bool] = {
            "position": _differ(camera.pose[:3, 3], after.pose[:3, 3]),
            "turn": _differ(camera.pose[:3, :3], after.pose[:3, :3]),
            "lens": _zooms(camera.projection, after.projection),
        }
        yield from ((camera.name, aspect) for aspect, changed in parts.items() if changed)
    for light, later in zip(old.lights, new.lights, strict=True):
        if _differ(light.aim, later.aim):
            yield light.name, "turn"
        if _differ(light.power, later.power):
            yield light.name, "power"


def _differ(old: Array, new: Array) -> bool:
    return not np.allclose(old, new, rtol=2e-6, atol=2e-6)


def _zooms(old: Array, new: Array) -> bool:
    """Whether both axes scale alike. A change of pixel aspect is never the right fix."""
    across, down = np.diag(new)[:2] / np.diag(old)[:2] - 1
    return bool(abs(across) > 1e-5 and abs(across - down) < 0.1 * abs(across))


def _motion(old: Array, new: Array) -> Aspect:
    steps = new - old
    if np.ptp(steps, axis=0).max() < 0.1 * np.abs(steps).max():
        return "position"
    spans = [np.linalg.norm(points - points.mean(axis=0), axis=1) for points in (old, new)]
    return "turn" if np.abs(spans[1] - spans[0]).max() < 0.02 * np.abs(steps).max() else "size"
