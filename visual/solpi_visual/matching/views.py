"""A view is a reference with the render from its camera. A `Scorer` rates poses against one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from PIL.Image import Image as Picture

from solpi.toolkit.images import flatten
from solpi_visual.imaging.arrays import Array
from solpi_visual.imaging.geometry import at_most
from solpi_visual.mapping.raster import Raster
from solpi_visual.mapping.scene_map import SceneMap, project
from solpi_visual.matching.features import FINE, PALETTE, ImageFeatures, direction_of, lab
from solpi_visual.matching.rig import Rig

WORKING_SIDE = 800
"""Larger pictures are matched at this size, for which the tolerances in pixels are meant."""
_OUTLINE_POINTS, _SURFACE_POINTS = 160, 120
_COLOUR_WEIGHT, _CONTRAST_WEIGHT = 0.5, 0.45
"""Weights in a score, in which edges have a weight of 1."""
_LAB_TOLERANCE = np.array([22, 9, 9], np.float32)


@dataclass(frozen=True, eq=False)
class Surface:
    """Points on the objects, with the colours that the render gave them."""

    points: Array
    pixels: Array
    owners: Array
    colours: Array


class View:
    def __init__(self, rig: Rig, index: int, reference: ImageFeatures, render: Array) -> None:
        self.rig, self.index, self.reference, self.render = rig, index, reference, render
        self.initial_raster = rig.raster(index, rig.rest)
        self.colour_trust = 1.0
        """The weight of colour, from 0 to 1. A rough scene's colours mislead on a photograph."""

    @cached_property
    def attainable(self) -> Array:
        """For each object, the share of its outline that is a visible edge in the render."""
        outline = self.initial_raster.outline[~self.initial_raster.outline.hidden]
        support = self._render_features.support(outline.pixels, direction_of(outline.normals), FINE)
        count = len(self.rig.scene.things)
        return np.asarray(
            np.bincount(outline.owners, support, count)
            / np.bincount(outline.owners, minlength=count).clip(1)
        )

    @cached_property
    def biases(self) -> Array:
        """For each object, how far outside its silhouette the render's own edges are detected.

        Smoothing along an edge pulls a tight curve inwards by up to half a pixel.
        """
        outline = self.initial_raster.outline
        outline = outline[outline.silhouette & ~outline.hidden]
        offsets, beliefs = self._render_features.nearest(outline.pixels, outline.normals, 1.5)
        owners = np.where(beliefs > 0.5, outline.owners, -1)
        found = (offsets[owners == n] for n in range(len(self.rig.scene.things)))
        return np.array([np.median(own) if len(own) > 8 else 0 for own in found]).clip(-0.7, 0.3)

    @cached_property
    def _render_features(self) -> ImageFeatures:
        return ImageFeatures(self.render)

    @cached_property
    def changed(self) -> Array:
        """The pixels in which the reference is unlike the render."""
        gaps = (self.reference.colours - self._colours) / _LAB_TOLERANCE
        return np.asarray(np.linalg.norm(gaps, axis=2) > 0.25)

    @cached_property
    def _colours(self) -> Array:
        return cv2.GaussianBlur(lab(self.render), (0, 0), 1.2)

    def camera_shift(self, values: Array) -> float:
        """The median distance in pixels by which the camera's part of `values` moves the scene."""
        if not len(self.surface.points):
            return 0
        pixels = project(self.rig.cameras(self.index, values[None])[0], self.surface.points)
        return float(np.median(np.linalg.norm(pixels - self.surface.pixels, axis=1)))

    def likeness(self, values: Array) -> float:
        """From 0 to 1: how well the colours agree under that pose."""
        pixels = self.rig.project(
            self.index, values[None], self.surface.points, self.surface.owners
        )
        return float(
            _alike(self.reference, pixels, self.surface.colours).sum() / max(1, pixels.shape[1])
        )

    @cached_property
    def surface(self) -> Surface:
        owners = self.initial_raster.owners.ravel()
        order = np.random.default_rng(0).permutation(np.flatnonzero(owners >= 0))
        order = order[np.argsort(owners[order], kind="stable")]
        ranks = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
        chosen = order[ranks < _SURFACE_POINTS]
        y, x = np.divmod(chosen, self.reference.size[0])
        pixels = np.column_stack([x, y]).astype(float)
        return Surface(
            self.initial_raster.surface(pixels), pixels, owners[chosen], self._colours[y, x]
        )


def views_of(scene: SceneMap, pictures: Sequence[tuple[Picture, Picture]]) -> list[View]:
    """`pictures` has a reference and a render for each of the scene's cameras."""
    rig = Rig(scene, [at_most(render.size, WORKING_SIDE) for _, render in pictures])
    views = []
    for index, (pair, size) in enumerate(zip(pictures, rig.sizes, strict=True)):
        wanted, actual = (np.asarray(flatten(each, "white").resize(size)) for each in pair)
        views.append(View(rig, index, ImageFeatures(wanted), actual))
    return views


