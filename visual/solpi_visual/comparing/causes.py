"""Put changes that have one cause together, and order the causes."""

import re
from dataclasses import dataclass, field

from solpi_visual.comparing import text
from solpi_visual.comparing.colours import colour_fields, colour_gap
from solpi_visual.comparing.findings import MAX_REGIONS_SHOWN, Region
from solpi_visual.comparing.followers import pushed_by
from solpi_visual.comparing.twins import SAME_INK, Change
from solpi_visual.imaging.geometry import Box, area_of, contains, size_of, spacing, union

_MAX_CAUSES = 60
"""Each change is tried against every cause, so there is a limit. The rest are one cause."""
_MAX_PARTS = 100
_MANY = 4
_NEAR = 24


@dataclass(eq=False)
class Cause:
    changes: list[Change]
    """They are all alike. The first gives the figures."""
    followers: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    secondary: bool = False
    """Whether it is likely to go away once the others are mended."""

    @property
    def lead(self) -> Change:
        return self.changes[0]

    @property
    def box(self) -> Box:
        return union(*(change.box for change in self.changes))

    @property
    def weight(self) -> float:
        return sum(change.weight for change in self.changes)

    def region(self) -> Region:
        lead, count = self.lead, len(self.followers)
        notes = [lead.detail, *self.notes]
        notes += [f"{count} other difference{'s follow' if count > 1 else ' follows'} from it"] * (count > 0)
        offsets = [c.offset for c in self.changes if c.offset]
        # Things that grow alike may each go their own way.
        shared = lead.offset and all(_close(lead.offset, offset, 1.5) for offset in offsets)
        return Region(
            self.box,
            tuple(k for k in lead.kinds if shared or k != "moved") or ("differs",),
            *colour_fields(lead.have, lead.want),
            lead.offset if shared else None,
            lead.ratio,
            lead.actual.box if lead.actual else None,
            lead.wanted.box if lead.wanted else None,
            "; ".join(filter(None, notes)),
            tuple(change.box for change in self.changes) if self.changes[1:] else (),
        )


def grouped(changes: list[Change]) -> list[Cause]:
    causes: list[Cause] = []
    rest: list[Change] = []
    for change in sorted(changes, key=lambda change: -change.weight):
        if home := next((cause for cause in causes if _alike(cause.lead, change)), None):
            home.changes.append(change)
        elif len(causes) < _MAX_CAUSES:
            causes.append(Cause([change]))
        else:
            rest.append(change)
    return causes + ([_lumped([Cause(rest)])] if rest else [])


def _close(one: tuple[float, ...], other: tuple[float, ...], slack: float) -> bool:
    return all(abs(a - b) <= slack for a, b in zip(one, other, strict=True))


def _alike(lead: Change, change: Change) -> bool:
    kinds = set(lead.kinds)
    if kinds - {"moved"} != set(change.kinds) - {"moved"}:
        return False
    marks = any(c.detail or not c.actual or c.actual.kind in ("mark", "frame") for c in (lead, change))
    colours = _close(lead.have + lead.want, change.have + change.want, SAME_INK if marks else 6)
    if "recoloured" in kinds and not colours:
        return False
    if "resized" in kinds:
        return _grow_alike(lead, change)
    if kinds & {"recoloured", "reshaped"}:
        return _close(_numbers(lead.detail), _numbers(change.detail), 2) if lead.detail and change.detail else lead.detail == change.detail
    if kinds == {"moved"}:
        return bool(lead.offset and change.offset and _close(lead.offset, change.offset, 1))
    if lead.detail or change.detail:
        said = [re.sub(r"#\w+|\d+", "", each.detail) for each in (lead, change)]
        near = not lead.detail.startswith(text.OTHER) or max(spacing(lead.box, change.box)) < 4 * _NEAR
        return said[0] == said[1] and near and (colours or lead.detail.startswith((text.BOLDER, text.LIGHTER, text.WRAPPING)))
    sides = zip(size_of(lead.box), size_of(change.box), strict=True)
    return colours and any(abs(a - b) <= 2 for a, b in sides)


def _numbers(text: str) -> tuple[float, ...]:
    return tuple(float(word) for word in text.split() if word.isdigit())


