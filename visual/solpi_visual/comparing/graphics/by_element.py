"""Compare two flat graphics, such as pages, charts or icons, element by element."""

from dataclasses import replace

from solpi_visual.comparing.findings import Region
from solpi_visual.comparing.graphics import (
    causes,
    elements,
    followers,
    plots,
    ranking,
    segments,
    twins,
    unpaired,
)
from solpi_visual.comparing.graphics.causes import Cause
from solpi_visual.comparing.graphics.change import Change, between
from solpi_visual.comparing.graphics.changed_pixels import Changed
from solpi_visual.comparing.graphics.elements import Element
from solpi_visual.comparing.graphics.flatness import has_text
from solpi_visual.comparing.graphics.followers import LABELS, Spread
from solpi_visual.comparing.graphics.gaps import with_gaps
from solpi_visual.comparing.graphics.rows import Rows
from solpi_visual.comparing.graphics.stretch import Stretch, stray_pixels
from solpi_visual.comparing.graphics.unexplained import REFERENCE, RENDER, Unexplained
from solpi_visual.imaging.arrays import Array, size_of_array, window, without_specks
from solpi_visual.imaging.geometry import Box, area_of, contains, padded, spacing, union, within

_MAX_PARENTS = 40
_PUSH = 60
"""In a layout, a shorter move is likely to follow from something else."""
_SPECK = 100
"""Curves never quite land on each other once stretched, which leaves specks of up to this area."""


def regions(
    reference: Array, render: Array, matched: Rows, changed: Changed, ignore: list[Box]
) -> tuple[Region, ...]:
    found = _Explainer(reference, render, matched, changed).causes() if changed.mask.any() else []
    found = with_gaps(found, matched, reference, render, ignore)
    return tuple(cause.region() for cause in ranking.ranked(found))


