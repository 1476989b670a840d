"""Say how an element of a graphic differs from its twin."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from solpi_visual.comparing.colours import SAME_INK, Colour, colour_gap
from solpi_visual.comparing.graphics import text
from solpi_visual.comparing.graphics.changed_pixels import Changed
from solpi_visual.comparing.graphics.elements import Edges, Element
from solpi_visual.comparing.graphics.rows import Rows
from solpi_visual.comparing.graphics.twins import same_drawing
from solpi_visual.imaging.geometry import Box, size_of

_CORNER_SHARE = 1 - math.pi / 4
_MAX_RADIUS = 100
_SMALLEST_BOX = 20
_ROUNDING = 1.2
"""Rows of a page are pushed by a fraction of a pixel, which each element rounds its own way."""


@dataclass(frozen=True)
class _Least:
    """The least changes that can be measured, in pixels."""

    move: float
    radius: float = 1.5
    stroke: float = 0.6
    outline: float = 0.04
    """As a share of the area."""


_SOLID, _EXACT = _Least(0.45), _Least(0.9)
_REDRAWN, _LOSSY = _Least(1.8, 6, math.inf, 0.1), _Least(3.2, 6, math.inf, 0.1)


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
    figures: tuple[float, ...] = ()
    """What goes in the braces of `detail`."""

    @property
    def offset(self) -> tuple[float, float] | None:
        if not self.shifts:
            return None
        dx, dy = (round((self.shifts[i] + self.shifts[i + 2]) / 2, 1) + 0.0 for i in (0, 1))
        return dx, dy

    @property
    def words(self) -> str:
        return self.detail.format(*self.figures)

    def is_of(self, *kinds: str) -> bool:
        """Whether the render has it as an element of one of these kinds."""
        return self.actual is not None and self.actual.kind in kinds


def between(wanted: Element, actual: Element, rows: Rows, changed: Changed) -> Change:
    """The change has no `kinds` if there is nothing to say."""
    least = _least(wanted, actual, changed)
    shifts = _shifts(wanted, actual, rows, least.move)
    wide, tall = (round(ratio, 3) for ratio in actual.ratio_to(wanted))
    kinds, colour = _motions(wanted, actual, shifts, least), actual.colour
    change = Change(kinds, actual.box, 0, colour, colour, wanted, actual, shifts, (wide, tall))
    if actual.is_text and wanted.is_text and wanted.is_aliased == actual.is_aliased:
        change = _as_text(change, wanted, actual)
    elif actual.kind == "plot":
        return replace(change, detail="the plot area")
    elif actual.kind == wanted.kind != "mark":
        change = _as_shape(change, wanted, actual, least)
    if "differs" in change.kinds or not _is_recoloured(wanted, actual, changed, least):
        return change
    # In its other colour it may merge with a neighbour, which changes its outline.
    kinds = change.kinds if change.shifts or change.detail else ()
    return replace(change, kinds=(*kinds, "recoloured"), want=wanted.colour)


def _least(wanted: Element, actual: Element, changed: Changed) -> _Least:
    if changed.lossy and actual.kind != "mark":
        return _LOSSY
    if not changed.exact or (actual.kind == "mark" and wanted.is_aliased != actual.is_aliased):
        return _REDRAWN
    return _SOLID if actual.kind == "solid" else _EXACT


def _shifts(wanted: Element, actual: Element, rows: Rows, least: float) -> Edges:
    if "ground" in (wanted.kind, actual.kind):
        return 0, 0, 0, 0
    whole, by_rows = np.subtract(wanted.edges, actual.edges), np.array(rows.shifts_of(actual.box))
    shifts = whole - by_rows
    # It may be beside rows that were added, or in a column that they do not push.
    pushes = np.array([by_rows[[1, 3]], by_rows[[1, 1]], by_rows[[3, 3]], [0, 0]])
    if by_rows.any() and np.abs(pushes - whole[1::2]).max(axis=1).min() <= _ROUNDING:
        shifts[1::2] = 0
    shifts *= np.tile(np.abs(shifts).reshape(2, 2).max(axis=0) >= least, 2)
    left, top, right, bottom = (shifts * (np.abs(shifts) > least / 2)).tolist()
    return left, top, right, bottom


def _motions(wanted: Element, actual: Element, shifts: Edges, least: _Least) -> tuple[str, ...]:
    growth = max(abs(shifts[i + 2] - shifts[i]) for i in (0, 1))
    enough = max(0.7, least.move)
    if actual.kind == "mark":  # Its edges are whole pixels.
        enough = 2 if least is _EXACT else 2 + 0.03 * max(actual.size)
    signs = {
        "moved": any(shifts[i] * shifts[i + 2] > 0 for i in (0, 1)),
        "resized": growth >= enough and math.dist(wanted.size, actual.size) > least.move / 2,
    }
    return tuple(kind for kind, holds in signs.items() if holds)


def _as_text(change: Change, wanted: Element, actual: Element) -> Change:
    setting, length = text.setting([wanted], [actual])
    resized = "resized" in change.kinds
    if resized and setting == text.SIZE:
        return replace(change, ratio=(length, length), detail=setting)
    if resized or (setting in text.WEIGHTS and not same_drawing(wanted, actual)):
        return replace(change, kinds=("differs",), shifts=None, ratio=None, detail=setting)
    return change


def _as_shape(change: Change, wanted: Element, actual: Element, least: _Least) -> Change:
    reshaped = replace(change, kinds=("reshaped",), shifts=None, ratio=None)
    if abs(wanted.stroke - actual.stroke) > least.stroke:
        widths = actual.stroke, wanted.stroke
        return replace(reshaped, detail="line width about {:.0f} -> {:.0f} px", figures=widths)
    if radii := _radii(wanted, actual, least.radius):
        if change.kinds:
            reshaped = replace(change, kinds=(*change.kinds, "reshaped"))
        return replace(reshaped, detail="corner radius about {:.0f} -> {:.0f} px", figures=radii)
    # With its edges in place, it may only have been covered by something else.
    if actual.kind == "solid" and change.kinds and not _resembles(wanted, actual, least.outline):
        return reshaped
    return change


def _is_recoloured(wanted: Element, actual: Element, changed: Changed, least: _Least) -> bool:
    gap = colour_gap(wanted.colour, actual.colour)
    if actual.kind in ("ground", "solid"):
        return gap > changed.floor
    if least is not _EXACT:
        return gap > (3 if changed.lossy else 2) * SAME_INK
    if actual.kind == "frame":
        return gap > 3 * changed.floor and abs(wanted.stroke - actual.stroke) < least.stroke
    # Only where the very same pixels are covered is the strongest of them comparable.
    if _same_pixels(wanted, actual) and colour_gap(wanted.behind, actual.behind) <= changed.floor:
        return gap > 2 * changed.floor
    return gap > (SAME_INK if actual.is_text else 2 * SAME_INK)


def _same_pixels(one: Element, other: Element) -> bool:
    first, second = one.cover, other.cover
    return first.shape == second.shape and cv2.norm(first, second, cv2.NORM_INF) < 20


def _resembles(one: Element, other: Element, slack: float) -> bool:
    """Whether the silhouettes match, whatever their size."""
    first, second = (
        cv2.resize(e.cover, (12, 12), interpolation=cv2.INTER_AREA) for e in (one, other)
    )
    return bool(cv2.absdiff(first, second).mean() / 255 < slack + 0.6 / min(*one.size, *other.size))


def _radii(wanted: Element, actual: Element, least: float) -> tuple[float, float] | None:
    """The corner radius in the render and in the reference, if they differ."""
    if actual.kind == "ground" or max(*wanted.size, *actual.size) < _SMALLEST_BOX:
        return None
    have, want = _radius(actual), _radius(wanted)
    if want is None or have is None or abs(want - have) < least + 0.1 * max(want, have):
        return None
    both_round = have > 0.42 * min(actual.size) and want > 0.42 * min(wanted.size)
    return None if both_round else (have, want)


def _radius(element: Element) -> float | None:
    """From the area that its corners lack, if it is a rounded rectangle."""
    side = min(min(size_of(element.box)) // 2, _MAX_RADIUS)
    if side < 4 or element.mass < 0.75 * element.cover.size:
        return None
    radii = []
    for x, y in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
        corner = element.cover[::y, ::x][:side, :side] / 255
        lopsided = np.abs(corner - corner.T)[1:, 1:].sum() > side / 2
        if lopsided or min(corner[1, -1], corner[-1, 1]) < 0.5:
            return None
        full = np.outer(corner[:, -1], corner[-1])  # The straight edges may be blended too.
        radii.append(math.sqrt(max(0, (full - corner).sum()) / _CORNER_SHARE))
    return sorted(radii)[2]
