"""All that can move in a scene, as one parameter vector in which zero means unchanged.

Each body has eight values and each camera seven. A camera orbits a point in the scene, because an
orbit, a pan and a zoom are easy to tell apart in a picture, while a sideways step and a turn are
not.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from solpi_visual.imaging.arrays import Array
from solpi_visual.imaging.geometry import Size
from solpi_visual.mapping.mesh import Mesh
from solpi_visual.mapping.raster import Raster
from solpi_visual.mapping.scene_map import Camera, SceneMap, moved, project, to_pixels
from solpi_visual.matching.bodies import Body, bodies_of

SLIDE, LIFT, TURN, GROW, STRETCH = [0, 1], [2], [3], [4], [5, 6, 7]
"""Columns of `Rig.of_body`: distances, radians about z, and logarithms of sizes."""
ORBIT, TILT, ROLL, ACROSS, UP, DOLLY, LENS = range(7)
"""Columns of `Rig.of_camera`."""
_BODY_SPREAD = np.array([0.05, 0.05, 0.04, 0.25, 0.2, 0.15, 0.15, 0.15])
_CAMERA_SPREAD = np.array([0.15, 0.1, 0.05, 0.12, 0.12, 0.15, 0.15])


class Rig:
    """`of_body` and `of_camera` give indices into the vector, and `rest` is the zero vector."""

    def __init__(self, scene: SceneMap, sizes: Sequence[Size]) -> None:
        """There is one size for each of the scene's cameras."""
        self.scene, self.sizes = scene, sizes
        self.mesh, self.bodies = Mesh.of(scene.things), bodies_of(scene)
        self.of_camera = np.arange(7 * len(sizes)).reshape(-1, 7)
        lenses = [camera.lens for camera in scene.cameras]  # The frames of a video share a lens.
        self.of_camera[:, LENS] = self.of_camera[[lenses.index(lens) for lens in lenses], LENS]
        self._distances = [self._distance(camera) for camera in scene.cameras]
        corners = np.array([thing.corners for thing in scene.things])
        self._extents = corners.min(axis=1), corners.max(axis=1)
        self.add([])

    def add(self, bodies: Sequence[Body]) -> None:
        """Append bodies. The indices of existing values stay the same."""
        self.bodies += bodies
        spreads = np.array([self._spreads(body) for body in self.bodies])
        self.of_body = self.of_camera.size + np.arange(spreads.size).reshape(spreads.shape)
        self.spread = np.concatenate([np.tile(_CAMERA_SPREAD, len(self.sizes)), spreads.ravel()])
        """The prior standard deviation of each value."""
        self.rest = np.zeros(len(self.spread))

    def _spreads(self, body: Body) -> Array:
        """A small object is unlikely to be misplaced by many times its own size."""
        size = np.linalg.norm(np.ptp(body.corners, axis=0))
        spreads = _BODY_SPREAD.copy()
        spreads[:3] *= min(self._width_at(body.corners.mean(axis=0)), 14 * size + 1e-9)
        spreads[LIFT] *= 0.25 if self._rests(body) else 1
        return spreads

    def _rests(self, body: Body) -> bool:
        """Whether it stands on another object, as it then probably does in the reference too."""
        foot, (low, high) = body.foot, self._extents
        over = ((low[:, :2] <= foot[:2]) & (foot[:2] <= high[:, :2])).all(axis=1)
        return bool(
            (over & (np.abs(high[:, 2] - foot[2]) < 0.05 * np.ptp(body.corners[:, 2]))).any()
        )

    def members(self, bodies: Iterable[int]) -> set[int]:
        return {thing for n in bodies for thing in self.bodies[n].members}

    def without(self, values: Array, places: Array) -> Array:
        """A copy of `values` with zero at the indices `places`."""
        values = values.copy()
        values[places] = 0
        return values

    def poses(self, values: Array, things: Sequence[int] | None = None) -> Array:
        """For each row of `values`, a matrix for each of the `things`, or of all."""
        places = {
            n: at
            for at, n in enumerate(range(len(self.scene.things)) if things is None else things)
        }
        poses = np.tile(np.eye(4), (len(values), len(places), 1, 1))
        moving = np.flatnonzero(np.abs(values).sum(axis=0)[self.of_body].sum(axis=1))
        # Apply changes of shape first, then moves of parts, then moves of their groups.
        for n in sorted(
            moving,
            key=lambda n: 0 if GROW[0] in self.bodies[n].drivers else len(self.bodies[n].members),
        ):
            body, own = self.bodies[n], values[:, self.of_body[n]]
            if which := [k for k, thing in enumerate(body.members) if thing in places]:
                at = [places[body.members[k]] for k in which]
                poses[:, at] = (
                    _driven(body, own, which) if body.drivers else _moved(body, own)
                ) @ poses[:, at]
        return poses

    def cameras(self, view: int, values: Array) -> Array:
        """For each row of `values`, the matrix from the scene to pixels."""
        inward, zoom = self._viewpoints(view, values)
        inward[:, :2] *= zoom[:, None, None]
        return np.asarray(
            to_pixels(self.sizes[view]) @ self.scene.cameras[view].projection @ inward
        )

    def project(
        self, view: int, values: Array, points: Array, owners: Array, precision: type = float
    ) -> Array:
        """For each row of `values`, the pixels of `points` on the objects `owners`."""
        things = np.unique(owners).tolist()
        still = not np.ptp(values[:, self.of_camera[view]], axis=0).any()
        cameras = self.cameras(view, values[:1] if still else values)
        matrices: Array = (cameras[:, None] @ self.poses(values, things)).astype(precision)
        pixels: Array = np.empty((len(values), len(points), 2), precision)
        for at, thing in enumerate(things):
            own = np.flatnonzero(owners == thing)
            pixels[:, own] = project(matrices[:, at], points[own].astype(precision))
        return pixels

    def raster(self, view: int, values: Array) -> Raster:
        row = values[None]
        return Raster(self.mesh, self.poses(row)[0], self.cameras(view, row)[0], self.sizes[view])

    def shift(self, index: int, values: Array, other: Array) -> Array:
        """The mean distance in pixels of a body's corners, from `other` to each row of `values`."""
        members, rows = self.bodies[index].members, np.vstack([other, values])
        members = members[:: 1 + len(members) // 7]
        corners, gaps = np.vstack([self.scene.things[n].corners for n in members]), []
        for view, size in enumerate(self.sizes):
            pixels = self.project(view, rows, corners, np.repeat(members, 8), np.float32)
            pixels = pixels.clip(-0.2 * np.array(size), 1.2 * np.array(size))
            gaps.append(np.linalg.norm(pixels[1:] - pixels[0], axis=2).mean(axis=1))
        return np.asarray(np.max(gaps, axis=0))

    def pixel_at(self, index: int) -> float:
        """How wide a pixel is at a body, in the scene's units."""
        return self._width_at(self.bodies[index].corners.mean(axis=0)) / self.sizes[0][0]

    def posed(self, values: Array) -> SceneMap:
        things = tuple(
            replace(t, landmarks=moved(pose, t.landmarks), vertices=moved(pose, t.vertices))
            for t, pose in zip(self.scene.things, self.poses(values[None])[0], strict=True)
        )
        cameras = tuple(self._posed_camera(view, values) for view in range(len(self.sizes)))
        return replace(self.scene, things=things, cameras=cameras)

    def _posed_camera(self, view: int, values: Array) -> Camera:
        camera, (inward, (zoom,)) = self.scene.cameras[view], self._viewpoints(view, values[None])
        projection = camera.projection @ np.diag([zoom, zoom, 1, 1])
        return Camera(
            camera.name, np.linalg.inv(inward[0]), projection, camera.lens and camera.lens * zoom
        )

    def _viewpoints(self, view: int, values: Array) -> tuple[Array, Array]:
        """For each row, the matrix from the scene to the camera's space, and the zoom factor."""
        camera, distance = self.scene.cameras[view], self._distances[view]
        own = values[:, self.of_camera[view]]
        pivot = camera.pose[:3, 3] - distance * camera.pose[:3, 2]
        orbits = Rotation.from_rotvec(own[:, [ORBIT]] * (0, 0, 1)).as_matrix()
        turns = Rotation.from_euler("xz", own[:, [TILT, ROLL]]).as_matrix()
        inward = np.tile(np.eye(4), (len(own), 1, 1))
        inward[:, :3, :3] = turns @ camera.pose[:3, :3].T @ orbits
        inward[:, :3, 3] = -inward[:, :3, :3] @ pivot
        inward[:, :2, 3] += own[:, [ACROSS, UP]] * self._width_at(pivot, view)
        if not camera.lens:
            inward[:, 2, 3] -= distance
            return inward, np.exp(-own[:, DOLLY])
        inward[:, 2, 3] -= distance * np.exp(own[:, DOLLY] + own[:, LENS])
        return inward, np.exp(own[:, LENS])

    def _distance(self, camera: Camera) -> float:
        near = [body for body in self.bodies if not body.backdrop] or self.bodies
        centres = np.array([body.corners.mean(axis=0) for body in near])
        return float(np.median(np.abs((centres - camera.pose[:3, 3]) @ camera.pose[:3, 2])))

    def _width_at(self, point: Array, view: int = 0) -> float:
        """The width of the frame at `point`, in the scene's units."""
        camera = self.scene.cameras[view]
        depth = np.linalg.norm(point - camera.pose[:3, 3]) if camera.lens else 1
        return float(2 * depth / camera.projection[0, 0])


def _moved(body: Body, own: Array) -> Array:
    scales = np.exp(own[:, GROW] + own[:, STRETCH])
    matrices = np.tile(np.eye(4), (len(own), 1, 1))
    turns = Rotation.from_rotvec(own[:, TURN] * (0, 0, 1)).as_matrix()
    matrices[:, :3, :3] = turns @ (body.axes * scales[:, None]) @ body.axes.T
    matrices[:, :3, 3] = own[:, :3] + body.foot - matrices[:, :3, :3] @ body.foot
    return matrices[:, None]


def _driven(body: Body, own: Array, which: list[int]) -> Array:
    matrices = np.eye(4)
    for column in sorted(body.drivers, reverse=True):
        value, change = own[:, column, None, None, None], body.drivers[column][which]
        limits = (-0.75, 0.75) if [column] == GROW else (None, None)  # No size may reach zero.
        turned = np.sin(value) * change + (1 - np.cos(value)) * change @ change
        matrices = (
            np.eye(4) + (turned if [column] == TURN else value.clip(*limits) * change)
        ) @ matrices
    return matrices
