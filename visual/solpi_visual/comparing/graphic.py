"""Compare two flat graphics, such as pages, charts or icons, element by element."""

from dataclasses import replace

import cv2
import numpy as np

from solpi_visual.comparing import causes, changed, elements, followers, plots, rows, twins
from solpi_visual.comparing.blocks import Piece, blocks
from solpi_visual.comparing.causes import Cause
from solpi_visual.comparing.colours import colour_gap
from solpi_visual.comparing.elements import Element
from solpi_visual.comparing.findings import Region
from solpi_visual.comparing.followers import Spread, Stretch
from solpi_visual.comparing.gaps import with_gaps
from solpi_visual.comparing.rows import Rows
from solpi_visual.comparing.twins import Change
from solpi_visual.imaging.arrays import Array, size_of_array, square, window
from solpi_visual.imaging.geometry import Box, area_of, contains, padded, size_of, spacing, union

_MAX_PARENTS = 40
_MIN_PIXELS, _SPECK = 4, 100


def matched_rows(reference: Array, render: Array) -> Rows:
    """A chart's rows are not matched, since its plot stretches where a page would flow."""
    if all(plots.fill(p, plots.areas(p, elements.unit_of(p))) for p in (reference, render)):
        return Rows.in_place(len(reference), len(render))
    return rows.match(reference, render)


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
        areas = [plots.areas(p, elements.unit_of(p)) if layout else [] for p in self._pictures]
        (wanted, wanted_rules), (actual, actual_rules) = (
            elements.find(picture, self._with_gap_rows(side), tolerance, areas[side] * all(areas))
            for side, picture in enumerate(self._pictures)
        )
        self._rules = wanted_rules, actual_rules
        pairs = twins.pair_up(wanted, actual, self._rows)
        changes = [twins.between(*pair, self._rows, self.changed) for pair in pairs]
        changes = [self._claim(change) for change in changes if self._shows(change)]
        self._changes = [change for change in changes if change.kinds]
        carried = self._carried(layout)
        spread = self._spreads(areas[1]) if layout else []
        paired = {element for pair in pairs for element in pair}
        rest = self._rest(*([e for e in side if e not in paired] for side in (wanted, actual)))
        found = causes.without_remains(causes.grouped(self._changes + rest))
        for cause in found:
            cause.followers = [each for change in cause.changes for each in carried.get(change, [])]
            plot = cause.lead.actual is not None and cause.lead.actual.kind == "plot"
            cause.secondary = layout and (plot or cause.lead.kinds == ("moved",))
        return spread + (causes.without_pushed(found) if layout else found)

    def _with_gap_rows(self, side: int) -> Array:
        mask = self._left[side].copy()
        for gap in self._rows.gaps:
            top, count = (gap.y, gap.surplus) if side else (gap.reference_y, -gap.surplus)
            mask[top : top + max(0, count)] = 1
        return mask

    def _shows(self, change: Change) -> bool:
        assert change.wanted and change.actual
        boxes = change.actual.box, self._rows.in_render(change.wanted.box)
        return any(self.changed.mask[window(padded(box, 1, self._size))].any() for box in boxes)

    def _claim(self, change: Change) -> Change:
        """Take the pixels that the change accounts for; give it their weight and its whole box."""
        wanted, actual = change.wanted, change.actual
        assert wanted and actual
        there = self._rows.in_render(wanted.box)
        box = union(actual.box, there)
        # A solid that has not changed accounts for nothing that happened on it.
        displaced = actual.kind != "ground" and (there != actual.box or wanted.size != actual.size)
        redrawn = actual.kind == "mark" and (not self.changed.exact or wanted.is_aliased != actual.is_aliased or wanted.behind != actual.behind)
        if not (change.kinds or displaced or redrawn):
            return change
        weight = 0.0
        for side, element in enumerate((wanted, actual)):
            around = padded(element.box, 3, size_of_array(self._left[side]))
            own, left = _pixels_of(element, around), self._left[side][window(around)]
            other = change.want if change.kinds == ("recoloured",) else element.behind
            weight += cv2.countNonZero(left & own) * max(8, colour_gap(actual.colour, other))
            left[own > 0] = 0
        return replace(change, box=box, weight=weight)

    def _drop(self, along: list[Change]) -> None:
        """Their places and sizes follow from something else, so only their colours are left."""
        gone = set(along)
        self._changes = [change for change in self._changes if change not in gone] + [
            replace(change, kinds=("recoloured",), shifts=None, ratio=None, detail="")
            for change in along
            if "recoloured" in change.kinds
        ]

    def _carried(self, layout: bool) -> dict[Change, list[Change]]:
        """For each solid, frame or plot that has to move or grow, what goes along with it."""
        parents = [c for c in self._changes if c.actual and c.actual.kind != "mark" and any(c.shifts or ())]
        carried: dict[Change, list[Change]] = {}
        for parent in sorted(parents, key=lambda change: -area_of(change.box))[:_MAX_PARENTS]:
            if parent not in self._changes:
                continue
            free = (c for c in self._changes if c not in carried and c is not parent)
            carried[parent] = [change for change in free if followers.carried_by(parent, change)]
            self._drop(carried[parent])
            if parent.actual and parent.actual.kind == "plot":
                self._forgive(Stretch.of(parent), padded(parent.box, followers.LABELS, self._size))
            elif parent.kinds == ("moved",):
                self._forgive(Stretch.of(parent), padded(parent.box, 8, self._size))
        return carried

    def _spreads(self, areas: list[Box]) -> list[Cause]:
        found, stretches = [], dict[Box, Stretch]()
        for change in self._changes:
            if change.actual and change.actual.kind == "plot" and change.shifts:
                stretches[change.actual.box] = Stretch.of(change)
        for spread in list(followers.spreads(self._changes)):
            lane = union(*(change.box for change in spread.lane))
            plot = min(areas, key=lambda area: max(spacing(area, lane)), default=None)
            home = plot if plot and max(spacing(plot, lane)) < followers.LABELS else lane
            stretch = stretches.get(home, Stretch()).along(spread.axis, spread.scale, spread.offset)
            stretches[home], around = stretch, padded(home, followers.LABELS, self._size)
            along = [c for c in self._changes if c in spread.lane or (c.actual and c.actual.kind != "plot" and contains(around, c.actual.box) and stretch.carries(c))]
            self._drop(along)
            self._forgive(stretch, around)
            found += [_spread_cause(spread, along, lane, home is plot)] if along else []
        return found

    def _forgive(self, stretch: Stretch, box: Box) -> None:
        """Take the changed pixels in `box` that the stretch accounts for."""
        reference = self.aligned if self._rows.shifts.any() else self._pictures[0]
        keep = np.ones(self._size[::-1], np.uint8)
        left = followers.unexplained(stretch, box, reference, self._pictures[1])
        # Curves and thin strokes never quite land on each other.
        keep[window(box)] = _without_specks(left, _SPECK * elements.unit_of(keep) ** 2)
        self._left[1][keep == 0] = 0
        # A piece of a curve, or one marker of many, may have been taken for another.
        marks = [c for c in self._changes if c.actual and c.actual.kind == "mark" and not c.actual.is_text]
        self._drop([c for c in marks if c.actual and not keep[window(c.actual.box)].any()])
        matrix = np.c_[np.diag(stretch.scale), stretch.offset]
        keep = cv2.warpAffine(keep, matrix, self._size, flags=cv2.INTER_NEAREST, borderValue=(1,))
        self._left[0][self._rows.moved_back(1 - keep, len(self._left[0])) > 0] = 0

    def _rest(self, wanted: list[Element], actual: list[Element]) -> list[Change]:
        pieces: list[Piece] = [(self._rows.in_render(e.box), e, None) for e in wanted if self._is_left(e, 0)]
        pieces += [(each.box, None, each) for each in actual if self._is_left(each, 1)]
        left = self._left[1] & self._rows.moved(self._left[0], self._left[1])
        found = blocks(pieces, left, self.aligned, self._pictures[1])
        return [c for c in found if c.actual or c.wanted or c.detail or cv2.countNonZero(left[window(c.box)]) >= _MIN_PIXELS]

    def _is_left(self, element: Element, side: int) -> bool:
        if element.kind in ("ground", "plot"):
            return False
        own = element.cover > 127
        if element.kind == "frame":
            own &= self._rules[side][window(element.box)] > 0
        left = np.count_nonzero(self._left[side][window(element.box)][own])
        return bool(left >= max(_MIN_PIXELS, (0.1 if element.kind == "mark" else 0.5) * own.sum()))


