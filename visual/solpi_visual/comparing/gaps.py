"""Report the rows that only one of two pages has."""

from dataclasses import replace

import cv2
import numpy as np

from solpi_visual.comparing.causes import Cause
from solpi_visual.comparing.colours import as_hex, typical_colour
from solpi_visual.comparing.rows import Gap, Rows
from solpi_visual.comparing.twins import Change
from solpi_visual.imaging.arrays import Array
from solpi_visual.imaging.geometry import Box, contains, spacing

_SAME_ROW = 16
_ROW_WEIGHT = 10_000
"""A row ranks with 100 pixels that are 100 levels off."""
_MAX_SPACES = 3
_BESIDE = 12
_LINE_SPACING = 3
"""So many gaps of one row in one direction are no longer rounding."""
_AT_THE_END = {
    True: "the render has {} more rows, mostly {}, below the end of the reference, "
    "which may show only the top",
    False: "the render lacks the last {} rows of the reference, mostly {}",
}


def with_gaps(
    causes: list[Cause], rows: Rows, reference: Array, render: Array, ignore: list[Box]
) -> list[Cause]:
    """A gap belongs to a change of size beside it. Otherwise it is a cause, with what is in it."""
    causes, pushes = list(causes), dict[Cause, int]()
    spaces: list[tuple[int, Cause]] = []
    for gap in _real(rows.gaps, len(reference), len(render)):
        change = _change(gap, reference, render)
        if any(contains(box, change.box) for box in ignore):
            continue
        causes = [cause for cause in causes if not _is_inside(cause, change.box)]
        if _is_at_end(gap, len(render)):
            causes.append(Cause([change], secondary=True))
        elif owner := next((cause for cause in causes if _makes(cause, gap, change.box)), None):
            pushes[owner] = pushes.get(owner, 0) + gap.surplus
        elif alike := next((c for n, c in spaces if abs(n - gap.surplus) <= 1 and n * gap.surplus > 0 and c.lead.kinds == change.kinds), None):
            alike.changes.append(change)
        else:
            spaces.append((gap.surplus, Cause([change])))
    for cause, surplus in pushes.items():
        cause.notes += [f"it puts what is below {abs(surplus)} px too {'low' if surplus > 0 else 'high'}"] * bool(surplus)
    return causes + _few([cause for _, cause in spaces])


def _few(causes: list[Cause]) -> list[Cause]:
    """Many spaces of different heights are listed in one finding."""
    spaces = sorted((c for c in causes if c.lead.kinds == ("resized",)), key=lambda c: -c.weight)
    minor = spaces[_MAX_SPACES - 1 :]
    if len(minor) < 2:
        return causes
    others = [f"at y = {each.lead.box[1]}, {each.lead.detail}" for each in minor[1 : 2 * _MAX_SPACES]]
    listed = Cause([change for each in minor for change in each.changes], notes=others)
    return [cause for cause in causes if cause not in minor] + [listed]


def _is_at_end(gap: Gap, height: int) -> bool:
    return gap.y + max(0, gap.surplus) >= height


def _real(gaps: tuple[Gap, ...], wanted: int, actual: int) -> list[Gap]:
    """Without those that come of cutting both pages off at one height, or of rounding."""
    real = [gap for gap in gaps if wanted != actual or not _is_at_end(gap, actual)]
    single = [gap for gap in real[1:] if abs(gap.surplus) == 1]
    if abs(sum(gap.surplus for gap in single)) < max(_LINE_SPACING, len(single) / 2):
        return [gap for gap in real if gap not in single]
    return real


def _change(gap: Gap, reference: Array, render: Array) -> Change:
    count, extra = abs(gap.surplus), gap.surplus > 0
    own, other, y = (render, reference, gap.y) if extra else (reference, render, gap.reference_y)
    colour = typical_colour(own[y : y + count : count // 16 + 1].reshape(-1, 3))
    above, below = _run(own, y, -1), _run(own, y, 1)
    top, bottom = gap.y, gap.y + count * extra
    kind, have, want = "extra" if extra else "missing", colour, colour
    if _is_at_end(gap, len(render)):
        detail = _AT_THE_END[extra].format(count, as_hex(colour))
    elif below + 1 >= count and (space := above + below + 1) > count:
        top, bottom = top - above, bottom + below + 1 - count
        sizes = (space, space - count) if extra else (space - count, space)
        kind, detail = "resized", "blank space of {} -> {} rows".format(*sizes)
    else:
        detail = f"the render {'has' if extra else 'lacks'} {count} rows here, mostly {as_hex(colour)}"
    top = min(top, len(render) - 1)
    box = 0, top, render.shape[1], min(max(bottom, top + 1), len(render))
    return Change((kind,), box, _ROW_WEIGHT * count, have, want, detail=detail)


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
    for change in cause.changes:
        if spacing(change.box, box)[1] > _BESIDE or {"moved", "recoloured"} >= set(change.kinds):
            continue
        have, want = (each.size[1] if each else 0 for each in (change.actual, change.wanted))
        vague = change.kinds == ("differs",) and not change.actual
        if (vague and contains(change.box, (change.box[0], gap.y, change.box[2], gap.y), 2)) or (have - want) * gap.surplus >= 0.2 * gap.surplus**2:
            return True
    return False
