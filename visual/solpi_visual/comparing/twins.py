"""Pair the elements of two graphics, and say how each pair differs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from solpi_visual.comparing import text
from solpi_visual.comparing.changed import Changed
from solpi_visual.comparing.colours import Colour, colour_gap
from solpi_visual.comparing.elements import Edges, Element
from solpi_visual.comparing.rows import Rows
from solpi_visual.imaging.arrays import Array
from solpi_visual.imaging.geometry import Box, overlap, padded, size_of

_REACH = 400
"""How many rows away an element's twin may be."""
_CANDIDATES = 6
_SMALLEST = 6
_SAME_COLOUR, SAME_INK = 14, 28
"""Thin strokes never quite reach their colour."""
_SAME_DRAWING, _SCALED_DRAWING = 0.3, 0.72
"""The most that one pixel may differ, and the least correlation."""
_CORNER_SHARE = 1 - math.pi / 4
_MAX_RADIUS = 100


@dataclass(frozen=True, eq=False)
class Change:
    """One thing that differs, before things with one cause are put together."""

    kinds: tuple[str, ...]
    box: Box
    weight: float
    have: Colour
    want: Colour
    wanted: Element | None = None
    actual: Element | None = None
    shifts: Edges | None = None
    """How far each edge of `actual` has to go, beyond what rows above account for."""
    ratio: tuple[float, float] | None = None
    detail: str = ""

    @property
    def offset(self) -> tuple[float, float] | None:
        if not self.shifts:
            return None
        dx, dy = (round((self.shifts[i] + self.shifts[i + 2]) / 2, 1) + 0.0 for i in (0, 1))
        return dx, dy


def pair_up(
    wanted: list[Element], actual: list[Element], rows: Rows
) -> list[tuple[Element, Element]]:
    """The likeliest pairs first, so that each element has at most one twin."""
    options = [
        option
        for kinds in (("ground", "solid"), ("frame",), ("plot",), ("mark",))
        for option in _options(*([e for e in s if e.kind in kinds] for s in (wanted, actual)), rows)
    ]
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
        own = np.add(each.edges, _row_shifts(each, rows))
        near = slice(*np.searchsorted(edges[:, 1], [own[1] - _REACH, own[1] + _REACH]))
        sizes = edges[near, 2:] - edges[near, :2]
        growth = np.abs(np.log((sizes + 2) / np.add(each.size, 2))).sum(axis=1)
        # A bar that grew still has an edge where it was.
        moves = np.abs(edges[near] - own).reshape(-1, 2, 2).min(axis=1)
        costs = np.hypot(*moves.T) / (min(each.size) + 60)
        costs += growth * (4 if each.kind == "mark" else 0.4)
        costs += 0.3 * (np.abs(colours[near] - each.colour).max(axis=1) > SAME_INK)
        for index in np.argsort(costs)[:_CANDIDATES]:
            yield float(costs[index]), wanted[near.start + index], each


def _row_shifts(element: Element, rows: Rows) -> Edges:
    return 0, rows.shift(element.box[1]), 0, rows.shift(element.box[3] - 1)


def _could_be(wanted: Element, actual: Element, rows: Rows) -> bool:
    shared = overlap(rows.in_render(wanted.box), actual.box)
    ratios = [w / a for w, a in zip(wanted.size, actual.size, strict=True)]
    if "ground" in (wanted.kind, actual.kind):
        return shared > 0.5
    if actual.kind != "mark":
        alike = colour_gap(wanted.colour, actual.colour) <= _SAME_COLOUR
        kept = sum(abs(math.log(ratio)) < 0.3 for ratio in ratios)
        return shared > 0.35 or (alike and (kept == 2 or (shared > 0 and kept == 1)))
    if actual.is_sparse or ((max(actual.size) < _SMALLEST or min(actual.size) < 3) and not shared):
        return False
    if _size_gap(wanted, actual) <= 1 and wanted.is_aliased == actual.is_aliased:
        if _same_drawing(wanted.cover, actual.cover):
            return True
        if not actual.is_text or abs(wanted.mass / actual.mass - 1) < 0.15:
            return False
    if actual.is_text and wanted.is_text:
        # Bolder text is wider, but no taller.
        even = abs(ratios[0] - ratios[1]) < 0.1 + 2 / actual.size[1]
    else:
        compact = all(each.mass > 0.3 * each.cover.size for each in (wanted, actual))
        even = shared > 0 and compact and abs(ratios[0] - ratios[1]) < 0.04 + 2 / min(actual.size)
        even |= shared > 0.5 and wanted.is_aliased != actual.is_aliased
    return even and 0.5 < ratios[0] < 2 and _correlation(wanted, actual) > _SCALED_DRAWING