def _without_specks(mask: Array, least: int) -> Array:
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(mask, [c for c in contours if cv2.contourArea(c) < least], -1, 0, -1)


def _pixels_of(element: Element, around: Box) -> Array:
    own = np.zeros(size_of(around)[::-1], np.uint8)
    x, y = element.box[0] - around[0], element.box[1] - around[1]
    own[y:, x:][: element.cover.shape[0], : element.cover.shape[1]] = element.cover > 0
    if element.kind in ("frame", "plot"):
        own -= cv2.erode(own, square(2 * round(element.stroke) + 3), borderValue=(0,))
    return cv2.dilate(own, square(5))


def _spread_cause(spread: Spread, along: list[Change], box: Box, on_plot: bool) -> Cause:
    name, colour = "xy"[spread.axis], along[0].have
    fixed = f"about {name} = {spread.offset / (1 - spread.scale):.0f}"
    detail = f"the {name} axis has another range, {fixed}" if on_plot else f"the spacing of {len(along)} things, {fixed}"
    ratio = Stretch().along(spread.axis, round(spread.scale, 3), 0).scale
    weight = sum(change.weight for change in along)
    lead = Change(("resized",), box, weight, colour, colour, ratio=ratio, detail=detail)
    return Cause([lead], along if on_plot else [])
