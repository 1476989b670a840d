"""Take a graphic apart: solids of one colour, frames of straight lines, and marks such as text."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from solpi_visual.comparing.colours import Colour, colour_gap, typical_colour
from solpi_visual.imaging.arrays import (
    Array,
    bands,
    blobs,
    box_of,
    largest_channel,
    local_range,
    size_of_array,
    square,
    window,
)
from solpi_visual.imaging.geometry import (
    Box,
    area_of,
    contains,
    overlap,
    padded,
    size_of,
    union,
    within,
)

Kind = Literal["ground", "solid", "frame", "plot", "mark"]
Edges = tuple[float, float, float, float]
"""Left, top, right and bottom, to a fraction of a pixel."""

_SCREEN = 1400
"""A picture several times this wide is taken to be drawn that many times larger."""
_THICK, _THIN, _LONG, _TALLEST_TEXT = 9, 5, 40, 100
"""In pixels of such a screen: a solid's least width, a line's greatest, and its least length."""
_MAX_COLOURS = 24
_MAX_OF_A_KIND = 4000
_INK, _FAINT_LINE = 32, 8
_HATS = cv2.MORPH_BLACKHAT, cv2.MORPH_TOPHAT
_WORD_SPACE = 0.28
"""Of a word's height, on each side."""


