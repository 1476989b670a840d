"""Describe what has no twin: it is missing or extra, text that is set another way, or differs."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from solpi_visual.comparing.colours import Colour, colour_gap, typical_colour
from solpi_visual.comparing.elements import Element, clusters, unit_of
from solpi_visual.comparing.twins import SAME_INK, Change
from solpi_visual.imaging.arrays import Array, box_of, size_of_array, square, window
from solpi_visual.imaging.geometry import Box, area_of, padded, size_of, union

_NEAR, _FURTHEST = 5, 14
"""How far a piece reaches for its neighbours: by its height, within these limits."""
_SIZE_CHANGE, _WEIGHT_CHANGE = 0.035, 0.15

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
    if bare > 0.3 * sum(area_of(e.box) for e in wanted + actual):
        return plain
    if wanted and actual:
        return _text(plain, wanted, actual)
    main = max(wanted + actual, key=lambda each: each.mass)
    weight = max(weight, main.mass)
    if wanted:
        return Change(("missing",), box, weight, main.behind, main.colour, wanted=_whole(wanted))
    return Change(("extra",), box, weight, main.colour, main.behind, actual=_whole(actual))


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


def _text(plain: Change, wanted: list[Element], actual: list[Element]) -> Change:
    """The length and the ink of all its lines tell a text's size and weight, however it wraps."""
    sides = [[each for each in side if each.is_text] for side in (wanted, actual)]
    one, other = _whole(wanted), _whole(actual)
    want = one.colour if colour_gap(one.colour, other.colour) > SAME_INK else other.colour
    if any(sum(e.mass for e in text) < 0.7 * sum(e.mass for e in side) for text, side in zip(sides, (wanted, actual), strict=True)):
        return replace(plain, have=other.colour, want=want, detail="drawn differently")
    length, height, ink = np.divide(*map(_measures, sides)).tolist()
    text = replace(plain, have=other.colour, want=want, wanted=one, actual=other)
    recoloured = ("recoloured",) if want != other.colour else ()
    if abs(length - 1) > _SIZE_CHANGE and abs(height / length - 1) < 0.1 and abs(ink / length**2 - 1) < _WEIGHT_CHANGE and (height - 1) / (length - 1) > 0.4:
        ratio = (round(length, 3),) * 2
        return replace(text, kinds=("resized", *recoloured), ratio=ratio, detail="text size")
    if abs(height - 1) < 0.1 and abs(length - 1) < 0.2 and abs(ink / length - 1) > _WEIGHT_CHANGE:
        return replace(text, detail=f"text should be {'bolder' if ink > length else 'lighter'}")
    if max(abs(length - 1), abs(ink - 1)) < _SIZE_CHANGE and len(sides[0]) > 1 and abs(one.size[0] - other.size[0]) > height * 8:
        return replace(text, detail=f"text wraps differently: {other.size[0]:.0f} -> {one.size[0]:.0f} px wide")
    return replace(text, detail="the text, or how it is set")


def _measures(lines: list[Element]) -> tuple[float, float, float]:
    lengths, heights = zip(*(line.size for line in lines), strict=True)
    return sum(lengths), float(np.average(heights, weights=lengths)), sum(e.mass for e in lines)
