"""Bodies are what can move: each object, and each group such as the parts of a chair."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np

from solpi_visual.imaging.arrays import Array
from solpi_visual.mapping.scene_map import SceneMap, SceneObject, homogeneous


@dataclass(frozen=True, eq=False)
class Body:
    name: str
    members: tuple[int, ...]
    corners: Array
    axes: Array
    backdrop: bool = False
    """Whether it is so much larger than the frame, like a floor, that it cannot be located."""
    drivers: dict[int, Array] = field(default_factory=dict)
    """Set if numbers in the source drive this body.

    Maps a column of `Rig.of_body` to each member's 4x4 change for a value of 1.
    """

    @property
    def foot(self) -> Array:
        """The centre of its base. It turns and scales about this point, so it stays grounded."""
        return np.array([*self.corners.mean(axis=0)[:2], self.corners[:, 2].min()])


def bodies_of(scene: SceneMap) -> list[Body]:
    """One body for each object, in the map's order, and then one for each group."""
    camera = scene.cameras[0].projection @ np.linalg.inv(scene.cameras[0].pose)
    single = [
        Body(thing.name, (n,), thing.corners, thing.axes, _span(thing, camera) > 1.75)
        for n, thing in enumerate(scene.things)
    ]
    small = [not scene.flat and _span(thing, camera) < 0.9 for thing in scene.things]
    groups = [members for members in _groups(scene.things, small) if 1 < len(members) < len(single)]
    return single + [_joined([scene.things[n] for n in members], members) for members in groups]


def _span(thing: SceneObject, camera: Array) -> float:
    """The object's size on screen, as a share of the frame."""
    clip = homogeneous(camera, thing.corners)
    if (clip[:, 3] <= 0).any():
        return np.inf
    return float(np.ptp(clip[:, :2] / clip[:, 3:], axis=0).max() / 2)


def _stem(name: str) -> str:
    return re.split(r"[\W_\d]|(?<=[a-z])(?=[A-Z])", name)[0]


def _groups(things: Sequence[SceneObject], small: list[bool]) -> Iterator[tuple[int, ...]]:
    """Group objects with one parent, and `small` ones that touch and share a line or first word."""
    from scipy.sparse.csgraph import connected_components

    def alike(values: list[object]) -> Array:
        keys = np.array([str(value or "") for value in values])
        return np.asarray((keys[:, None] == keys) & (keys != ""))

    low, high = (np.array([end(t.corners, axis=0) for t in things]) for end in (np.min, np.max))
    slack = 0.03 * np.linalg.norm(high - low, axis=1, keepdims=True)
    near = ((low - slack)[:, None] <= high + slack).all(axis=2)
    loose = np.array(small) & [not thing.parent for thing in things]
    related = alike([_stem(t.name) for t in things]) | alike([t.line for t in things])
    linked = (near & near.T & related & loose & loose[:, None]) | alike([t.parent for t in things])
    count, labels = connected_components(linked, directed=False)
    yield from (tuple(np.flatnonzero(labels == n).tolist()) for n in range(count))


def _joined(parts: list[SceneObject], members: tuple[int, ...]) -> Body:
    largest = max(parts, key=lambda part: np.ptp(part.corners, axis=0).sum())
    letters = zip(*(part.name for part in parts), strict=False)
    shared = "".join(each[0] for each in takewhile(lambda each: len(set(each)) == 1, letters))
    name = largest.parent or f"{shared or largest.name + '+'}*"
    whole = SceneObject(
        name, None, largest.landmarks, largest.axes, vertices=np.vstack([p.corners for p in parts])
    )
    return Body(name, members, whole.corners, whole.axes)