def _size_gap(one: Element, other: Element) -> float:
    return max(abs(a - b) for a, b in zip(one.size, other.size, strict=True))


def _same_drawing(one: Array, other: Array) -> bool:
    """Whether they are alike in every part, wherever each lies within its pixels."""
    height, width = np.maximum(one.shape, other.shape) + 4
    centred = []
    for cover in (one, other):
        moments = cv2.moments(cover)
        x, y = (moments[m] / moments["m00"] for m in ("m10", "m01"))
        centred.append((cover, x, y))
    (_, x0, y0), (_, x1, y1) = centred
    nudge = np.clip([x0 - x1, y0 - y1], -1, 1)
    first, second = (
        cv2.GaussianBlur(cv2.warpAffine(cover, np.c_[np.eye(2), at], (width, height)), (5, 5), 1)
        for cover, at in ((one, np.array([2.0, 2])), (other, 2 + nudge))
    )
    return bool(cv2.absdiff(first, second).max() < _SAME_DRAWING * max(first.max(), second.max()))


def _correlation(one: Element, other: Element) -> float:
    width, height = one.size
    grid = max(4, round(min(48, 8 * width / height))), 8
    first, second = (
        cv2.GaussianBlur(cv2.resize(e.cover, grid, interpolation=cv2.INTER_AREA), (3, 1), 0).astype(float)
        for e in (one, other)
    )
    if one.is_text:  # All lines of text are alike from top to bottom.
        first, second = (each - each.mean(axis=1, keepdims=True) for each in (first, second))
    else:
        first, second = first - 100, second - 100
    return float((first * second).sum() / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-6))


def between(wanted: Element, actual: Element, rows: Rows, changed: Changed) -> Change:
    """The change has no `kinds` if there is nothing to say."""
    precise = changed.exact and (actual.kind != "mark" or wanted.is_aliased == actual.is_aliased)
    shifts = _shifts(wanted, actual, rows, (0.45 if actual.kind == "solid" else 0.9) if precise else 1.8)
    wide, tall = (round(w / a, 3) for w, a in zip(wanted.size, actual.size, strict=True))
    kinds, detail = _geometry(wanted, actual, shifts, precise)
    if detail == text.SIZE:
        tall = wide
    recoloured = "differs" not in kinds and _recoloured(wanted, actual, changed)
    if recoloured and kinds == ("reshaped",) and not detail:
        kinds, shifts = (), (0, 0, 0, 0)  # In its other colour it merges with a neighbour.
    measured = kinds[:1] not in (("reshaped",), ("differs",))
    return Change(
        kinds + ("recoloured",) * recoloured,
        actual.box,
        0,
        actual.colour,
        wanted.colour if recoloured else actual.colour,
        wanted,
        actual,
        shifts if measured else None,
        (wide, tall) if measured else None,
        detail,
    )


def _geometry(
    wanted: Element, actual: Element, shifts: Edges, precise: bool
) -> tuple[tuple[str, ...], str]:
    """The kinds of change in place, size and outline, and any detail."""
    growth = max(abs(shifts[i + 2] - shifts[i]) for i in (0, 1))
    least = 0.7 if actual.kind != "mark" else 2 if precise else 2 + 0.03 * max(actual.size)
    moved = ("moved",) * any(shifts[i] * shifts[i + 2] > 0 for i in (0, 1))
    resized = ("resized",) * (growth >= least)
    if actual.is_text and wanted.is_text and wanted.is_aliased == actual.is_aliased:
        setting, _ = text.setting([wanted], [actual])
        if setting in (text.BOLDER, text.LIGHTER) and not _same_drawing(wanted.cover, actual.cover):
            return ("differs",), setting
        if resized:
            return (moved + resized, setting) if setting == text.SIZE else (("differs",), setting)
    if precise and abs(wanted.stroke - actual.stroke) > 0.6:
        return ("reshaped",), f"line width about {actual.stroke:.0f} -> {wanted.stroke:.0f} px"
    if corners := _corners(wanted, actual):
        return (*resized, "reshaped"), corners
    if actual.kind == wanted.kind == "solid" and any(shifts) and not _resembles(wanted, actual):
        return ("reshaped",), ""
    return moved + resized, "the plot area" if actual.kind == "plot" else ""


