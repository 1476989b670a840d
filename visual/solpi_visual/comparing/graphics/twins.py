"""Pair each element of one graphic with the same thing in the other."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from solpi_visual.comparing.colours import SAME_COLOUR, SAME_INK, colour_gap
from solpi_visual.comparing.graphics.elements import Element
from solpi_visual.comparing.graphics.rows import Rows
from solpi_visual.imaging.arrays import Array
from solpi_visual.imaging.geometry import overlap

_FAMILIES = ("ground", "solid"), ("frame",), ("plot",), ("mark",)
_REACH = 400
"""How many rows away an element's twin may be."""
_CANDIDATES = 6
_MARK_GROWTH, _SHAPE_GROWTH, _OTHER_COLOUR = 4, 0.4, 0.3
"""What these cost a candidate, next to a move by about its own size."""
_SHORTEST, _THINNEST = 6, 3
"""A smaller mark looks like too many others to be sought elsewhere."""
_SAME_DRAWING, _SCALED_DRAWING = 0.3, 0.72
"""The most that one pixel may differ, and the least correlation."""


def pair_up(
    wanted: list[Element], actual: list[Element], rows: Rows
) -> list[tuple[Element, Element]]:
    """The likeliest pairs first, so that each element has at most one twin."""
    options: list[tuple[float, Element, Element]] = []
    for kinds in _FAMILIES:
        ones, others = ([each for each in side if each.kind in kinds] for side in (wanted, actual))
        options += _options(ones, others, rows)
    pairs, taken = [], set[Element]()
    for _, one, other in sorted(options, key=lambda option: option[0]):
        if one not in taken and other not in taken and _could_be(one, other, rows):
            pairs.append((one, other))
            taken |= {one, other}
    return pairs


def _options(
    wanted: list[Element], actual: list[Element], rows: Rows
) -> Iterator[tuple[float, Element, Element]]:
    """For each element of the render, the few that are nearest in place, size and colour."""
    wanted = sorted(wanted, key=lambda each: each.edges[1])
    edges = np.array([each.edges for each in wanted]).reshape(-1, 4)
    colours = np.array([each.colour for each in wanted]).reshape(-1, 3)
    for each in actual:
        own = np.add(each.edges, rows.shifts_of(each.box))
        near = slice(*np.searchsorted(edges[:, 1], [own[1] - _REACH, own[1] + _REACH]))
        sizes = edges[near, 2:] - edges[near, :2]
        growth = np.abs(np.log((sizes + 2) / np.add(each.size, 2))).sum(axis=1)
        # A bar that grew still has an edge where it was.
        moves = np.abs(edges[near] - own).reshape(-1, 2, 2).min(axis=1)
        costs = np.log1p(np.hypot(*moves.T) / (min(each.size) + 60))
        costs += growth * (_MARK_GROWTH if each.kind == "mark" else _SHAPE_GROWTH)
        costs += _OTHER_COLOUR * (np.abs(colours[near] - each.colour).max(axis=1) > SAME_INK)
        for index in np.argsort(costs)[:_CANDIDATES]:
            yield float(costs[index]), wanted[near.start + index], each


def _could_be(wanted: Element, actual: Element, rows: Rows) -> bool:
    shared = overlap(rows.in_render(wanted.box), actual.box)
    if "ground" in (wanted.kind, actual.kind):
        return shared > 0.5
    if actual.kind == "mark":
        return _same_mark(wanted, actual, shared)
    alike = colour_gap(wanted.colour, actual.colour) <= SAME_COLOUR
    sides_kept = sum(abs(math.log(ratio)) < 0.3 for ratio in actual.ratio_to(wanted))
    return shared > 0.35 or (alike and sides_kept >= (1 if shared else 2))


def _same_mark(wanted: Element, actual: Element, shared: float) -> bool:
    tiny = max(actual.size) < _SHORTEST or min(actual.size) < _THINNEST
    if actual.is_sparse or (tiny and not shared):
        return False
    same_size = np.abs(np.subtract(wanted.size, actual.size)).max() <= 1
    if same_size and wanted.is_aliased == actual.is_aliased:
        if same_drawing(wanted, actual):
            return True
        if not actual.is_text or abs(wanted.mass / actual.mass - 1) < 0.15:
            return False
    return _in_proportion(wanted, actual, shared) and _correlation(wanted, actual) > _SCALED_DRAWING


def _in_proportion(wanted: Element, actual: Element, shared: float) -> bool:
    wide, tall = actual.ratio_to(wanted)
    if not 0.5 < wide < 2:
        return False
    if actual.is_text and wanted.is_text:  # Bolder text is wider, but no taller.
        return abs(wide - tall) < 0.1 + 2 / actual.size[1]
    if wanted.is_aliased != actual.is_aliased and shared > 0.5:
        return True
    compact = all(each.mass > 0.3 * each.cover.size for each in (wanted, actual))
    return shared > 0 and compact and abs(wide - tall) < 0.04 + 2 / min(actual.size)


def same_drawing(one: Element, other: Element) -> bool:
    """Whether they are alike in every part, wherever each lies within its pixels."""
    height, width = np.maximum(one.cover.shape, other.cover.shape) + 4

    def placed(cover: Array, at: Array) -> Array:
        moved = cv2.warpAffine(cover, np.c_[np.eye(2), at + 2], (width, height))
        return cv2.GaussianBlur(moved, (5, 5), 1)

    nudge = np.clip(_centre(one.cover) - _centre(other.cover), -1, 1)
    first, second = placed(one.cover, np.zeros(2)), placed(other.cover, nudge)
    return bool(cv2.absdiff(first, second).max() < _SAME_DRAWING * max(first.max(), second.max()))


def _centre(cover: Array) -> Array:
    moments = cv2.moments(cover)
    return np.array([moments[name] / moments["m00"] for name in ("m10", "m01")])


def _correlation(one: Element, other: Element) -> float:
    grid = max(4, round(min(48, 8 * one.size[0] / one.size[1]))), 8

    def pattern(cover: Array) -> Array:
        small = cv2.resize(cover, grid, interpolation=cv2.INTER_AREA)
        soft: Array = cv2.GaussianBlur(small, (3, 1), 0).astype(float)
        # All lines of text are alike from top to bottom.
        return np.asarray(soft - (soft.mean(axis=1, keepdims=True) if one.is_text else 100))

    first, second = pattern(one.cover), pattern(other.cover)
    return float((first * second).sum() / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-6))