def _grow_alike(lead: Change, change: Change) -> bool:
    """By the same factor, or by as many pixels, as boxes do that have the same padding."""
    if not (lead.ratio and change.ratio and lead.actual and change.actual):
        return False
    if lead.actual.kind != change.actual.kind:
        return False
    if lead.actual.kind == "mark":
        return _close(lead.ratio, change.ratio, 0.03 + 1.5 / max(change.actual.size))
    own, by_factor, by_pixels = (
        tuple((r - 1) * side for r, side in zip(ratio, size, strict=True))
        for ratio, size in (
            (change.ratio, change.actual.size),
            (lead.ratio, change.actual.size),
            (lead.ratio, lead.actual.size),
        )
    )
    return _close(own, by_factor, 1.6) or _close(own, by_pixels, 1.1)


def without_remains(causes: list[Cause]) -> list[Cause]:
    """Faint traces where a thing is, or should be, are part of its change."""
    kept = list(causes)
    for trace in (cause for cause in causes if not cause.lead.actual or _is_vague(cause) and not cause.lead.actual.is_text):
        for cause in kept:
            if cause.weight > 3 * trace.weight and cause.lead.actual and cause.lead.actual.kind not in ("ground", "plot") and not trace.lead.wanted:
                boxes = [change.box for change in cause.changes[:_MAX_PARTS]]
                if all(any(contains(box, each.box, _NEAR) for box in boxes) for each in trace.changes):
                    kept.remove(trace)
                    break
    return kept


def without_pushed(causes: list[Cause]) -> list[Cause]:
    """In a layout, what grows pushes its neighbours along."""
    kept = list(causes)
    for moved in (cause for cause in causes if cause.lead.kinds == ("moved",)):
        for grown in (cause for cause in causes if "resized" in cause.lead.kinds):
            pairs = ((a, b) for a in grown.changes[:_MAX_PARTS] for b in moved.changes[:_MAX_PARTS])
            if any(pushed_by(*pair) for pair in pairs):
                grown.followers += moved.changes + moved.followers
                kept.remove(moved)
                break
    return kept


def ranked(causes: list[Cause]) -> list[Cause]:
    """Causes first, and the worst of those first. What is too much to show is summed up."""
    causes = sorted(_without_scatter(causes), key=lambda cause: (cause.secondary, -cause.weight))
    reach = _NEAR
    while len(causes) > MAX_REGIONS_SHOWN and reach <= 4 * _NEAR:
        causes, reach = _joined(causes, reach), 2 * reach
    return sorted(causes, key=lambda cause: cause.secondary)


def _without_scatter(causes: list[Cause]) -> list[Cause]:
    """Many small things of one colour that each go their own way are one thing, such as a series."""
    series: dict[tuple[int, ...], list[Cause]] = {}
    for cause in causes:
        element = cause.lead.actual or cause.lead.wanted
        if element and not cause.followers and not cause.notes and not element.is_text and max(element.size) < 2 * _NEAR:
            key = next((c for c in series if colour_gap(c, element.colour) <= SAME_INK), element.colour)
            series.setdefault(key, []).append(cause)
    crowds = [crowd for crowd in series.values() if len(crowd) >= _MANY]
    return [c for c in causes if not any(c in crowd for crowd in crowds)] + [*map(_lumped, crowds)]


def _joined(causes: list[Cause], reach: int) -> list[Cause]:
    """Fold the last causes into vague ones nearby, or into each other."""
    kept = list(causes)
    for cause in reversed(causes[MAX_REGIONS_SHOWN // 2 :]):
        if len(kept) <= MAX_REGIONS_SHOWN or cause not in kept:
            continue
        near = [
            other
            for n, other in enumerate(kept)
            if other is not cause
            and (other.lead.actual or other.lead.wanted or _is_vague(other))
            and (n >= MAX_REGIONS_SHOWN - 1 or (_is_vague(other) and _is_vague(cause)))
            and max(spacing(cause.box, other.box)) <= reach
        ]
        if near and (cause.lead.actual or cause.lead.wanted or _is_vague(cause)) and (_is_vague(cause) or kept.index(cause) >= MAX_REGIONS_SHOWN):
            other = min(near, key=lambda other: area_of(union(other.box, cause.box)))
            kept[kept.index(other)] = _lumped([other, cause])
            kept.remove(cause)
    return kept


def _is_vague(cause: Cause) -> bool:
    return cause.lead.kinds == ("differs",) and not cause.lead.detail.startswith((text.BOLDER, text.LIGHTER, text.WRAPPING))


def _lumped(causes: list[Cause]) -> Cause:
    box, lead = union(*(cause.box for cause in causes)), causes[0].lead
    weight = sum(cause.weight for cause in causes)
    change = Change(("differs",), box, weight, lead.have, lead.have, detail="several things, each in its own way")
    return Cause([change], secondary=True)