class _Explainer:
    """Accounts for the changed pixels, one kind of cause after another."""

    def __init__(self, reference: Array, render: Array, matched: Rows, changed: Changed) -> None:
        self._pictures, self._rows, self._size = (reference, render), matched, size_of_array(render)
        self._unexplained = Unexplained(changed, matched, len(reference))
        # Only in a layout, as pages and charts have, do things push each other.
        self._layout = has_text(reference) or has_text(render)
        areas = [plots.areas(picture) for picture in self._pictures]
        self._plots = areas if self._layout and all(areas) else [[], []]
        wanted, actual = (self._elements(side, changed.lossy) for side in (REFERENCE, RENDER))
        pairs = twins.pair_up(wanted, actual, matched)
        paired = {element for pair in pairs for element in pair}
        self._single = [[e for e in side if e not in paired] for side in (wanted, actual)]
        texts = [[each for each in side if each.is_text] for side in self._single]
        changes = [between(*pair, matched, changed) for pair in pairs]
        self._changes = self._unexplained.claim(changes, texts)
        self._aligned = matched.moved(reference, render)

    def _elements(self, side: int, lossy: bool) -> list[Element]:
        mask = self._unexplained.with_gap_rows(side)
        return segments.find(self._pictures[side], mask, lossy, self._plots[side])

    def causes(self) -> list[Cause]:
        carried = self._carried()
        spread = self._spreads() if self._layout else []
        found = causes.without_traces(causes.grouped(self._changes + self._rest()))
        for cause in found:
            cause.followers = [each for change in cause.changes for each in carried.get(change, [])]
            cause.secondary = self._layout and _may_follow(cause.lead)
        return spread + found

    def _carried(self) -> dict[Change, list[Change]]:
        """For each solid, frame or plot that has to move or grow, what goes along with it."""
        parents = [c for c in self._changes if not c.is_of("mark") and any(c.shifts or ())]
        carried: dict[Change, list[Change]] = {}
        for parent in sorted(parents, key=lambda change: -area_of(change.box))[:_MAX_PARENTS]:
            if parent not in self._changes:
                continue
            free = (c for c in self._changes if c not in carried and c is not parent)
            carried[parent] = [change for change in free if followers.carried_by(parent, change)]
            self._drop(carried[parent])
            if parent.is_of("plot") or parent.kinds == ("moved",):
                margin = followers.margin(parent)
                self._forgive(Stretch.of(parent), padded(parent.box, margin, self._size))
        return carried

    def _spreads(self) -> list[Cause]:
        found = []
        stretches = {
            c.actual.box: Stretch.of(c) for c in self._changes if c.actual and c.is_of("plot")
        }
        for spread in list(followers.spreads(self._changes)):
            lane = union(*(change.box for change in spread.lane))
            beside = [plot for plot in self._plots[RENDER] if max(spacing(plot, lane)) < LABELS]
            home = min(beside, key=lambda plot: max(spacing(plot, lane)), default=lane)
            stretch = stretches.get(home, Stretch()).along(spread.axis, spread.scale, spread.offset)
            stretches[home], around = stretch, padded(home, LABELS, self._size)
            if along := [c for c in self._changes if c in spread.lane or _goes(c, stretch, around)]:
                self._drop(along)
                self._forgive(stretch, around)
                found.append(_spread_cause(spread, along, lane, on_plot=bool(beside)))
        self._changes = [_on_top(change, stretches) for change in self._changes]
        return found

    def _drop(self, along: list[Change]) -> None:
        """Their places and sizes follow from something else, so only their colours are left."""
        gone = set(along)
        self._changes = [change for change in self._changes if change not in gone] + [
            replace(change, kinds=("recoloured",), shifts=None, ratio=None, detail="")
            for change in along
            if "recoloured" in change.kinds
        ]

    def _forgive(self, stretch: Stretch, box: Box) -> None:
        """Take the changed pixels in `box` that the stretch accounts for."""
        reference, render = self._pictures
        reference = self._aligned if self._rows.shifts.any() else reference
        kept = stray_pixels(stretch, box, reference, render)
        kept = without_specks(kept, _SPECK * elements.unit_of(render) ** 2)
        self._unexplained.keep_only(kept, box, stretch)

        def is_explained(mark: Element) -> bool:
            inside = not mark.is_text and contains(box, mark.box)
            return inside and not kept[window(within(mark.box, box))].any()

        # A piece of a curve, or one marker of many, may have been taken for another.
        self._drop(
            [c for c in self._changes if c.actual and c.is_of("mark") and is_explained(c.actual)]
        )

    def _rest(self) -> list[Change]:
        wanted, actual = (
            [each for each in self._single[side] if self._unexplained.is_left(each, side)]
            for side in (REFERENCE, RENDER)
        )
        left = self._unexplained.left()
        return unpaired.changes(
            wanted, actual, self._rows, left, self._aligned, self._pictures[RENDER]
        )


def _may_follow(change: Change) -> bool:
    pushed = change.kinds == ("moved",) and max(map(abs, change.offset or (0,))) < _PUSH
    return pushed or change.is_of("plot")


def _on_top(change: Change, stretches: dict[Box, Stretch]) -> Change:
    """A bar that also has a fault of its own must not be corrected twice for its axis."""
    if change.actual and change.actual.kind == "solid" and "resized" in change.kinds:
        for box, stretch in stretches.items():
            if contains(box, change.actual.box, 3):
                return stretch.taken_from(change)
    return change


def _goes(change: Change, stretch: Stretch, around: Box) -> bool:
    inside = change.actual is not None and contains(around, change.actual.box)
    return inside and not change.is_of("plot") and stretch.carries(change)


def _spread_cause(spread: Spread, along: list[Change], box: Box, on_plot: bool) -> Cause:
    name, colour = "xy"[spread.axis], along[0].have
    what = f"the range of the {name} axis" if on_plot else f"the spacing of {len(along)} things"
    detail = f"{what}, about {name} = {spread.offset / (1 - spread.scale):.0f}"
    ratio = Stretch().along(spread.axis, round(spread.scale, 3), 0).scale
    weight = sum(change.weight for change in along)
    lead = Change(("resized",), box, weight, colour, colour, ratio=ratio, detail=detail)
    return Cause([lead], along if on_plot else [])
