"""All of a scene's objects as one mesh, with the triangles that meet at each edge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from solpi_visual.imaging.arrays import Array
from solpi_visual.mapping.scene_map import SceneObject

_DENSE_TRIANGLES = 6_000
_CREASE = np.cos(np.radians(35))


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: Array
    owners: Array
    """For each vertex, the index of its object."""
    triangles: Array
    edges: Array
    """Rows of four vertices: the two ends, and the far corner of the triangle on each side."""
    creased: Array

    @classmethod
    def of(cls, things: Sequence[SceneObject]) -> Self:
        parts = [_welded(thing) for thing in things]
        counts = [len(vertices) for vertices, _ in parts]
        starts = np.cumsum([0, *counts])
        vertices = np.concatenate([vertices for vertices, _ in parts])
        triangles = np.concatenate([t + n for (_, t), n in zip(parts, starts, strict=False)])
        edges = _edges(triangles)
        start, end, one, other = vertices[edges.T]
        normals = [np.cross(end - start, one - start), np.cross(other - start, end - start)]
        lengths = np.prod(np.linalg.norm(normals, axis=2), axis=0)
        creased = (normals[0] * normals[1]).sum(axis=1) < _CREASE * lengths
        return cls(vertices, np.repeat(np.arange(len(parts)), counts), triangles, edges, creased)

    def posed(self, matrices: Array) -> Array:
        """The vertices, with each object under its own 4x4 matrix."""
        own = matrices[self.owners]
        return np.asarray(np.einsum("nij,nj->ni", own[:, :3, :3], self.vertices) + own[:, :3, 3])


def _welded(thing: SceneObject) -> tuple[Array, Array]:
    """Merge coincident vertices. In a dense mesh merge close ones too: outlines stay the same."""
    steps = 1e6 if len(thing.triangles) <= _DENSE_TRIANGLES else 48
    along = thing.vertices @ thing.axes
    sides = np.ptp(along, axis=0)
    cells = np.rint(
        (along - along.min(axis=0)) / np.maximum(sides, 1e-3 * sides.max() + 1e-12) * steps
    )
    _, new = np.unique(cells.astype(np.int64) @ (1, 2**20, 2**40), return_inverse=True)
    sums = np.stack([np.bincount(new, column) for column in thing.vertices.T], axis=1)
    triangles = new[thing.triangles]
    proper = (triangles != np.roll(triangles, 1, axis=1)).all(axis=1)
    return sums / np.bincount(new)[:, None], triangles[proper]


def _edges(triangles: Array) -> Array:
    """Build `Mesh.edges`. A boundary edge lists its one triangle for both sides."""
    halves = np.concatenate([np.roll(triangles, turn, axis=1) for turn in range(3)])
    keys = np.sort(halves[:, :2]) @ (1, 2**31)
    first = np.unique(keys, return_index=True)[1]
    last = len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]
    return np.column_stack([halves[first], halves[last, 2]])