def _shifts(wanted: Element, actual: Element, rows: Rows, least: float) -> Edges:
    if "ground" in (wanted.kind, actual.kind):
        return 0, 0, 0, 0
    shifts = np.subtract(wanted.edges, actual.edges)
    by_rows = np.array(_row_shifts(actual, rows))
    # It may be in a column that rows elsewhere do not push, or be rounded another way.
    down = [by_rows[[1, 3]], by_rows[[1, 1]], by_rows[[3, 3]]]
    pushed = by_rows.any() and min(np.abs(shifts[1::2] - d).max() for d in [*down, 0]) <= 1.2
    shifts -= by_rows
    shifts[1::2] *= not pushed
    shifts *= np.tile(np.abs(shifts).reshape(2, 2).max(axis=0) >= least, 2)
    left, top, right, bottom = (shifts * (np.abs(shifts) > 0.2)).tolist()
    return left, top, right, bottom


def _recoloured(wanted: Element, actual: Element, changed: Changed) -> bool:
    gap = colour_gap(wanted.colour, actual.colour)
    if actual.kind in ("ground", "solid", "plot"):
        return actual.kind != "plot" and gap > changed.floor
    if not changed.exact or (actual.kind == "mark" and wanted.is_aliased != actual.is_aliased):
        return gap > (3 if changed.lossy else 2) * SAME_INK
    if actual.kind == "frame":
        return gap > SAME_INK / 3 and abs(wanted.stroke - actual.stroke) < 0.5
    # Only where the very same pixels are covered is the strongest of them comparable.
    steady = wanted.cover.shape == actual.cover.shape and cv2.norm(wanted.cover, actual.cover, cv2.NORM_INF) < 20
    steady &= colour_gap(wanted.behind, actual.behind) <= changed.floor
    return gap > (2 * changed.floor if steady else SAME_INK if actual.is_text else 2 * SAME_INK)


def _resembles(one: Element, other: Element) -> bool:
    """Whether the silhouettes match, whatever their size."""
    first, second = (cv2.resize(e.cover, (12, 12), interpolation=cv2.INTER_AREA) for e in (one, other))
    return bool(cv2.absdiff(first, second).mean() < 255 * (0.04 + 0.6 / min(*one.size, *other.size)))


def _corners(wanted: Element, actual: Element) -> str:
    if actual.kind not in ("solid", "frame") or wanted.kind != actual.kind:
        return ""
    want, have = _radius(wanted), _radius(actual)
    if want is None or have is None or abs(want - have) < 1.5 + 0.1 * max(want, have):
        return ""
    if max(*wanted.size, *actual.size) < 20 or all(r > 0.42 * min(e.size) for r, e in ((want, wanted), (have, actual))):
        return ""  # Both are as round as can be.
    return f"corner radius about {have:.0f} -> {want:.0f} px"


def _radius(element: Element) -> float | None:
    """From the area that its corners lack, if it is a rounded rectangle."""
    side = min(min(size_of(element.box)) // 2, _MAX_RADIUS)
    if side < 4 or element.mass < 0.75 * element.cover.size:
        return None
    radii = []
    for x, y in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
        corner = element.cover[::y, ::x][:side, :side] / 255
        full = np.outer(corner[:, -1], corner[-1])  # The straight edges may be blended too.
        if min(corner[1, -1], corner[-1, 1]) < 0.5 or np.abs(corner - corner.T)[1:, 1:].sum() > side / 2:
            return None
        radii.append(math.sqrt(max(0, (full - corner).sum()) / _CORNER_SHARE))
    return sorted(radii)[2]
