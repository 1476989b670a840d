"""Order the causes, and sum up what is too much to show."""

from solpi_visual.comparing.colours import SAME_INK, Colour, colour_gap
from solpi_visual.comparing.findings import MAX_REGIONS_SHOWN
from solpi_visual.comparing.graphics.causes import NEAR, Cause, lumped
from solpi_visual.imaging.geometry import area_of, spacing, union

_CROWD = 4
_STEPS = (NEAR, True), (4 * NEAR, True), (16 * NEAR, True), (NEAR, False), (4 * NEAR, False)
"""How far apart causes may be to be joined, and whether only those that have no figures."""


def ranked(causes: list[Cause]) -> list[Cause]:
    """Causes come before what may follow from them, and the worst first."""
    causes = sorted(_without_crowds(causes), key=lambda cause: (cause.secondary, -cause.weight))
    for reach, only_vague in _STEPS:
        causes = _joined(causes, reach, only_vague)
    return sorted(causes, key=lambda cause: cause.secondary)


def _without_crowds(causes: list[Cause]) -> list[Cause]:
    """Many small things of one colour that each go their own way are one, such as a series."""
    series: dict[Colour, list[Cause]] = {}
    for cause in causes:
        thing = cause.lead.actual or cause.lead.wanted
        alone = not (cause.followers or cause.notes)
        if thing and alone and not thing.is_text and max(thing.size) < 2 * NEAR:
            key = next((c for c in series if colour_gap(c, thing.colour) <= SAME_INK), thing.colour)
            series.setdefault(key, []).append(cause)
    crowds = [crowd for crowd in series.values() if len(crowd) >= _CROWD]
    return [c for c in causes if not any(c in crowd for crowd in crowds)] + [*map(lumped, crowds)]


def _joined(causes: list[Cause], reach: int, only_vague: bool) -> list[Cause]:
    """While there are too many, join the last to others nearby."""
    kept = list(causes)
    for cause in reversed(causes[MAX_REGIONS_SHOWN // 2 :]):
        if len(kept) <= MAX_REGIONS_SHOWN or cause not in kept:
            continue
        box = cause.box
        near = [o for o in kept if _can_join(cause, o, kept) and max(spacing(box, o.box)) <= reach]
        near = [other for other in near if not only_vague or (cause.is_vague and other.is_vague)]
        if near:
            other = min(near, key=lambda other: area_of(union(other.box, box)))
            kept[kept.index(other)] = lumped([other, cause])
            kept.remove(cause)
    return kept


def _can_join(cause: Cause, other: Cause, order: list[Cause]) -> bool:
    """Joining loses figures, so it is for those that have none, or would not be shown."""
    local = all(each.is_vague or each.lead.actual or each.lead.wanted for each in (cause, other))
    if cause is other or not local:
        return False
    if cause.is_vague and other.is_vague:
        return True
    if cause.lead.is_of("plot") or other.lead.is_of("plot"):
        return False
    unseen = cause.is_vague or order.index(cause) >= MAX_REGIONS_SHOWN
    return unseen and order.index(other) >= MAX_REGIONS_SHOWN - 1
