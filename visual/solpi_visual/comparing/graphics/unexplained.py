"""Keep track of the changed pixels of two graphics that nothing accounts for yet."""

from dataclasses import replace

import cv2
import numpy as np

from solpi_visual.comparing.colours import colour_gap
from solpi_visual.comparing.graphics.change import Change
from solpi_visual.comparing.graphics.changed_pixels import Changed
from solpi_visual.comparing.graphics.elements import Element
from solpi_visual.comparing.graphics.rows import Rows
from solpi_visual.comparing.graphics.stretch import Stretch
from solpi_visual.imaging.arrays import Array, size_of_array, square, window
from solpi_visual.imaging.geometry import Box, padded, size_of, union, within

REFERENCE, RENDER = 0, 1
MIN_PIXELS = 4
_FAINTEST = 8
_OF_A_MARK, _OF_A_SHAPE = 0.1, 0.5
"""An element without a twin counts if this share of it has changed."""


class Unexplained:
    def __init__(self, changed: Changed, rows: Rows, reference_height: int) -> None:
        self._changed, self._rows = changed, rows
        self._left = rows.moved_back(changed.mask, reference_height), changed.mask.copy()

    def with_gap_rows(self, side: int) -> Array:
        mask = self._left[side].copy()
        for gap in self._rows.gaps:
            top, count = (gap.y, gap.surplus) if side == RENDER else (gap.reference_y, -gap.surplus)
            mask[top : top + max(0, count)] = 1
        return mask

    def left(self) -> Array:
        """In the render, the pixels that are accounted for in neither picture."""
        own = self._left[RENDER]
        return cv2.min(own, self._rows.moved(self._left[REFERENCE], own))

    def is_left(self, element: Element, side: int) -> bool:
        if element.kind in ("ground", "plot"):
            return False
        own = _pixels_of(element, element.box, least=127)
        count = cv2.countNonZero(cv2.min(self._left[side][window(element.box)], own))
        share = _OF_A_MARK if element.kind == "mark" else _OF_A_SHAPE
        return count >= max(MIN_PIXELS, share * cv2.countNonZero(own))

    def claim(self, changes: list[Change], spared: list[list[Element]]) -> list[Change]:
        """Take the pixels that the changes account for, but not those of each side's `spared`.

        Returns the changes that there is something to say of, with their weight and whole box.
        """
        kept = [
            (self._left[side][window(each.box)], self._left[side][window(each.box)].copy())
            for side in (REFERENCE, RENDER)
            for each in spared[side]
        ]
        claimed = [self._claim(change) for change in changes if self._accounts(change)]
        for view, before in kept:
            view[:] = before
        return [change for change in claimed if change.kinds]

    def _accounts(self, change: Change) -> bool:
        wanted, actual = change.wanted, change.actual
        assert wanted and actual
        there, mask = self._rows.in_render(wanted.box), self._changed.mask
        count = cv2.countNonZero(
            mask[window(padded(union(actual.box, there), 1, size_of_array(mask)))]
        )
        # Unless they were drawn alike, outlines are unsure, and the pixels must bear them out.
        unsure = not self._changed.exact and actual.kind != "mark"
        if count <= unsure * 0.3 * max(min(actual.size), abs(wanted.mass - actual.mass)):
            return False
        # What has not changed at all accounts for nothing that happened on it.
        displaced = actual.kind != "ground" and (there != actual.box or wanted.size != actual.size)
        redrawn = wanted.is_aliased != actual.is_aliased or wanted.behind != actual.behind
        redrawn |= not self._changed.exact
        return bool(change.kinds) or displaced or (actual.kind == "mark" and redrawn)

    def _claim(self, change: Change) -> Change:
        assert change.wanted and change.actual
        weight = 0
        for left, element in zip(self._left, (change.wanted, change.actual), strict=True):
            around = padded(element.box, 3, size_of_array(left))
            own = cv2.dilate(_pixels_of(element, around), square(5))
            other = change.want if change.kinds == ("recoloured",) else element.behind
            count = cv2.countNonZero(cv2.min(left[window(around)], own))
            weight += count * max(_FAINTEST, colour_gap(change.have, other))
            left[window(around)][own > 0] = 0
        box = union(change.actual.box, self._rows.in_render(change.wanted.box))
        return replace(change, box=box, weight=weight)

    def keep_only(self, kept: Array, box: Box, stretch: Stretch) -> None:
        """Within `box` of the render, and wherever the stretch takes it in the reference."""
        self._left[RENDER][window(box)] &= kept
        (width, height), theirs = size_of_array(self._left[RENDER]), self._left[REFERENCE]
        (x, y), end = stretch.of_point(*box[:2]), stretch.of_point(*box[2:])[1]
        rows = np.arange(max(0, int(y)), min(int(end) + 1, max(height, len(theirs))))
        if len(rows):
            matrix = np.c_[np.diag(stretch.scale), [x, y - rows[0]]]
            gone = cv2.warpAffine(1 - kept, matrix, (width, len(rows)), flags=cv2.INTER_NEAREST)
            rows += self._rows.shifts.take(rows, mode="clip")
            theirs[rows.clip(0, len(theirs) - 1)] &= 1 - gone


def _pixels_of(element: Element, around: Box, least: int = 0) -> Array:
    own = np.zeros(size_of(around)[::-1], np.uint8)
    own[window(within(element.box, around))] = element.cover > least
    if element.kind in ("frame", "plot"):
        inner = cv2.erode(own, square(2 * max(1, round(element.stroke)) + 1), borderValue=(0,))
        return cv2.subtract(own, inner)
    return own
