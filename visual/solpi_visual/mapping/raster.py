"""A software rasteriser: which object is at each pixel, and points along the outlines."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from solpi_visual.imaging.arrays import Array
from solpi_visual.imaging.geometry import Size
from solpi_visual.mapping.mesh import Mesh
from solpi_visual.mapping.scene_map import homogeneous

_SPACING = 2.5
"""Pixels between the points of an outline."""
_INDEX_BITS = 24


@dataclass(frozen=True, eq=False)
class Outline:
    """Points on silhouettes and creases. `points` and `tangents` are in the unposed scene."""

    points: Array
    tangents: Array
    pixels: Array
    normals: Array
    """Perpendicular to the outline in the picture. On a silhouette they point outwards."""
    owners: Array
    silhouette: Array
    hidden: Array
    """Whether another object covers the point. Self-occluded points are left out altogether."""

    def __getitem__(self, chosen: Array) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.points)


class Raster:
    """What one camera sees of a posed mesh."""

    def __init__(self, mesh: Mesh, poses: Array, camera: Array, size: Size) -> None:
        """`poses` has a matrix for each object, and `camera` takes the scene to pixels."""
        self.size, self._mesh = size, mesh
        self._clip = homogeneous(camera, mesh.posed(poses))
        corners = self._clip[mesh.triangles]
        # Row i gives corner i's weight at (x, y, 1). In this form no triangle needs clipping.
        a, b, c = corners[:, :, (0, 1, 3)].transpose(1, 0, 2)
        weights = np.stack([np.cross(b, c), np.cross(c, a), np.cross(a, b)], axis=1)
        volume = (weights[:, 0] * a).sum(axis=1)
        self._weights = weights / np.where(volume == 0, np.inf, volume)[:, None, None]
        self._depths = np.einsum("tij,ti->tj", self._weights, corners[:, :, 2])
        self._owners = np.append(mesh.owners[mesh.triangles[:, 0]], -1)
        self._triangles = self._rasterised(corners, np.flatnonzero(volume))

    @cached_property
    def owners(self) -> Array:
        """For each pixel, the index of the object there, or -1."""
        return np.asarray(self._owners[self._triangles])

    def surface(self, pixels: Array) -> Array:
        """The unposed 3D points at `pixels`, each of which must show an object."""
        x, y = np.rint(pixels).astype(int).T
        triangles = self._triangles[y, x]
        weights = _at(self._weights[triangles], pixels[:, None])
        corners = self._mesh.vertices[self._mesh.triangles[triangles]]
        return np.asarray((weights[..., None] * corners).sum(axis=1) / weights.sum(axis=1)[:, None])

    def _rasterised(self, corners: Array, drawn: Array) -> Array:
        width, height = self.size
        ahead = (corners[drawn, :, 3] > 0).sum(axis=1)
        drawn, whole = drawn[ahead > 0], ahead[ahead > 0] == 3
        ys = corners[drawn, :, 1] / np.maximum(corners[drawn, :, 3], 1e-9)
        tops, bottoms = np.where(whole, ys.min(axis=1), 0), np.where(whole, ys.max(axis=1), height)
        each, y = _spans(tops, bottoms, height)
        rows = drawn[each]
        slopes = self._weights[rows, :, 0]
        offsets = self._weights[rows, :, 1] * y[:, None] + self._weights[rows, :, 2]
        crossings = -offsets / np.where(slopes == 0, 1e-30, slopes)
        lefts = np.where(slopes >= 0, crossings, -1).max(axis=1) - 1e-6
        each, x = _spans(lefts, np.where(slopes < 0, crossings, width).min(axis=1) + 1e-6, width)
        planes = self._depths[rows]
        depth = planes[each, 0] * x + (planes[:, 1] * y + planes[:, 2])[each]
        # Pack depth and triangle into one integer, so that the minimum is the nearest triangle.
        far = 2 ** (62 - _INDEX_BITS)
        keys = ((depth.clip(-1, 1) + 1) * (far / 2)).astype(np.int64) << _INDEX_BITS | rows[each]
        nearest = np.full(width * height, far << _INDEX_BITS)
        np.minimum.at(nearest, (y * width)[each] + x, np.where(depth >= -1, keys, nearest[0]))
        found = np.where(nearest < far << _INDEX_BITS, nearest & (2**_INDEX_BITS - 1), -1)
        return found.reshape(height, width)

    @cached_property
    def outline(self) -> Outline:
        start, end, one, other = self._clip[self._mesh.edges.T][..., (0, 1, 3)]
        lines = np.cross(start, end)
        sides = (lines * one).sum(axis=1), (lines * other).sum(axis=1)
        silhouette = sides[0] * sides[1] >= 0
        shown = np.flatnonzero((silhouette | self._mesh.creased) & lines[:, :2].any(axis=1))
        each, along = self._along(self._clip[self._mesh.edges[shown, :2]])
        edges = shown[each]
        first, second = self._mesh.edges[edges, :2].T
        clip, points = (
            rows[first] + along[:, None] * (rows[second] - rows[first])
            for rows in (self._clip, self._mesh.vertices)
        )
        normals = lines[edges, :2] * np.where(sides[0] + sides[1] > 0, -1, 1)[edges, None]
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        pixels, owners = clip[:, :2] / clip[:, 3:], self._mesh.owners[first]
        # Test a silhouette just outside its object, where the object cannot hide it.
        covering = self._covering(
            pixels, clip[:, 2] / clip[:, 3], normals * silhouette[edges, None]
        )
        tangents = self._mesh.vertices[second] - self._mesh.vertices[first]
        found = Outline(points, tangents, pixels, normals, owners, silhouette[edges], covering >= 0)
        return found[(covering != owners) & (silhouette[edges] | (covering < 0))]

    def _along(self, ends: Array) -> tuple[Array, Array]:
        """Sample edges evenly within the frame. Return each sample's edge and fraction along it."""
        width, height = self.size
        walls = [[1, 0, 0, -2], [-1, 0, 0, width - 3], [0, 1, 0, -2], [0, -1, 0, height - 3]]
        first, second = (ends @ np.array([*walls, [0, 0, 1, 1]]).T).transpose(1, 0, 2)
        cuts = first / np.where(first == second, 1e-30, first - second)
        low = np.where(first < 0, np.where(second < 0, 1, cuts), 0).max(axis=1)
        high = np.where(second < 0, np.where(first < 0, 0, cuts), 1).min(axis=1)
        inside = np.flatnonzero(low < high)
        low, high, ends = low[inside], high[inside], ends[inside]
        near, far = (ends[:, 0] + t[:, None] * (ends[:, 1] - ends[:, 0]) for t in (low, high))
        lengths = np.linalg.norm(near[:, :2] / near[:, 3:] - far[:, :2] / far[:, 3:], axis=1)
        reached = np.cumsum(lengths)
        marks = np.arange(_SPACING / 2, lengths.sum() - 1e-6, _SPACING)
        each = np.searchsorted(reached, marks)
        share = 1 - (reached[each] - marks) / lengths[each]
        share = share * near[each, 3] / (share * near[each, 3] + (1 - share) * far[each, 3])
        return inside[each], low[each] + share * (high - low)[each]

    def _covering(self, pixels: Array, depths: Array, steps: Array) -> Array:
        """The object in front of each point, or -1."""
        x, y = np.rint(pixels + steps).astype(int).T
        triangles = self._triangles[y, x]
        planes = self._depths[triangles]
        slack = 0.3 * np.abs(planes[:, :2]).sum(axis=1) + 1e-9
        return np.where(_at(planes, pixels) < depths - slack, self._owners[triangles], -1)


def _at(planes: Array, pixels: Array) -> Array:
    return np.asarray((planes[..., :2] * pixels).sum(axis=-1) + planes[..., 2])


def _spans(lows: Array, highs: Array, length: int) -> tuple[Array, Array]:
    """Every whole number below `length` in each range, and the index of that range."""
    first = np.ceil(lows.clip(0, length)).astype(int)
    counts = np.maximum(np.floor(highs.clip(-1, length - 1)).astype(int) + 1 - first, 0)
    each = np.repeat(np.arange(len(counts)), counts)
    return each, np.arange(len(each)) + (first - np.cumsum(counts) + counts)[each]
