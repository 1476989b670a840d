"""Describe what has no twin: it is missing or extra, text that is set another way, or differs."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from solpi_visual.comparing.colours import SAME_INK, Colour, colour_gap, typical_colour
from solpi_visual.comparing.graphics import text
from solpi_visual.comparing.graphics.change import Change
from solpi_visual.comparing.graphics.elements import Element, unit_of
from solpi_visual.comparing.graphics.rows import Rows
from solpi_visual.comparing.graphics.unexplained import MIN_PIXELS
from solpi_visual.imaging.arrays import (
    Array,
    blobs,
    box_of,
    clusters,
    largest_channel,
    size_of_array,
    square,
    window,
)
from solpi_visual.imaging.geometry import Box, area_of, padded, size_of, union

_NEAR, _FURTHEST = 5, 14
"""How far a piece reaches for its neighbours: by its height, within these limits."""
_FAINT, _MAX_STROKE_AREA = 6, 4_000_000
_REDRAWN = "lines or marks of #{:02x}{:02x}{:02x} are drawn differently"
_SHAPELESS = 0.3
"""A block is more than its elements if what else changed in it has this share of their area."""


@dataclass(frozen=True)
class _Piece:
    box: Box
    """In the render."""
    wanted: Element | None = None
    actual: Element | None = None

    @property
    def is_shapeless(self) -> bool:
        element = self.wanted or self.actual
        return element is None or element.is_sparse


def changes(
    wanted: list[Element],
    actual: list[Element],
    rows: Rows,
    left: Array,
    reference: Array,
    render: Array,
) -> list[Change]:
    """`left` has the changed pixels that no twins account for. Both pictures have `rows` undone."""
    pieces = [_Piece(rows.in_render(each.box), wanted=each) for each in wanted]
    pieces += [_Piece(each.box, actual=each) for each in actual]
    pieces += _bare(left, pieces)
    boxes, unit = [piece.box for piece in pieces], unit_of(render)
    reaches = [min(max(size_of(box)[1] * 7 // 10, _NEAR * unit), _FURTHEST * unit) for box in boxes]
    groups = clusters(boxes, [(reach, reach) for reach in reaches], size_of_array(left), step=4)
    found = (_block([pieces[n] for n in group], left, reference, render) for group in groups)
    return [change for change in found if change]


def _bare(left: Array, pieces: list[_Piece]) -> list[_Piece]:
    """What changed outside all elements."""
    bare = left.copy()
    for piece in pieces:
        bare[window(padded(piece.box, 3, size_of_array(left)))] = 0
    arounds = (box_of(cv2.boundingRect(blob)) for blob in blobs(cv2.dilate(bare, square(3))))
    return [_Piece(box_of(cv2.boundingRect(bare[window(box)]), box)) for box in arounds]


def _block(pieces: list[_Piece], left: Array, reference: Array, render: Array) -> Change | None:
    box = union(*(piece.box for piece in pieces))
    left, reference, render = (each[window(box)] for each in (left, reference, render))
    wanted, actual = [p.wanted for p in pieces if p.wanted], [p.actual for p in pieces if p.actual]
    if not (wanted or actual) and cv2.countNonZero(left) < MIN_PIXELS:
        return None
    weight = cv2.norm(reference, render, cv2.NORM_L1, left) / 3
    plain = Change(("differs",), box, weight, *_commonest_change(left, reference, render))
    shapeless = sum(area_of(piece.box) for piece in pieces if piece.is_shapeless)
    if shapeless >= _SHAPELESS * sum(area_of(p.box) for p in pieces if not p.is_shapeless):
        return _strokes(plain, left, reference, render)
    if wanted and actual:
        return _text(plain, wanted, actual) or _strokes(plain, left, reference, render)
    whole = _whole(wanted + actual)
    weight = max(weight, whole.mass)
    if wanted:
        return Change(("missing",), box, weight, whole.behind, whole.colour, wanted=whole)
    return Change(("extra",), box, weight, whole.colour, whole.behind, actual=whole)


def _strokes(plain: Change, left: Array, reference: Array, render: Array) -> Change:
    """If what changed is thin, as curves and grids are, its colours are those of the strokes."""
    if min(left.shape) < 3 or left.size > _MAX_STROKE_AREA:
        return plain
    pictures = reference, render
    thin = [largest_channel(cv2.absdiff(p, cv2.medianBlur(p, 7))) * left for p in pictures]
    cores = [each > max(_FAINT, 0.3 * thin[0].max(), 0.3 * thin[1].max()) for each in thin]
    counts = [int(core.sum()) for core in cores]
    if sum(counts) <= 0.15 * cv2.countNonZero(left):
        return plain
    if min(counts) < 0.1 * max(counts):
        side = int(counts[1] > counts[0])
        have, want = _commonest_change(cores[side].view(np.uint8), reference, render)
        kinds = ("extra" if side else "missing",)
        lines = replace(plain, kinds=kinds, have=have, want=want, detail="lines or marks")
        return lines if colour_gap(have, want) >= _FAINT else plain
    want, have = (
        typical_colour(picture[each >= np.percentile(each[core], 70)])
        for picture, each, core in zip(pictures, thin, cores, strict=True)
    )
    if colour_gap(have, want) <= 2 * SAME_INK:
        return replace(plain, have=have, want=have, detail=_REDRAWN, figures=have)
    in_place = (cores[0] & cores[1]).sum() > 0.5 * min(counts)
    return replace(plain, kinds=("recoloured" if in_place else "differs",), have=have, want=want)


def _whole(elements: list[Element]) -> Element:
    box = union(*(each.box for each in elements))
    return replace(max(elements, key=lambda each: each.mass), box=box, edges=box)


def _commonest_change(mask: Array, reference: Array, render: Array) -> tuple[Colour, Colour]:
    step = 1 + int(mask.size**0.5) // 400 if cv2.countNonZero(mask) > 10**5 else 1
    chosen = mask[::step, ::step] > 0 if mask[::step, ::step].any() else slice(None)
    both = np.hstack([p[::step, ::step][chosen].reshape(-1, 3) for p in (render, reference)])
    keys = (both // 16) @ 16 ** np.arange(6)
    values, counts = np.unique(keys, return_counts=True)
    commonest = typical_colour(both[keys == values[counts.argmax()]])
    return commonest[:3], commonest[3:]


def _text(plain: Change, wanted: list[Element], actual: list[Element]) -> Change | None:
    lines = [[each for each in side if each.is_text] for side in (wanted, actual)]
    for own, side in zip(lines, (wanted, actual), strict=True):
        if sum(each.mass for each in own) < 0.7 * sum(each.mass for each in side):
            return None
    one, other = _whole(wanted), _whole(actual)
    setting, length = text.setting(*lines)
    recoloured = colour_gap(one.colour, other.colour) > 2 * SAME_INK
    want = one.colour if recoloured else other.colour
    change = replace(plain, have=other.colour, want=want, wanted=one, actual=other, detail=setting)
    if setting != text.SIZE:
        return change
    kinds = ("resized", "recoloured") if recoloured else ("resized",)
    return replace(change, kinds=kinds, ratio=(length, length))
