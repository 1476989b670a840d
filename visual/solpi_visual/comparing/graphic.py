"""Compare two flat graphics, such as pages, charts or icons, element by element."""

from dataclasses import replace

import cv2
import numpy as np

from solpi_visual.comparing import causes, changed, elements, followers, twins
from solpi_visual.comparing.blocks import Piece, blocks
from solpi_visual.comparing.causes import Cause
from solpi_visual.comparing.elements import Element
from solpi_visual.comparing.findings import Region
from solpi_visual.comparing.followers import Stretch
from solpi_visual.comparing.gaps import with_gaps
from solpi_visual.comparing.rows import Rows
from solpi_visual.comparing.twins import Change
from solpi_visual.imaging.arrays import Array, size_of_array, square, window
from solpi_visual.imaging.geometry import Box, area_of, contains, padded, size_of, spacing, union

_MAX_PARENTS = 40
_MIN_PIXELS = 4
_LABELS = 70


class Graphics:
    """Accounts for the changed pixels of two graphics, one kind of cause after another."""

    def __init__(
        self,
        reference: Array,
        render: Array,
        rows: Rows,
        sensitivity: float,
        ignore: list[Box],
        resampled: bool,
    ) -> None:
        self._pictures, self._rows, self._size = (reference, render), rows, size_of_array(render)
        self._ignore = ignore
        self.aligned = rows.moved(reference, render)
        self.changed = changed.find(self.aligned, render, sensitivity, resampled)
        for box in ignore:
            self.changed.mask[window(box)] = 0
        # In each picture's own rows, the changed pixels that nothing accounts for yet.
        self._left = rows.moved_back(self.changed.mask, len(reference)), self.changed.mask.copy()

    def regions(self, layout: bool) -> tuple[Region, ...]:
        """In a `layout`, as pages and charts have, things push and carry each other."""
        found = self._causes(layout) if self.changed.mask.any() else []
        found = with_gaps(found, self._rows, *self._pictures, self._ignore)
        return tuple(cause.region() for cause in causes.ranked(found))

    def _causes(self, layout: bool) -> list[Cause]:
        tolerance = 6 if self.changed.lossy else 2
        (wanted, wanted_rules), (actual, actual_rules) = (
            elements.find(picture, self._with_gap_rows(side), tolerance)
            for side, picture in enumerate(self._pictures)
        )
        self._rules = wanted_rules, actual_rules
        pairs = twins.pair_up(wanted, actual, self._rows)
        changes = [twins.between(*pair, self._rows, self.changed) for pair in pairs]
        changes = [self._claim(change) for change in changes if self._shows(change)]
        changes = [change for change in changes if change.kinds]
        spread, changes = self._spreads(changes) if layout else ([], changes)
        carried, changes = self._carried(changes, layout)
        paired = {element for pair in pairs for element in pair}
        changes += self._rest([e for e in wanted if e not in paired], [e for e in actual if e not in paired])
        found = causes.grouped(changes)
        for cause in found:
            cause.followers = [each for change in cause.changes for each in carried.get(change, [])]
            cause.secondary = layout and (cause.lead.kinds == ("moved",) or bool(cause.followers and followers.is_area(cause.lead)))
        return spread + (causes.without_pushed(found) if layout else found)

    def _with_gap_rows(self, side: int) -> Array:
        mask = self._left[side].copy()
        for gap in self._rows.gaps:
            top, count = (gap.y, gap.surplus) if side else (gap.reference_y, -gap.surplus)
            mask[top : top + max(0, count)] = 1
        return mask

    def _in_render(self, element: Element) -> Box:
        return twins.in_render(element.box, self._rows, self._size)

    def _shows(self, change: Change) -> bool:
        assert change.wanted and change.actual
        boxes = change.actual.box, self._in_render(change.wanted)
        return any(self.changed.mask[window(padded(box, 1, self._size))].any() for box in boxes)

    def _claim(self, change: Change) -> Change:
        """Take the pixels that the change accounts for; give it their weight and its whole box."""
        wanted, actual = change.wanted, change.actual
        assert wanted and actual
        there = self._in_render(wanted)
        box = union(actual.box, there)
        # A solid that has not changed accounts for nothing that happened on it.
        displaced = actual.kind != "ground" and (there != actual.box or wanted.size != actual.size)
        redrawn = actual.kind == "mark" and (not self.changed.exact or wanted.is_aliased != actual.is_aliased or wanted.behind != actual.behind)
        if not (change.kinds or displaced or redrawn):
            return change
        weight = 0.0
        for side, element in enumerate((wanted, actual)):
            around = padded(element.box, 3, size_of_array(self._left[side]))
            own = self._pixels_of(element, side, around, whole="reshaped" in change.kinds)
            weight += cv2.countNonZero(self._left[side][window(around)] & own) * max(8, change_contrast(change, element))
            self._left[side][window(around)][own > 0] = 0
        return replace(change, box=box, weight=weight)

    def _pixels_of(self, element: Element, side: int, around: Box, whole: bool) -> Array:
        own = np.zeros(size_of(around)[::-1], np.uint8)
        x, y = element.box[0] - around[0], element.box[1] - around[1]
        own[y:, x:][: element.cover.shape[0], : element.cover.shape[1]] = element.cover > 0
        if element.kind == "frame":
            inner = cv2.erode(own, square(11), borderValue=(0,))
            own &= (1 - inner) | self._rules[side][window(around)] * 0
        return cv2.dilate(own, square(5))

    def _spreads(self, changes: list[Change]) -> tuple[list[Cause], list[Change]]:
        found = []
        for stretch, lane in list(followers.spreads(changes)):
            if not set(lane) <= set(changes):
                continue
            along = {c for c in changes if stretch.carries(c)} | set(lane)
            changes = [change for change in changes if change not in along]
            axis = int(stretch.scale[1] != 1)
            box = union(*(change.box for change in along))
            self._forgive(stretch, (0, 0, *self._size))
            fixed = stretch.offset[axis] / (1 - stretch.scale[axis])
            detail = f"{len(along)} things are spaced differently about {'xy'[axis]} = {fixed:.0f}, as by an axis range or a gap"
            ratio = round(stretch.scale[0], 3), round(stretch.scale[1], 3)
            lead = Change(("resized",), box, sum(c.weight for c in along), lane[0].have, lane[0].have, ratio=ratio, detail=detail)
            found.append(Cause([lead]))
        return found, changes

    def _carried(
        self, changes: list[Change], layout: bool
    ) -> tuple[dict[Change, list[Change]], list[Change]]:
        """For each solid or frame that has to move or grow, what goes along with it."""
        parents = [c for c in changes if c.actual and c.actual.kind != "mark" and c.shifts and any(c.shifts)]
        carried: dict[Change, list[Change]] = {}
        for parent in sorted(parents, key=lambda change: -area_of(change.box))[:_MAX_PARENTS]:
            if parent not in changes:
                continue
            carried[parent] = [c for c in changes if c not in carried and c is not parent and followers.carried_by(parent, c)]
            changes = [change for change in changes if change not in set(carried[parent])]
            if layout and followers.is_area(parent):
                self._forgive(Stretch.of(parent), padded(parent.box, 8, self._size))
        return carried, changes

    def _forgive(self, stretch: Stretch, box: Box) -> None:
        """Take the changed pixels in `box` that the stretch accounts for."""
        keep = np.ones(self._size[::-1], np.uint8)
        keep[window(box)] = followers.unexplained(stretch, box, self.aligned, self._pictures[1])
        self._left[1][keep == 0] = 0
        matrix = np.c_[np.diag(stretch.scale), stretch.offset]
        keep = cv2.warpAffine(keep, matrix, self._size, flags=cv2.INTER_NEAREST, borderValue=(1,))
        self._left[0][self._rows.moved_back(1 - keep, len(self._left[0])) > 0] = 0

    def _rest(self, wanted: list[Element], actual: list[Element]) -> list[Change]:
        pieces: list[Piece] = [(self._in_render(e), e, None) for e in wanted if self._is_left(e, 0)]
        pieces += [(each.box, None, each) for each in actual if self._is_left(each, 1)]
        left = self._left[1] & self._rows.moved(self._left[0], self._left[1])
        found = blocks(pieces, left, self.aligned, self._pictures[1])
        return [c for c in found if c.actual or c.wanted or c.detail or cv2.countNonZero(left[window(c.box)]) >= _MIN_PIXELS]

    def _is_left(self, element: Element, side: int) -> bool:
        if element.kind == "ground":
            return False
        own = element.cover > 127
        if element.kind == "frame":
            own &= self._rules[side][window(element.box)] > 0
        left = np.count_nonzero(self._left[side][window(element.box)][own])
        return bool(left >= max(_MIN_PIXELS, (0.1 if element.kind == "mark" else 0.5) * own.sum()))


def change_contrast(change: Change, element: Element) -> int:
    from solpi_visual.comparing.colours import colour_gap

    return colour_gap(change.have, change.want) if change.kinds == ("recoloured",) else colour_gap(element.colour, element.behind)
