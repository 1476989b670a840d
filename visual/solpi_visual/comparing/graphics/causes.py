"""Put changes that have one cause together."""

from dataclasses import dataclass, field

from solpi_visual.comparing.colours import SAME_INK, colour_fields
from solpi_visual.comparing.findings import Region
from solpi_visual.comparing.graphics import text
from solpi_visual.comparing.graphics.change import Change
from solpi_visual.comparing.graphics.stretch import SLACK
from solpi_visual.imaging.geometry import Box, contains, size_of, spacing, union

NEAR = 24
_MAX_CAUSES = 60
"""Each change is tried against every cause, so there is a limit. The rest are one cause."""
_MAX_PARTS = 100
_SAME_FILL = 6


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

    @property
    def is_vague(self) -> bool:
        return self.lead.kinds == ("differs",) and self.lead.detail not in text.WEIGHTS

    def region(self) -> Region:
        lead, count = self.lead, len(self.followers)
        notes = [lead.words, *self.notes]
        if count:
            others = "differences follow" if count > 1 else "difference follows"
            notes.append(f"{count} other {others} from it")
        offsets = [c.offset for c in self.changes if c.offset]
        # Things that grow alike may each go their own way.
        shared = lead.offset and all(_close(lead.offset, offset, SLACK) for offset in offsets)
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
    return causes + ([lumped([Cause(rest)])] if rest else [])


def _close(one: tuple[float, ...], other: tuple[float, ...], slack: float) -> bool:
    return all(abs(a - b) <= slack for a, b in zip(one, other, strict=True))


def _alike(lead: Change, change: Change) -> bool:
    kinds = set(lead.kinds) - {"moved"}
    if kinds != set(change.kinds) - {"moved"}:
        return False
    if not kinds:
        return bool(lead.offset and change.offset and _close(lead.offset, change.offset, 1))
    if "recoloured" in kinds and not _same_colours(lead, change):
        return False
    if "resized" in kinds:
        return _grow_alike(lead, change)
    if lead.detail != change.detail:
        return False
    if kinds & {"recoloured", "reshaped"}:
        return _close(lead.figures, change.figures, 2)
    return lead.detail in text.WEIGHTS or (_same_colours(lead, change) and _of_a_kind(lead, change))


def _same_colours(lead: Change, change: Change) -> bool:
    fills = all(each.is_of("ground", "solid") for each in (lead, change))
    slack = _SAME_FILL if fills else SAME_INK
    return _close(lead.have + lead.want, change.have + change.want, slack)


def _of_a_kind(lead: Change, change: Change) -> bool:
    """For what is missing, extra or different, and has no figures to go by."""
    if lead.detail == text.OTHER:
        return max(spacing(lead.box, change.box)) < 4 * NEAR
    sides = zip(size_of(lead.box), size_of(change.box), strict=True)
    return bool(lead.detail) or any(abs(a - b) <= 2 for a, b in sides)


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
    return _close(own, by_factor, SLACK) or _close(own, by_pixels, 1.1)


def without_traces(causes: list[Cause]) -> list[Cause]:
    """Faint traces where a thing is, or should be, are part of its change."""
    things = [cause for cause in causes if cause.lead.is_of("solid", "frame", "mark")]
    return [cause for cause in causes if not any(_is_trace(cause, thing) for thing in things)]


def _is_trace(trace: Cause, thing: Cause) -> bool:
    own = trace.lead.actual or trace.lead.wanted
    # A line across a solid can cut a sliver off it.
    sliver = own and own.kind == "mark" and own.colour == thing.lead.have
    if (own and not (sliver and thing.lead.is_of("solid"))) or 3 * trace.weight >= thing.weight:
        return False
    boxes = [change.box for change in thing.changes[:_MAX_PARTS]]
    return all(any(contains(box, each.box, NEAR) for box in boxes) for each in trace.changes)


def lumped(causes: list[Cause]) -> Cause:
    box, colour = union(*(cause.box for cause in causes)), causes[0].lead.have
    weight, detail = sum(cause.weight for cause in causes), "several things, each in its own way"
    return Cause([Change(("differs",), box, weight, colour, colour, detail=detail)], secondary=True)
