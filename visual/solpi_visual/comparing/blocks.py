"""Describe what has no twin: it is missing or extra, text that is set another way, or differs."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from solpi_visual.comparing import text
from solpi_visual.comparing.colours import Colour, as_hex, colour_gap, typical_colour
from solpi_visual.comparing.elements import Element, clusters, unit_of
from solpi_visual.comparing.twins import SAME_INK, Change
from solpi_visual.imaging.arrays import Array, box_of, largest_channel, size_of_array, square, window
from solpi_visual.imaging.geometry import Box, area_of, padded, size_of, union

_NEAR, _FURTHEST = 5, 14
"""How far a piece reaches for its neighbours: by its height, within these limits."""
_FAINT, _MAX_STROKE_AREA = 6, 4_000_000
LINES = "lines or marks"

Piece = tuple[Box, Element | None, Element | None]
"""A box in the render, with the element of the reference or of the render that is there."""


def blocks(pieces: list[Piece], left: Array, reference: Array, render: Array) -> Iterator[Change]:
    """`left` has the changed pixels that no pair of twins accounts for."""
    unit = unit_of(render)
    bare = left.copy()
    for box, _, _ in pieces:
        bare[window(padded(box, 3, size_of_array(left)))] = 0
    contours, _ = cv2.findContours(cv2.dilate(bare, square(3)), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for around in (box_of(cv2.boundingRect(contour)) for contour in contours):
        pieces.append((box_of(cv2.boundingRect(bare[window(around)]), around), None, None))
    boxes = [box for box, _, _ in pieces]
    reaches = [(int(np.clip(0.7 * size_of(b)[1], _NEAR * unit, _FURTHEST * unit)),) * 2 for b in boxes]
    for members in clusters(boxes, reaches, size_of_array(left), step=4):
        yield _block([pieces[n] for n in members], left, reference, render)


def _block(pieces: list[Piece], left: Array, reference: Array, render: Array) -> Change:
    box = union(*(box for box, _, _ in pieces))
    wanted, actual = ([e for piece in pieces if (e := piece[side])] for side in (1, 2))
    bare = sum(area_of(box) for box, one, other in pieces if not (one or other))
    area = window(box)
    weight = float(cv2.norm(reference[area], render[area], cv2.NORM_L1, left[area])) / 3
    have, want = _commonest_change(left[area], reference[area], render[area])
    plain = Change(("differs",), box, weight, have, want)
    things = [each for each in wanted + actual if not each.is_sparse]
    if bare + sum(area_of(e.box) for e in wanted + actual if e.is_sparse) >= 0.3 * sum(area_of(e.box) for e in things):
        return _strokes(plain, left[area], reference[area], render[area])
    if wanted and actual:
        return _text(plain, wanted, actual) or _strokes(plain, left[area], reference[area], render[area])
    main = max(things, key=lambda each: each.mass)
    weight = max(weight, main.mass)
    if wanted:
        return Change(("missing",), box, weight, main.behind, main.colour, wanted=_whole(wanted))
    return Change(("extra",), box, weight, main.colour, main.behind, actual=_whole(actual))


def _strokes(plain: Change, left: Array, reference: Array, render: Array) -> Change:
    """If what changed is thin, as curves and grids are, its colours are those of the strokes."""
    if min(left.shape) < 3 or left.size > _MAX_STROKE_AREA:
        return plain
    thin = [largest_channel(cv2.absdiff(p, cv2.medianBlur(p, 7))) * left for p in (reference, render)]
    cores = [each > max(_FAINT, 0.6 * max(thin[0].max(), thin[1].max()) / 2) for each in thin]
    counts = [int(core.sum()) for core in cores]
    if sum(counts) <= 0.15 * cv2.countNonZero(left):
        return plain
    if min(counts) < 0.1 * max(counts):
        own = cores[counts[1] > counts[0]]
        have, want = _commonest_change(own.view(np.uint8), reference, render)
        if colour_gap(have, want) < _FAINT:
            return plain
        return replace(plain, kinds=("extra" if counts[1] > counts[0] else "missing",), have=have, want=want, detail=LINES)
    want, have = (
        typical_colour(p[each >= np.percentile(each[core], 70)])
        for p, each, core in zip((reference, render), thin, cores, strict=True)
    )
    if colour_gap(have, want) <= 2 * SAME_INK:
        return replace(plain, have=have, want=have, detail=f"{LINES} of {as_hex(have)} are drawn differently")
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
    change = replace(plain, have=other.colour, want=one.colour if recoloured else other.colour, wanted=one, actual=other, detail=setting)
    if setting == text.SIZE:
        return replace(change, kinds=("resized", *("recoloured",) * recoloured), ratio=(length, length))
    if abs(one.size[0] - other.size[0]) > _FURTHEST and setting in (text.WRAPPING, text.OTHER):
        return replace(change, detail=f"{setting}: {other.size[0]:.0f} -> {one.size[0]:.0f} px wide")
    return change
