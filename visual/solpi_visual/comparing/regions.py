"""Turn patches of difference into regions, each with its offset, scale and colours."""

import math
from dataclasses import replace

import cv2
import numpy as np

from solpi_visual.comparing import align, echoes, regrouping, resized, shapes
from solpi_visual.comparing.colours import colour_fields, colour_gap, typical_colour
from solpi_visual.comparing.difference import Difference, Patch
from solpi_visual.comparing.findings import Region
from solpi_visual.comparing.shapes import Pair, Shape
from solpi_visual.imaging.arrays import (
    Array,
    grey,
    in_parallel,
    largest_channel,
    shrunk,
    size_of_array,
    window,
)
from solpi_visual.imaging.geometry import Box, area_of, overlap, padded, scaled, size_of, union

OffsetAndScale = tuple[tuple[float, float], tuple[float, float]]
"""An offset and a size ratio."""
_MAX_MEASURED = 24
_MAX_PIXELS = 2_200_000
_PART = 0.3
_IN_PLACE: OffsetAndScale = (0.0, 0.0), (1.0, 1.0)
_NONE: Pair = None, None


def regions(found: Difference, reference: Array, render: Array) -> tuple[Region, ...]:
    """A large picture is measured at a smaller size, where its objects still have pixels enough."""
    factor = math.ceil((found.score.size / _MAX_PIXELS) ** 0.5)
    factor = min(factor, min(found.score.shape) // 64 + 1)
    if factor == 1:
        return echoes.gathered(_sightings(found.patches, reference, render))
    reference, render = shrunk(reference, factor), shrunk(render, factor)
    patches = [patch.shrunk(factor, size_of_array(render)) for patch in found.patches]
    seen = _sightings(patches, reference, render)
    return echoes.gathered([replace(s, region=_enlarged(s.region, factor)) for s in seen])


def _enlarged(region: Region, factor: int) -> Region:
    offset = region.offset
    return replace(
        region,
        bbox=scaled(region.bbox, factor),
        offset=offset and (round(offset[0] * factor, 1), round(offset[1] * factor, 1)),
        render_bbox=region.render_bbox and scaled(region.render_bbox, factor),
        reference_bbox=region.reference_bbox and scaled(region.reference_bbox, factor),
    )


def _sightings(found: list[Patch], reference: Array, render: Array) -> list[echoes.Sighting]:
    surfaces = in_parallel(shapes.Surfaces, reference, render)
    found = regrouping.regrouped(found, reference, render)

    pairs = shapes.pair_up(found[:_MAX_MEASURED], *surfaces)
    # An object that moved leaves one patch where it is and one where it should be.
    groups: dict[Pair | int, tuple[Pair, list[Patch]]] = {}
    for index, patch in enumerate(found):
        credible = index < len(pairs) and _is_credible(pairs[index], patch, reference, render)
        pair = pairs[index] if credible else _NONE
        groups.setdefault(pair if any(pair) else index, (pair, []))[1].append(patch)
    listed = [each for group in groups.values() for each in _without_bystander(*group)]
    ranked = sorted(listed, key=lambda group: -sum(patch.weight for patch in group[1]))
    seen = [(_region(*group, reference, render), group[1]) for group in ranked]
    return [echoes.sighting(*each, surfaces) for each in seen]


def _without_bystander(pair: Pair, patches: list[Patch]) -> list[tuple[Pair, list[Patch]]]:
    """If only a small part of an object differs, something else hid it or shows in it."""
    boxes = [shape.bbox for shape in pair if shape]
    if boxes and area_of(union(*(patch.box for patch in patches))) < _PART * area_of(union(*boxes)):
        return [(_NONE, [patch]) for patch in patches]
    return [(pair, patches)]


def _is_credible(pair: Pair, patch: Patch, reference: Array, render: Array) -> bool:
    """In a shaded picture a surface may be a shadow or a floor tile, so ask for more evidence."""
    boxes = [shape.bbox for shape in pair if shape]
    if not boxes or area_of(union(*boxes)) < 0.2 * area_of(patch.box):
        return False
    if max(map(area_of, boxes)) < 0.06 * area_of(patch.box):
        return False
    if len(boxes) == 2:
        return overlap(*boxes) > 0.85 or _explains(pair, reference, render)
    present, absent = _edges(boxes[0], *((reference, render) if pair[0] else (render, reference)))
    # Both have much the same outline if the object was only recoloured, or moved a little.
    gone = absent.mean() < present.mean() and _correlation(present, absent) < 0.5
    return gone and overlap(boxes[0], patch.box) > 0.4


def _edges(box: Box, *pictures: Array) -> list[Array]:
    area = window(padded(box, 3, size_of_array(pictures[0])))
    soft = (cv2.GaussianBlur(picture[area], (5, 5), 0) for picture in pictures)
    return [
        largest_channel(cv2.morphologyEx(p, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))
        for p in soft
    ]


def _correlation(one: Array, other: Array) -> float:
    return float(cv2.matchTemplate(one, other, cv2.TM_CCOEFF_NORMED)[0, 0])


def _explains(pair: Pair, reference: Array, render: Array) -> bool:
    """Whether the object looks more like its counterpart than like what is now in its place."""
    wanted, actual = pair
    if not (wanted and actual):
        return False
    target = cv2.blur(reference[window(wanted.bbox)], (3, 3))
    moved = cv2.resize(render[window(actual.bbox)], size_of(wanted.bbox))
    after, before = (
        cv2.norm(target, cv2.blur(p, (3, 3)), cv2.NORM_L1)
        for p in (moved, render[window(wanted.bbox)])
    )
    return after < 0.7 * before


def _region(pair: Pair, patches: list[Patch], reference: Array, render: Array) -> Region:
    wanted, actual = _completed(pair, reference, render)
    pair = wanted, actual
    bbox = union(*(patch.box for patch in patches), *(shape.bbox for shape in pair if shape))
    have, want = _colour(actual, patches[0], render), _colour(wanted, patches[0], reference)
    gap = colour_gap(have, want)
    figures, changes = None, ["missing" if wanted else "extra" if actual else "differs"]
    if wanted and actual:
        figures = _between(wanted, actual)
        # A new colour can split an object differently, but then its edges have not moved.
        far = math.hypot(*figures[0]) > 3
        if far and gap > 20 and _correlation(*_edges(actual.bbox, reference, render)) > 0.7:
            figures = _IN_PLACE
        changes = _changes(figures, actual.size, gap)
    elif not any(pair) and (figures := _by_texture(patches[0], reference, render)):
        # Where a texture moved, the colours are those of different things.
        changes = _changes(figures, size_of(bbox), 0 if any(figures[0]) else gap)
    return Region(
        bbox,
        tuple(changes),
        *colour_fields(have, want),
        figures and figures[0],
        figures and figures[1],
        actual.bbox if actual else None,
        wanted.bbox if wanted else None,
    )


def _completed(pair: Pair, reference: Array, render: Array) -> Pair:
    wanted, actual = pair
    if wanted and not actual:
        return wanted, resized.counterpart(wanted, reference, render)
    return wanted or (actual and resized.counterpart(actual, render, reference)), actual


def _changes(figures: OffsetAndScale, sides: tuple[float, float], gap: int) -> list[str]:
    offset, ratio = figures
    growth = math.hypot(*(side * (r - 1) for side, r in zip(sides, ratio, strict=True)))
    signs = {
        "moved": math.hypot(*offset) >= 1,
        "resized": growth >= 1.5 + 0.04 * max(sides),
        "recoloured": gap > 9,
    }
    return [name for name, holds in signs.items() if holds] or ["differs"]


def _between(wanted: Shape, actual: Shape) -> OffsetAndScale:
    dx, dy = (round(w - a, 1) + 0.0 for w, a in zip(wanted.centre, actual.centre, strict=True))
    wider, taller = (round(w / a, 3) for w, a in zip(wanted.size, actual.size, strict=True))
    return (dx, dy), (wider, taller)


def _by_texture(patch: Patch, reference: Array, render: Array) -> OffsetAndScale | None:
    """Where no outline is found: edges that stayed, or a texture that moved as one."""
    edges = _edges(patch.box, reference, render)
    strengths = sorted(float(each.mean()) for each in edges)
    solid = patch.mask.mean() > 0.5 and min(patch.mask.shape) >= 5
    if solid and strengths[0] >= 0.4 * strengths[1] and _correlation(*edges) > 0.8:
        return _IN_PLACE
    box = padded(patch.box, 32, size_of_array(render))
    wanted, actual = grey(reference[window(box)]), grey(render[window(box)])
    origin = np.array(patch.box[:2]) - box[:2]
    corners = cv2.goodFeaturesToTrack(
        actual[origin[1] :, origin[0] :][: patch.mask.shape[0], : patch.mask.shape[1]], 40, 0.1, 4
    )
    if corners is None or len(corners) < 8:
        return None
    points = (corners.reshape(-1, 2) + origin).astype(np.float32)
    moved = np.nan_to_num(align.track(actual, wanted, points, side=11), nan=1e4)
    matrix, fits = cv2.estimateAffinePartial2D(points, moved, ransacReprojThreshold=1)
    if matrix is None or fits.mean() < 0.6 or not 0.5 < (scale := math.hypot(*matrix[0, :2])) < 2:
        return None
    dx, dy = (round(float(v), 1) + 0.0 for v in (moved - points)[fits.ravel() > 0].mean(axis=0))
    return (dx, dy) if math.hypot(dx, dy) >= 1 else (0.0, 0.0), (round(scale, 3),) * 2


def _colour(shape: Shape | None, patch: Patch, picture: Array) -> tuple[int, ...]:
    return shape.colour if shape else typical_colour(picture[window(patch.box)][patch.mask])
