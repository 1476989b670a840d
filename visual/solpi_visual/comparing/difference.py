"""Find where two aligned pictures differ by more than their noise.

Blurring happens in linear light, where sampling noise averages out without bias. Brightness and two
colour channels are judged separately, since noise is mostly in brightness and JPEG artefacts in
colour.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from solpi_visual.imaging.arrays import (
    LINEAR,
    Array,
    bands,
    box_around,
    box_of,
    in_parallel,
    largest_channel,
    local_range,
    quantile,
    shrunk,
    size_of_array,
    square,
    window,
)
from solpi_visual.imaging.geometry import Box, Size, padded, scaled, size_of, union

FLOORS = (3.5, 2.8, 2.6)
"""At each scale, the least difference of colour that counts, in about 8-bit levels."""
NOISE = 10
"""A difference counts if it is this many times the local noise."""
EDGES, MAX_EDGE = 5, (0.15, 0.4, 0.4)
"""How many times its typical error an edge may be off, up to these shares of its contrast.

Without a limit, a pattern that has most of the picture's edges could move unnoticed.
"""
SURE = 1.45
"""Caustics and clipped highlights score up to about this."""
LIGHTEST = 300
"""In a noisy picture, the least weight of a patch: say, 15 pixels that are 20 levels off."""
GROW = 0.6
"""A patch grows into neighbouring pixels that score above this."""
SPECKLE, _SPECKLE_PIXELS = 1.8, 60
FIREFLIES, _FIREFLY_PIXELS = 1.2, 300
GRAIN = 4
"""Detail beyond this many times what is usual for its grain is not noise."""
_CONTEXT = 48
_CHANNELS = np.array([1.5, 1, 1], np.float32)
_NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
_OPPONENT = 255 * np.array([[0.3, 0.59, 0.11], [0.7, -0.7, 0], [0.25, 0.35, -0.6]], np.float32)
_LIGHT = ((LINEAR + 0.002) * 255**2).round().astype(np.uint16)
"""Linear light in 16 bits, which halves the largest arrays."""
_TILE = 4
_FAINT = 0.004


@dataclass(frozen=True)
class Patch:
    """A connected area of pixels that differ."""

    box: Box
    mask: Array
    """Which pixels of `box` belong to it."""
    weight: float

    def part(self, mask: Array) -> "Patch":
        share = float(mask.sum() / self.mask.sum())
        return Patch(
            box_around(mask, self.box), mask[window(box_around(mask))], self.weight * share
        )

    def shrunk(self, factor: int, size: Size) -> "Patch":
        """In a picture of `size`, which has been shrunk by `factor`."""
        left, top, right, bottom = padded(scaled(self.box, 1 / factor), 0, size)
        box = min(left, right - 1), min(top, bottom - 1), right, bottom
        mask = cv2.resize(self.mask * np.uint8(255), size_of(box), interpolation=cv2.INTER_AREA)
        return Patch(box, mask >= mask.max() // 2, self.weight)


@dataclass(frozen=True)
class Difference:
    patches: list[Patch]
    score: Array
    """For each pixel, its difference divided by the threshold, so above 1 counts."""


class _Level(NamedTuple):
    """One picture at one scale."""

    colours: Array
    contrast: Array


def find(reference: Array, render: Array, sensitivity: float, ignore: list[Box]) -> Difference:
    size = np.vstack(
        [largest_channel(cv2.absdiff(reference[b], render[b])) for b, _ in bands(render, 0)]
    )
    noise = quantile(size[::7, ::7])
    # In a noisy picture single pixels tell nothing, so the finest scale is left out.
    first = int(noise >= 1 and min(size.shape) >= 64)
    # Noise and compression leave faint differences. Without any, every difference is real.
    exact = not first and bool(((size[::3] > 0) & (size[::3] < 8)).mean() <= _FAINT)
    score = np.empty(size.shape, np.float32)
    for band, own in bands(render, _CONTEXT):
        score[band][own] = _at_all_scales(reference[band], render[band], first, exact)[own]
    score *= sensitivity
    for box in ignore:
        score[window(box)] = 0
    patches = _patches(score, size, noise)
    if first:
        patches = [p for p in patches if not _is_noise(p, score, reference, render, sensitivity)]
    return Difference(patches, score)


def _at_all_scales(reference: Array, render: Array, first: int, exact: bool) -> Array:
    pyramids = in_parallel(lambda pixels: list(_pyramid(pixels, first)), reference, render)
    levels = list(zip(*pyramids, FLOORS[first:], strict=True))
    grain = _grain(reference, render) if first else None
    score = _score(*levels.pop(), exact, grain)
    for level in reversed(levels):
        own = _score(*level, exact, grain)
        score = cv2.max(own, cv2.resize(score, size_of_array(own)))
    return cv2.resize(score, size_of_array(render))


def _grain(reference: Array, render: Array) -> Array:
    """For each tile, how much single pixels stand out. Edges and patterns hardly count."""
    one, other = (cv2.cvtColor(p, cv2.COLOR_RGB2GRAY) for p in (reference, render))
    delta = cv2.addWeighted(one, 0.5, other, -0.5, 128)
    specks = cv2.absdiff(delta, cv2.medianBlur(delta, 3)).astype(np.float32)
    return cv2.medianBlur(shrunk(specks, 2 * _TILE), 5) + 0.1


def _is_noise(
    patch: Patch, score: Array, reference: Array, render: Array, sensitivity: float
) -> bool:
    """The more barely a patch passed the threshold, the more it has to show in other ways."""
    sureness = sensitivity * min(1, float(score[window(patch.box)].max()) / SURE) ** 2
    if patch.weight * sureness < LIGHTEST:
        return True
    return any(test(patch, reference, render, sureness) for test in (_is_speckle, _is_fireflies))


def _is_fireflies(patch: Patch, reference: Array, render: Array, sensitivity: float) -> bool:
    """Bright specks are clipped, so with fewer samples a spot full of them is darker on average.

    Between the specks, both pictures are the same.
    """
    area = window(patch.box)
    if (count := int(patch.mask.sum())) > 20 * _FIREFLY_PIXELS:
        return False
    pair = reference[area], render[area]
    between = cv2.absdiff(*(cv2.morphologyEx(p, cv2.MORPH_OPEN, square(3)) for p in pair))
    specks = cv2.absdiff(*(cv2.subtract(p, cv2.medianBlur(p, 3), dtype=cv2.CV_16S) for p in pair))
    steady, rough = (largest_channel(each)[patch.mask] for each in (between, specks))
    sureness = sensitivity * max(1, count / _FIREFLY_PIXELS) ** 0.5
    return bool(quantile(steady) * sureness < FIREFLIES * rough.mean())


def _is_speckle(patch: Patch, reference: Array, render: Array, sensitivity: float) -> bool:
    """Noise can be far stronger in one small spot, such as a contact shadow, than around it."""
    if patch.mask.sum() > _SPECKLE_PIXELS:
        return False
    area = window(padded(patch.box, 1, size_of_array(render)))
    delta = cv2.transform(cv2.subtract(render[area], reference[area], dtype=cv2.CV_32F), _OPPONENT)
    smooth = cv2.blur(delta, (3, 3))
    steady, rough = (np.abs(a).mean(axis=(0, 1)) for a in (smooth, delta - smooth))
    return bool((steady * sensitivity < SPECKLE * rough).all())


def _pyramid(pixels: Array, first: int) -> Iterator[_Level]:
    if first:  # A path tracer leaves lone pixels brighter than all their neighbours.
        pixels = cv2.min(pixels, cv2.dilate(pixels, _NEIGHBOURS))
    light = cv2.LUT(pixels, _LIGHT)
    for level in range(first, len(FLOORS)):
        light = cv2.GaussianBlur(shrunk(light, 2) if level else light, (3, 3), 0.85)
        colours = cv2.transform(cv2.sqrt(light.astype(np.float32)), _OPPONENT / 255)
        yield _Level(colours, local_range(colours, 5))


def _noise(delta: Array, grain: Array | None) -> Array:
    """For each tile and channel."""
    # Fine detail is everywhere in noise, but only along the edge of an object that changed.
    detail = cv2.medianBlur(shrunk(cv2.absdiff(delta, cv2.blur(delta, (7, 7))), _TILE), 5)
    if grain is None:
        return detail
    # A pattern that moved is fine detail too, but with no more grain than the rest.
    grain = cv2.resize(grain, size_of_array(detail), interpolation=cv2.INTER_AREA)[..., None]
    usual = np.array([quantile(each) for each in (detail / grain)[::3, ::3].T], np.float32)
    return cv2.min(detail, grain * GRAIN * usual)


def _score(wanted: _Level, actual: _Level, floor: float, exact: bool, grain: Array | None) -> Array:
    delta = cv2.subtract(actual.colours, wanted.colours)
    size = np.abs(delta)
    detail = _noise(delta, grain) * (not exact)
    excess = cv2.subtract(size, cv2.resize(detail * 0.7, size_of_array(delta)))
    limit = cv2.resize(detail * NOISE + floor * _CHANNELS, size_of_array(delta))
    # Resampling and compression blur every edge a little, so allow for the typical edge error.
    contrast = cv2.min(wanted.contrast, actual.contrast)
    errors = [_edge_error(excess[::2, ::2, c], contrast[::2, ::2, c]) for c in range(3)]
    slack = np.clip(np.multiply(errors, EDGES), 0, MAX_EDGE).tolist()
    limit = cv2.add(limit, cv2.multiply(contrast, (*slack, 0)))
    return largest_channel(cv2.divide(size, limit))


def _edge_error(size: Array, contrast: Array) -> float:
    edges = contrast > 25
    return quantile(size[edges] / contrast[edges]) if edges.any() else 0


def _patches(score: Array, size: Array, noise: float) -> list[Patch]:
    """Hysteresis: a patch needs one pixel above the threshold, then takes in fainter ones."""
    if score.max() <= 1:
        return []
    grown = (score > GROW).view(np.uint8)
    count, labels = cv2.connectedComponents(grown)
    weights = np.zeros(count)
    for band, _ in bands(score, 0):
        strong = score[band] > 1
        weights += np.bincount(labels[band][strong], score[band][strong] - 1, count)
    boxes, patches = _boxes(grown, labels), []
    for label in np.argsort(-weights)[: min(200, np.count_nonzero(weights))]:
        box = boxes[label]
        area = window(box)
        # The blur spreads a patch beyond the pixels that do differ.
        inside = (labels[area] == label) & (score[area] > min(1, score[area].max() / 2))
        mask = inside & (size[area] > min(2 + noise, size[area][inside].max() / 2))
        if mask.any():
            weight = float(
                np.bincount(size[area][mask], minlength=256) @ (np.arange(256) - noise).clip(1)
            )
            patches.append(Patch(box, mask, weight).part(mask))
    return sorted(patches, key=lambda patch: -patch.weight)


def _boxes(mask: Array, labels: Array) -> dict[int, Box]:
    """By label. Tracing outlines is several times faster than OpenCV's own statistics."""
    boxes: dict[int, Box] = {}
    for outline in cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        label, box = labels[outline[0, 0, 1], outline[0, 0, 0]], box_of(cv2.boundingRect(outline))
        boxes[label] = union(boxes.get(label, box), box)
    return boxes