def colours_agree(views: Sequence[View]) -> bool:
    """Whether the references have the renders' colours."""
    return min(view.colour_trust for view in views) > 0.5


class Scorer:
    """Scores how well some objects fit one view, for many poses at once.

    Visibility is computed once, in `raster`, so scores are valid only for poses near that one.
    """

    def __init__(self, view: View, raster: Raster, members: Sequence[int], *, alone: bool) -> None:
        """Objects that are scored `alone` should also stand out from their surroundings."""
        self._view, self._alone = view, alone
        outline = raster.outline[np.isin(raster.outline.owners, members)]
        self.length = len(outline)
        self.seen = int((~outline.hidden).sum())
        self.weight = float(
            np.sqrt(np.bincount(outline.owners, np.where(outline.hidden, 0.1, 1))).sum()
        )
        """The weight of a gain in this score against gains in other scorers."""
        outline = outline[
            _thinned(len(outline), round(_OUTLINE_POINTS * min(3, len(members) ** 0.5)))
        ]
        own = np.flatnonzero(np.isin(view.surface.owners, members))
        own = own[_thinned(len(own), _SURFACE_POINTS * (1 if alone else 2))]
        self._outline, self._colours = outline, view.surface.colours[own]
        self._points = np.vstack([outline.points, view.surface.points[own]])
        self._owners = np.concatenate([outline.owners, view.surface.owners[own]])
        self._directions = direction_of(outline.normals)
        # A long outline says more than a short one, but not in proportion.
        weights = np.where(outline.hidden, 0.1, 1) / np.sqrt(
            np.bincount(outline.owners)[outline.owners]
        )
        self._weights = (weights / max(weights.sum(), 1e-9)).astype(np.float32)

    @property
    def attainable(self) -> float:
        """What `on_edges` would give in the right place, if the reference is a render like ours."""
        shown = self._weights * ~self._outline.hidden
        return float(self._view.attainable[self._outline.owners] @ shown)

    def __call__(self, values: Array, tolerance: float) -> Array:
        view, count = self._view, len(self._outline)
        pixels = view.rig.project(view.index, values, self._points, self._owners, np.float32)
        edges, inside = pixels[:, :count], pixels[:, count:]
        score = view.reference.support(edges, self._directions, tolerance) @ self._weights
        if view.colour_trust and inside.size:
            alike = _alike(view.reference, inside, self._colours)
            score += _COLOUR_WEIGHT * view.colour_trust * alike.mean(axis=1)
        if self._alone and self._outline.silhouette.any():
            score += _CONTRAST_WEIGHT * self._contrast(edges, inside)
        return np.asarray(score)

    def is_undisturbed(self, values: Array) -> bool:
        """Whether the objects have not moved and the reference matches the render there."""
        view, outline = self._view, self._outline
        first, now = view.rig.project(
            view.index, np.array([view.rig.rest, values]), outline.points, outline.owners
        )
        x, y = np.rint(now).clip(0, np.subtract(view.reference.size, 1)).astype(int).T
        return bool(np.abs(now - first).max() < 0.3 and view.changed[y, x].mean() < 0.04)

    def on_edges(self, values: Array) -> float:
        """About the share of the outline that lies exactly on an edge."""
        view, outline = self._view, self._outline
        pixels = view.rig.project(view.index, values[None], outline.points, outline.owners)
        return float((view.reference.support(pixels, self._directions, FINE) @ self._weights)[0])

    def _contrast(self, edges: Array, inside: Array) -> Array:
        """From 0 to 1: how far the colours within the silhouette differ from those around it."""
        rim = self._outline.silhouette
        steps = self._outline.normals[rim] * np.linspace(2.5, 14, 4)[np.arange(rim.sum()) % 4, None]
        within = np.concatenate([edges[:, rim] - steps, inside], axis=1)
        one, other = (self._histograms(pixels) for pixels in (within, edges[:, rim] + steps))
        return np.asarray(0.5 * ((one - other) ** 2 / (one + other + 1e-3)).sum(axis=1))

    def _histograms(self, pixels: Array) -> Array:
        rows = np.arange(len(pixels))[:, None] * (PALETTE + 1)
        counts = np.bincount(
            (self._view.reference.swatch_at(pixels) + rows).ravel(),
            minlength=rows.size * (PALETTE + 1),
        )
        counts = counts.reshape(len(pixels), -1)[:, :PALETTE]
        return np.asarray(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))


def _alike(reference: ImageFeatures, pixels: Array, colours: Array) -> Array:
    gaps = (reference.colour_at(pixels) - colours) / _LAB_TOLERANCE
    return np.asarray(1 / (1 + np.einsum("pnc,pnc->pn", gaps, gaps)))


def _thinned(count: int, most: int) -> Array:
    return np.linspace(0, count - 1, min(count, most)).astype(int)