@dataclass(frozen=True, eq=False)
class Element:
    kind: Kind
    box: Box
    edges: Edges
    colour: Colour
    behind: Colour
    cover: Array
    """How much of each pixel of `box` it covers, from 0 to 255."""
    stroke: float = 0
    """How thick a frame's lines are."""

    @property
    def size(self) -> tuple[float, float]:
        return self.edges[2] - self.edges[0], self.edges[3] - self.edges[1]

    def ratio_to(self, other: "Element") -> tuple[float, float]:
        return other.size[0] / self.size[0], other.size[1] / self.size[1]

    @cached_property
    def mass(self) -> float:
        return float(cv2.sumElems(self.cover)[0]) / 255

    @cached_property
    def is_aliased(self) -> bool:
        return bool(((self.cover > 40) & (self.cover < 215)).sum() < 0.03 * self.mass)

    @cached_property
    def is_text(self) -> bool:
        """Whether it is a row of strokes."""
        height, width = self.cover.shape
        if self.kind != "mark" or height < 6 or width < 1.2 * height or self.is_sparse:
            return False
        middle = self.cover[height // 3 : height * 2 // 3 + 1] > 100
        strokes = (middle[:, 1:] & ~middle[:, :-1]).sum(axis=1).max()
        stems = ((self.cover > 100).sum(axis=0) > 0.4 * height).mean()
        return bool(strokes >= max(2, width / height) and stems > 0.08 and middle.mean() < 0.7)

    @property
    def is_sparse(self) -> bool:
        """Whether it is a thin line across a large box, such as a piece of a curve."""
        return bool(self.mass < 0.1 * self.cover.size)


def unit_of(picture: Array) -> int:
    return max(1, round(picture.shape[1] / _SCREEN))


def find(picture: Array, changed: Array, tolerance: int, plots: list[Box]) -> list[Element]:
    """The elements that have `changed` pixels, and the `plots`."""
    outlines = np.zeros(changed.shape, np.uint8)
    solids = [
        solid
        for colour in _palette(picture, tolerance)
        for solid in _solids(picture, colour, tolerance, changed, outlines)
    ]
    ridges, rules = _lines(picture, max(_FAINT_LINE, 3 * tolerance))
    frames = list(_frames(picture, ridges, rules, changed))
    rules = cv2.dilate(rules, square(3))
    marks = _marks(picture, cv2.max(outlines, rules, dst=outlines), changed)
    # A plot's backdrop, axes and grid are the plot.
    solids = [replace(s, kind="ground") if _is_plot(s, plots) else s for s in solids]
    frames = [
        frame
        for frame in frames
        if not any(overlap(frame.box, p) > 0.25 or _is_grid(frame, p) for p in plots)
    ]
    return [*solids, *frames, *marks, *(_plot(picture, box) for box in plots)]


def _is_plot(solid: Element, plots: list[Box]) -> bool:
    return any(overlap(solid.box, plot) > 0.8 for plot in plots)


def _is_grid(frame: Element, plot: Box) -> bool:
    return min(frame.size) <= 2 * _THIN and overlap(frame.box, plot) > 0


def _plot(picture: Array, box: Box) -> Element:
    colour = typical_colour(picture[window(box)][::8, ::8].reshape(-1, 3))
    return Element("plot", box, box, colour, colour, np.full(size_of(box)[::-1], 255, np.uint8))


def _palette(picture: Array, tolerance: int) -> list[Colour]:
    """The colours of plain areas, commonest first."""
    sample = np.ascontiguousarray(picture[:: 3 * unit_of(picture), :: 3 * unit_of(picture)])
    plain = sample[largest_channel(local_range(sample)) <= tolerance // 2]
    keys, counts = np.unique(plain @ np.array([65536, 256, 1], np.int32), return_counts=True)
    palette: list[Colour] = []
    for key in keys[np.argsort(-counts, kind="stable")[: 8 * _MAX_COLOURS]].tolist():
        colour = tuple(key.to_bytes(3))
        if all(colour_gap(colour, other) > 1.5 * tolerance for other in palette):
            palette.append(colour)
    return palette[:_MAX_COLOURS]


def _outer_contours(mask: Array) -> list[tuple[Box, Array]]:
    """Those of every connected area, even one within another. Largest first."""
    contours, tree = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    outer = [(box_of(cv2.boundingRect(c)), c) for n, c in enumerate(contours) if tree[0, n, 3] < 0]
    return sorted(outer, key=lambda each: -area_of(each[0]))


def _filled(contour: Array, box: Box) -> Array:
    blank = np.zeros(size_of(box)[::-1], np.uint8)
    return cv2.drawContours(blank, [contour], -1, 1, cv2.FILLED, offset=(-box[0], -box[1]))


def _solids(
    picture: Array, colour: Colour, tolerance: int, changed: Array, outlines: Array
) -> Iterator[Element]:
    """The areas of one colour, joined across the lines that cross them. Draws their `outlines`."""
    unit, size = unit_of(picture), size_of_array(picture)
    own = cv2.inRange(picture, np.subtract(colour, tolerance), np.add(colour, tolerance))
    joined = cv2.morphologyEx(
        cv2.morphologyEx(own, cv2.MORPH_OPEN, square(3)),
        cv2.MORPH_CLOSE,
        square((_THIN + tolerance - 2) * unit | 1),
    )
    bleed = tolerance if tolerance > 2 else 0
    larger: list[Box] = []
    for box, contour in _outer_contours(joined)[:_MAX_OF_A_KIND]:
        if min(size_of(box)) < _THICK * unit:
            continue
        around = padded(box, 2 + bleed, size)
        inside = _filled(contour, around)
        core = cv2.min(inside, own[window(around)])
        if not _is_plain_area(core, contour, box, unit):
            continue
        if not _is_even(picture[window(around)][::2, ::2][core[::2, ::2] > 0], tolerance):
            continue
        # What shows between other things has the colour of the area around them.
        between = any(contains(other, box, _THIN * unit) for other in larger[:8])
        larger.append(box)
        if not between:
            cv2.drawContours(outlines, [contour], -1, 1, 5)
        if not changed[window(around)].any():
            continue
        if between or _is_backdrop(box, size):
            yield Element(
                "ground", box, box, colour, colour, core[window(within(box, around))] * 255
            )
        else:
            pixels = picture[window(around)]
            yield _solid(pixels, around, _regrown(inside, pixels, colour, bleed), colour)


def _is_plain_area(core: Array, contour: Array, box: Box, unit: int) -> bool:
    """Not a large letter, nor a fleck of a photograph."""
    fill = cv2.countNonZero(core) / max(1, cv2.contourArea(cv2.convexHull(contour)))
    thick = cv2.erode(core, square(_THICK * unit), borderValue=(0,)).any()
    return bool(thick and fill > (0.7 if max(size_of(box)) < _TALLEST_TEXT * unit else 0.15))


def _is_even(pixels: Array, tolerance: int) -> bool:
    """Not one band of a gradient."""
    sample = pixels[:: len(pixels) // 500 + 1].astype(np.int16)
    return bool((np.abs(sample - typical_colour(sample)).max(axis=1) <= tolerance - 2).mean() > 0.7)


def _is_backdrop(box: Box, size: tuple[int, int]) -> bool:
    sides = sum(edge == limit for edge, limit in zip(box, (0, 0, *size), strict=True))
    return sides >= 2 and area_of(box) > 0.35 * size[0] * size[1]


def _distance(pixels: Array, colour: Colour) -> Array:
    return largest_channel(cv2.absdiff(pixels, np.array([*colour, 0], float)))


def _regrown(inside: Array, pixels: Array, colour: Colour, bleed: int) -> Array:
    """JPEG bleeds other colours into an area, so take in what is still nearer to its own."""
    if not bleed:
        return inside
    behind = typical_colour(np.vstack([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]))
    own = (_distance(pixels, colour) < 0.45 * colour_gap(colour, behind)).view(np.uint8)
    for _ in range(bleed):
        inside = cv2.max(inside, cv2.min(own, cv2.dilate(inside, square(3))))
    return _filled(max(blobs(inside), key=len), (0, 0, *size_of_array(inside)))


def _solid(pixels: Array, around: Box, inside: Array, colour: Colour) -> Element:
    """Pixels on the rim count by how much of them is covered, which gives sub-pixel edges."""
    distance, grown = _distance(pixels, colour), cv2.dilate(inside, square(3))
    share = cv2.divide(distance, cv2.dilate(distance, square(3)).clip(1), scale=255)
    cover = cv2.max(inside * 255, (255 - share) * grown)
    outside = pixels[cv2.dilate(grown, square(3)) > grown]
    behind = typical_colour(outside) if len(outside) else colour
    tight = box_of(cv2.boundingRect((cover > 100).view(np.uint8)))
    (left, right), (top, bottom) = (_extent(cover, axis, around[axis]) for axis in (0, 1))
    box = box_of((*tight[:2], *size_of(tight)), around)
    return Element("solid", box, (left, top, right, bottom), colour, behind, cover[window(tight)])


def _extent(cover: Array, axis: int, origin: int) -> tuple[float, float]:
    # Several pixels in a row must be covered, so that a line that crosses the rim does not count.
    profile = cv2.erode(cover, np.ones((5, 1) if axis == 0 else (1, 5), np.uint8)).max(axis) / 255
    middle = int(profile.argmax())
    profile = np.maximum(profile, cover.max(axis) == 255)
    return origin + middle - float(profile[:middle].sum()), origin + middle + float(
        profile[middle:].sum()
    )


def _lines(picture: Array, contrast: int) -> tuple[Array, Array]:
    """Masks of all thin strokes, and of those that are long and level or upright."""
    unit = unit_of(picture)
    ridges, rules = (np.zeros(picture.shape[:2], np.uint8) for _ in range(2))
    thin, long = (
        np.ones(((_THIN + 2) * unit | 1, 1), np.uint8),
        np.ones((1, _LONG * unit | 1), np.uint8),
    )
    for band, own in bands(picture, _LONG * unit):
        grey = cv2.cvtColor(picture[band], cv2.COLOR_RGB2GRAY)
        # The paper between two dark strokes is no light line.
        light = cv2.blur(grey, (6 * _THIN * unit + 1,) * 2) > 127
        for across, along in ((thin, long), (thin.T, long.T)):
            dark, bright = (cv2.morphologyEx(grey, hat, across) > contrast for hat in _HATS)
            ridges[band][own] |= ((dark & light) | (bright & ~light))[own]
            for ridge in (dark, bright):
                straight: Array = cv2.morphologyEx(ridge.view(np.uint8), cv2.MORPH_OPEN, along)
                rules[band][own] |= straight[own]
    return ridges, rules


def _frames(picture: Array, ridges: Array, rules: Array, changed: Array) -> Iterator[Element]:
    for box, contour in _outer_contours(ridges)[:_MAX_OF_A_KIND]:
        area = window(box)
        if max(size_of(box)) < _LONG or not (rules[area] & changed[area]).any():
            continue
        inside = _filled(contour, box)
        # What lies within a frame is not part of it.
        rim = inside > cv2.erode(inside, square(2 * _THIN + 1), borderValue=(0,))
        straight = rim & (rules[area] > 0) & (ridges[area] > 0)
        closed = cv2.countNonZero(inside) > 0.7 * inside.size
        if closed and straight.sum() > 0.5 * (rim & (ridges[area] > 0)).sum():
            yield _frame(picture, box, inside, straight)


def _frame(picture: Array, box: Box, inside: Array, straight: Array) -> Element:
    pixels, behind = picture[window(box)], _behind(picture, box)
    # Faint pixels around the line, such as its shadow, are not the line.
    contrast = _distance(pixels[straight][None], behind)[0]
    strong = contrast >= 0.6 * np.percentile(contrast, 90)
    colour = typical_colour(pixels[straight][strong])
    upright, level = (
        min(size_of(box)) > 2 * _THIN or side > 2 * _THIN for side in size_of(box)[::-1]
    )
    runs = straight.any(axis=0).sum() * level + straight.any(axis=1).sum() * upright
    stroke = strong.sum() / (runs * (1 + (upright and level)))
    return Element("frame", box, box, colour, behind, inside * 255, float(stroke))


def _behind(picture: Array, box: Box) -> Colour:
    pixels = picture[window(padded(box, 2, size_of_array(picture)))]
    return typical_colour(np.vstack([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]))


def _marks(picture: Array, taken: Array, changed: Array) -> list[Element]:
    """Whatever has contrast and is not `taken`. Words that are side by side make one mark."""
    ink = np.zeros_like(taken)
    for band, own in bands(picture, 1):
        ink[band][own] = (largest_channel(local_range(picture[band])) > _INK)[own]
    ink[taken > 0] = 0
    tallest = _TALLEST_TEXT * unit_of(picture)
    boxes = [box for box, _ in _outer_contours(ink)]
    words = [box for box in boxes if size_of(box)[1] <= tallest]
    reaches = [(max(2, round(_WORD_SPACE * size_of(box)[1])), 0) for box in words]
    rough = clusters(words, reaches, size_of_array(ink))
    lines = [line for members in rough for line in _split([words[n] for n in members])]
    lines += [[box] for box in boxes if size_of(box)[1] > tallest]
    loose = [
        box for line in lines if (ink[window(box := union(*line))] & changed[window(box)]).any()
    ]
    marks = (_mark(picture, ink, box) for box in sorted(loose, key=area_of)[-_MAX_OF_A_KIND:])
    return [mark for mark in marks if mark]


def _split(words: list[Box]) -> list[list[Box]]:
    """Part a line wherever more than a space is blank, as after an icon."""
    widest = 2 * _WORD_SPACE * max(box[3] - box[1] for box in words)
    lines: list[list[Box]] = []
    end = -np.inf
    for box in sorted(words):
        if box[0] - end > widest:
            lines.append([])
        lines[-1].append(box)
        end = max(end, box[2])
    return lines


def clusters(
    boxes: list[Box], reaches: list[tuple[int, int]], size: tuple[int, int], step: int = 2
) -> list[list[int]]:
    """The indices of boxes that touch once each has grown by its reach in x and y."""
    canvas = np.zeros((size[1] // step + 1, size[0] // step + 1), np.uint8)
    for (left, top, right, bottom), (x, y) in zip(boxes, reaches, strict=True):
        rows = slice(max(0, top - y) // step, max(top, bottom + y - 2) // step + 1)
        canvas[rows, max(0, left - x) // step : (right + x) // step + 1] = 1
    labels = cv2.connectedComponents(canvas, connectivity=4)[1]
    groups: dict[int, list[int]] = {}
    for index, box in enumerate(boxes):
        groups.setdefault(int(labels[box[1] // step, box[0] // step]), []).append(index)
    return list(groups.values())


def _mark(picture: Array, ink: Array, around: Box) -> Element | None:
    pixels, behind = picture[window(around)], _behind(picture, around)
    inked = cv2.dilate(ink[window(around)], square(3))
    distance = _distance(pixels, behind) * inked
    if (strongest := int(distance.max())) < _INK // 2:
        return None
    colour = typical_colour(pixels[distance >= 0.95 * strongest])
    cover = cv2.convertScaleAbs(distance, alpha=255 / strongest)
    tight = cv2.boundingRect((cover > 70).view(np.uint8))
    box = box_of(tight, around)
    return Element("mark", box, box, colour, behind, cover[window(box_of(tight))])
