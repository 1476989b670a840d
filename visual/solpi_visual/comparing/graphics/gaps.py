"""Report the rows that only one of two pages has."""

from collections import Counter

import cv2

from solpi_visual.comparing.colours import as_hex, typical_colour
from solpi_visual.comparing.graphics.causes import Cause
from solpi_visual.comparing.graphics.change import Change
from solpi_visual.comparing.graphics.elements import THIN
from solpi_visual.comparing.graphics.rows import Gap, Rows
from solpi_visual.imaging.arrays import Array
from solpi_visual.imaging.geometry import Box, contains, spacing

_SAME_ROW = 16
_ROW_WEIGHT = 10_000
"""A row ranks with 100 pixels that are 100 levels off."""
_BESIDE = 12
_LINE_SPACING = 3
"""So many gaps of one row in one direction are no longer rounding."""
_WORDS = {
    ("extra", False): "the render has {} more {} here, mostly {}",
    ("missing", False): "the render lacks {} {} here, mostly {}",
    ("extra", True): "the render has {} more {}, mostly {}, below the end of the reference, "
    "which may show only the top",
    ("missing", True): "the render lacks the last {} {} of the reference, mostly {}",
}


def with_gaps(
    causes: list[Cause], rows: Rows, reference: Array, render: Array, ignore: list[Box]
) -> list[Cause]:
    """A gap belongs to a change of size beside it. Otherwise it is a cause, with what is in it."""
    causes, pushes, loose = list(causes), Counter[Cause](), []
    for gap in _real(rows.gaps, len(reference), len(render)):
        change = _change(gap, reference, render)
        if any(contains(box, change.box) for box in ignore):
            continue
        causes = [cause for cause in causes if not _is_inside(cause, change.box)]
        if gap.end >= len(render):
            causes.append(Cause([change], secondary=True))
        elif owner := next((cause for cause in causes if _makes(cause, gap, change.box)), None):
            pushes[owner] += gap.surplus
        else:
            loose.append((gap.surplus, change))
    for cause, surplus in pushes.items():
        if surplus:
            way = "low" if surplus > 0 else "high"
            cause.notes.append(f"it puts what is below {abs(surplus)} px too {way}")
    return causes + _by_size(loose)


def _by_size(gaps: list[tuple[int, Change]]) -> list[Cause]:
    """Gaps of one size have one cause, such as a margin that many things share."""
    causes: dict[tuple[int, str], Cause] = {}
    for surplus, change in gaps:
        keys = [(surplus + off, change.detail) for off in (0, 1, -1)]
        key = next((each for each in keys if each in causes), keys[0])
        causes.setdefault(key, Cause([])).changes.append(change)
    return list(causes.values())


def _real(gaps: tuple[Gap, ...], wanted: int, actual: int) -> list[Gap]:
    """Without those that come of cutting both pages off at one height, or of rounding."""
    real = [gap for gap in gaps if wanted != actual or gap.end < actual]
    single = [gap for gap in real[1:] if abs(gap.surplus) == 1]
    if abs(sum(gap.surplus for gap in single)) < max(_LINE_SPACING, len(single) / 2):
        return [gap for gap in real if gap not in single]
    return real


def _change(gap: Gap, reference: Array, render: Array) -> Change:
    count, extra = abs(gap.surplus), gap.surplus > 0
    own, y = (render, gap.y) if extra else (reference, gap.reference_y)
    colour = typical_colour(own[y : y + count : count // 16 + 1].reshape(-1, 3))
    above, below = _run(own, y, -1), _run(own, y, 1)
    space, at_end = above + below + 1, gap.end >= len(render)
    top, bottom = gap.y, gap.y + count * extra
    figures: tuple[int, ...]
    if not at_end and below + 1 >= count and space > count:
        top, bottom = top - above, bottom + below + 1 - count
        kind, what = "resized", "a line or space" if space <= THIN else "blank space"
        detail = what + " of {} -> {} rows"
        figures = (space, space - count) if extra else (space - count, space)
    else:
        kind, figures = "extra" if extra else "missing", (count,)
        detail = _WORDS[kind, at_end].format("{}", "row" if count == 1 else "rows", as_hex(colour))
    top = min(top, len(render) - 1)
    box = 0, top, render.shape[1], min(max(bottom, top + 1), len(render))
    return Change((kind,), box, _ROW_WEIGHT * count, colour, colour, detail=detail, figures=figures)


def _run(picture: Array, y: int, step: int) -> int:
    """How many rows like row `y` follow it in that direction."""
    end = y + step
    while 0 <= end < len(picture) and cv2.norm(picture[end], picture[y], cv2.NORM_INF) <= _SAME_ROW:
        end += step
    return abs(end - y) - 1


def _is_inside(cause: Cause, box: Box) -> bool:
    return cause.lead.kinds[0] in ("missing", "extra", "differs") and contains(box, cause.box, 3)


def _makes(cause: Cause, gap: Gap, box: Box) -> bool:
    """Whether the cause has something beside the gap that is too tall or too short, as it is."""
    beside = (change for change in cause.changes if spacing(change.box, box)[1] <= _BESIDE)
    return any(_has_surplus(change, gap) for change in beside)


def _has_surplus(change: Change, gap: Gap) -> bool:
    if set(change.kinds) <= {"moved", "recoloured"}:
        return False
    if change.kinds == ("differs",) and not change.actual:
        return change.box[1] - 2 <= gap.y <= change.box[3] + 2
    have, want = (each.size[1] if each else 0 for each in (change.actual, change.wanted))
    return (have - want) / gap.surplus >= 0.2
