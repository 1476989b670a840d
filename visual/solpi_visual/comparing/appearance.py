"""Compare colours and light at corresponding surface points of the reference and the render."""

from collections.abc import Collection
from dataclasses import dataclass

import cv2
import numpy as np

from solpi_visual.imaging.arrays import LINEAR, Array
from solpi_visual.mapping import tone
from solpi_visual.matching.views import View

_POINTS = 1500
_SPECULAR = 0.02
"""The specular reflection of a plain material, whatever its colour."""
_DARK = 0.004


@dataclass(frozen=True, eq=False)
class Patches:
    """One object's points in linear light: as the reference shows them, and as the render does."""

    wanted: Array
    actual: Array

    @property
    def ratios(self) -> Array:
        return np.asarray(np.log((self.wanted + _DARK) / (self.actual + _DARK)))

    @property
    def gain(self) -> Array:
        """The median log ratio of the reference to the render, per channel."""
        return np.asarray(np.median(self.ratios, axis=0))

    @property
    def uneven(self) -> bool:
        """Whether no single gain corrects it, because the light falls on it differently."""
        off = np.abs((self.ratios - self.gain).mean(axis=1))
        return bool((off > 0.1).mean() > 0.15 or (off > 0.3).mean() > 0.015)


class Appearance:
    def __init__(self, view: View, values: Array, moved: Collection[int], photograph: bool) -> None:
        """`values` pose the scene as the reference shows it; `moved` are the objects they move."""
        self._scene, self._photograph = view.rig.scene, photograph
        self._bodies = view.rig.bodies
        self._outlined = set(view.initial_raster.outline.owners.tolist())
        self._patches = _patches(view, values)
        still = [own for n, own in self._patches.items() if n not in moved]
        lit = bool(self._scene.lights)
        self.shading = lit and sum(own.uneven for own in still) > max(len(still) / 3, bool(moved))
        gains = np.array([own.gain for own in self._patches.values()]).reshape(-1, 3)
        shared = np.median(gains, axis=0) if len(gains) > 1 else np.zeros(3)
        agreed = (np.abs(gains - shared).max(axis=1) < 0.05 + 0.25 * np.abs(shared).max()).sum()
        self.gain: Array = shared if lit and agreed > len(gains) / 2 else np.zeros(3)
        """The log gain that most objects share, which is attributed to the light."""

    def colours(self, placed: Collection[int]) -> dict[int, Array]:
        """For each object whose colour differs, the linear colour that it should have.

        Objects that were not `placed` are skipped: their pixels may show something else.
        """
        found = {}
        for index, own in self._patches.items():
            if index not in placed and not self._bodies[index].backdrop and index in self._outlined:
                continue
            if (colour := self._scene.things[index].colour) is not None and self._differs(own):
                found[index] = self._corrected(colour, own)
        return found

    def _corrected(self, colour: Array, own: Patches) -> Array:
        if self._scene.flat:
            return np.asarray(np.median(own.wanted, axis=0))
        gain = np.exp(own.gain - self.gain)
        return np.asarray(((colour + _SPECULAR) * gain - _SPECULAR).clip(0, max(1, colour.max())))

    def _differs(self, own: Patches) -> bool:
        usual, gain = np.median(own.actual, axis=0), own.gain - self.gain
        levels = np.abs(
            tone.levels((usual + _DARK) * np.exp(gain) - _DARK) - tone.levels(usual)
        ).max()
        if self._scene.flat or self._photograph:
            return bool(levels > (12 if self._photograph else 1.5))
        # Other shading changes an object's brightness, but hardly its tint.
        tinted = np.ptp(gain) > 0.2 or np.abs(gain).max() > 0.7
        # A small patch picks up the tint of its surroundings.
        noise = 6 + 60 / len(own.actual) ** 0.5
        return bool(levels > noise and (tinted or not (self.shading or own.uneven)))


def _patches(view: View, values: Array) -> dict[int, Patches]:
    rig, raster = view.rig, view.rig.raster(view.index, values)
    there, here = _interiors(raster.owners), _interiors(view.initial_raster.owners)
    wanted, actual = (
        tone.levels(cv2.blur(cv2.LUT(pixels, LINEAR), (3, 3) if rig.scene.flat else (5, 5)))
        for pixels in (view.reference.pixels, view.render)
    )
    patches = {}
    for index in np.unique(there[there >= 0]).tolist():
        y, x = (axis[:: 1 + len(axis) // _POINTS] for axis in np.nonzero(there == index))
        points = raster.surface(np.column_stack([x, y]).astype(float))
        pixels = rig.project(view.index, rig.rest[None], points, np.full(len(x), index))[0]
        u, v = np.rint(pixels).clip(0, np.subtract(raster.size, 1)).astype(int).T
        if (seen := here[v, u] == index).sum() >= 4:
            pair = wanted[y[seen], x[seen]], actual[v[seen], u[seen]]
            patches[index] = Patches(*(tone.linear(each, rig.scene.tone) for each in pair))
    return patches


def _interiors(owners: Array) -> Array:
    """Mask out pixels near an outline or the border, which blurring mixes with other things."""
    labels = np.pad(owners, 1, constant_values=-1).astype(np.int16)
    kernel = np.ones((5, 5), np.uint8)
    mixed = cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, kernel)[1:-1, 1:-1]
    return np.where(mixed, -1, owners)
