"""A scene map: the objects, cameras and lights behind one render."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from solpi_visual.imaging.arrays import Array
from solpi_visual.imaging.geometry import Size


@dataclass(frozen=True, eq=False)
class SceneObject:
    """A named object, in world coordinates with z up."""

    name: str
    line: int | None
    """The line of the source that creates it."""
    landmarks: Array
    """A few points on it, which show how it moves when a number in the source changes."""
    axes: Array = field(default_factory=lambda: np.eye(3))
    """Its own x, y and z, as columns."""
    colour: Array | None = None
    """In linear light, if it has one plain colour."""
    parent: str | None = None
    vertices: Array = field(default_factory=lambda: np.zeros((0, 3)))
    triangles: Array = field(default_factory=lambda: np.zeros((0, 3), np.int32))

    @cached_property
    def corners(self) -> Array:
        """The eight corners of its box along its own axes, the lower four first."""
        along = self.vertices @ self.axes
        ends = np.stack([along.min(axis=0), along.max(axis=0)])
        picks = np.array([(x, y, z) for z in (0, 1) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))])
        return np.asarray(ends[picks, (0, 1, 2)] @ self.axes.T)


@dataclass(frozen=True, eq=False)
class Camera:
    name: str
    pose: Array
    """4x4, from the camera's space, in which it looks down -z, to the scene's."""
    projection: Array
    """4x4, as in OpenGL: the frame runs from -1 to 1."""
    lens: float | None = None
    """In millimetres. An orthographic camera has none."""

    def matrix(self, size: Size) -> Array:
        return np.asarray(to_pixels(size) @ self.projection @ np.linalg.inv(self.pose))


@dataclass(frozen=True, eq=False)
class Light:
    name: str
    line: int | None
    aim: Array
    """Its direction, its position, or both, depending on the type of light."""
    power: Array
    """Its strength and colour."""


@dataclass(frozen=True, eq=False)
class SceneMap:
    things: tuple[SceneObject, ...]
    """The objects. Field names are keys in the map cache."""
    cameras: tuple[Camera, ...]
    """The camera that rendered the picture comes first."""
    lights: tuple[Light, ...] = ()
    tone: Array | None = None
    """How linear light was turned into pixels, if not by sRGB's curve; see `tone.py`."""
    flat: bool = False
    """Whether it is a 2D drawing: no lights, a fixed camera, and z is the painting order."""

    def with_cameras(self, *cameras: Camera) -> Self:
        return replace(self, cameras=cameras)


def to_pixels(size: Size) -> Array:
    """The matrix from OpenGL's device coordinates to pixels; the top left centre is (0, 0)."""
    x, y = size[0] / 2, size[1] / 2
    return np.array([[x, 0, 0, x - 0.5], [0, -y, 0, y - 0.5], [0, 0, 1, 0], [0, 0, 0, 1]])


def moved(matrix: Array, points: Array) -> Array:
    """`points` under an affine 4x4 `matrix`, or under each of several."""
    return np.asarray(points @ matrix[..., :3, :3].mT + matrix[..., None, :3, 3])


def homogeneous(matrix: Array, points: Array) -> Array:
    return np.asarray(points @ matrix[..., :3].mT + matrix[..., None, :, 3])


def project(matrix: Array, points: Array) -> Array:
    """Project to pixels by one `matrix` or several. Points behind the camera land far away."""
    clip = matrix[..., (0, 1, 3), :] @ np.vstack([points.T, np.ones(len(points), points.dtype)])
    return np.asarray(clip[..., :2, :] / np.maximum(clip[..., 2:, :], 1e-6)).mT
