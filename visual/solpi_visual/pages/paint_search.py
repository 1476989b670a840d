"""Find the values that move nothing, such as colours and radii, by small screenshots."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import cv2
import numpy as np

from solpi_visual.imaging.arrays import Array, size_of_array, window
from solpi_visual.imaging.geometry import Box, padded, size_of
from solpi_visual.pages.edits import nudged, oddness, opposite, step, with_edit
from solpi_visual.pages.looks import Look, shifted, weight
from solpi_visual.pages.values import Amount, Choice, Colour, Rgb, Value

_PATCH, _SLIP = (320, 90), 6
_SUSPECTS = 10
_MIN_WEIGHT = 1.0
_SPACING = re.compile("margin|padding|gap|gutter|flex|align|justify|^(top|left|right|bottom)$")
_FACTORS, _FINE_FACTORS = (0.35, 0.75, 1.35, 2.8), (0.95, 0.985, 1.015, 1.05)


@dataclass(frozen=True)
class Suspect:
    value: Value
    mark: int
    box: Box
    """In the reference: the worst of the places that the value paints."""
    weight: float
    """Of the difference in all those places, less a share for the places that are right."""


@dataclass(frozen=True)
class Cure:
    suspect: Suspect
    text: str
    gain: float


class PaintSearch:
    def __init__(self, look: Look, check_time: Callable[[], None]) -> None:
        self._look, self._page, self._check_time = look, look.viewer.page, check_time
        self._marks, self._size = look.viewer.marks, size_of_array(look.viewer.reference)
        self._boxes = np.flatnonzero(self._marks.kinds != "word").tolist()
        self._sums = cv2.integral(np.minimum(look.residual, 48))

    def _suspects(self, values: Sequence[Value]) -> list[Suspect]:
        """The values that mostly paint places that differ, worst first."""
        edits, boxes = self._look.edits, map(self._look.box_in_reference, self._boxes)
        seen = {
            n: padded(box, 8, self._size) for n, box in enumerate(boxes) if box[1] < self._size[1]
        }
        values = list(filter(_may_paint, values))
        # Reading styles is slow, so most values are ruled out on the elements that differ.
        wrong = [n for n, box in seen.items() if min(size_of(box)) > 0 and self._weight(box)]
        if len(wrong) < len(seen) / 2:
            touched = self._page.repainted(edits, [nudged(edits, v) for v in values], wrong)
            values = list(compress(values, touched))
        painted = self._page.repainted(edits, [nudged(edits, v) for v in values], list(seen))
        found = (self._suspect(*pair) for pair in zip(values, painted, strict=True))
        return sorted(filter(None, found), key=lambda suspect: -suspect.weight)

    def _weight(self, box: Box) -> float:
        left, top, right, bottom = box
        rows = self._sums[bottom], self._sums[top]
        return float(rows[0][right] - rows[0][left] - rows[1][right] + rows[1][left]) / 48

    def _suspect(self, value: Value, parts: list[tuple[int, str]]) -> Suspect | None:
        places = [
            (self._weight(box), mark, box)
            for element, part in parts
            for mark, whole in self._places(element, part)
            if min(size_of(box := padded(whole, 0, self._size))) > 0
        ]
        wrong = [place for place in places if place[0] > _MIN_WEIGHT / 4]
        total, share = sum(place[0] for place in wrong), len(wrong) / max(1, len(places))
        if share < 0.3 or total < _MIN_WEIGHT:
            return None
        # A large box holds other things' faults too, so what counts is how densely it differs.
        _, mark, box = wrong[len(wrong) // 2] if len(wrong) > 20 else max(wrong)
        area = sum(np.prod(size_of(place[2])) for place in wrong)
        blame = total * share**2 * min(1, 20 * total / area)
        return Suspect(value, mark, box, blame) if blame > _MIN_WEIGHT / 2 else None

    def _places(self, element: int, part: str) -> Iterator[tuple[int, Box]]:
        mark = self._boxes[element]
        left, top, right, bottom = box = self._look.box_in_reference(mark)
        if part == "text" and self._marks.kinds[mark] == "box":
            stop = self._boxes[element + 1] if element + 1 < len(self._boxes) else len(self._marks)
            words = (word for word in range(mark + 1, stop) if word in self._look.locator.boxes)
            yield from ((word, self._look.box_in_reference(word)) for word in words)
        elif part == "corner":
            side = max(6, round(self._marks.radius(mark, self._look.layout)))
            corners = ((x, y) for x in (left, right - side) for y in (top, bottom - side))
            yield from ((mark, (x - 1, y - 1, x + side + 1, y + side + 1)) for x, y in corners)
        elif part in ("border", "shadow"):
            widths = self._look.layout[mark, 4:].astype(int).tolist()
            for side in (n for n in range(4) if widths[n] or part == "shadow"):
                strip, inward = list(box), 1 if side < 2 else -1
                strip[(side + 2) % 4] = box[side] + inward * (widths[side] or -8)
                (x0, x1), (y0, y1) = sorted(strip[::2]), sorted(strip[1::2])
                yield mark, (x0, y0, x1, y1)
        else:
            yield mark, box

    def cures(self, values: Sequence[Value], cleared: set[tuple[Value, int]]) -> list[Cure]:
        """Best first. A suspect that is `cleared` is not tried again until its places change."""
        fresh = [s for s in self._suspects(values) if (s.value, round(s.weight)) not in cleared]
        cleared.update((s.value, round(s.weight)) for s in fresh[:_SUSPECTS])
        return sorted(filter(None, map(self._cure, fresh[:_SUSPECTS])), key=lambda cure: -cure.gain)

    def _cure(self, suspect: Suspect) -> Cure | None:
        self._check_time()
        value, patch = suspect.value, Patch(self._look, suspect, self._worst_part(suspect.box))
        now = self._look.edits.get(value, value.text)
        if not (before := patch.loss(now)):
            return None
        if isinstance(value, Colour):
            text = _colour(value, patch, self._page.palette, self._look)
        elif isinstance(value, Choice):
            text = min(value.options, key=lambda o: patch.loss(o) + oddness({value: o}, {}))
        else:
            assert isinstance(value, Amount)
            text = _amount(value, patch, self._look)
        share = 1 - patch.loss(text) / before
        enough = share > (0.15 if self._look.exact else 0.6)
        return Cure(suspect, text, share * suspect.weight) if enough else None

    def _worst_part(self, box: Box) -> Box:
        box = padded(box, 10, self._size)
        width, height = (min(own, most) for own, most in zip(size_of(box), _PATCH, strict=True))
        xs = np.unique(np.linspace(box[0], box[2] - width, 9).astype(int)).tolist()
        ys = np.unique(np.linspace(box[1], box[3] - height, 17).astype(int)).tolist()
        return max(((x, y, x + width, y + height) for x in xs for y in ys), key=self._weight)


class Patch:
    """One small part of the reference, and the same part of the page with each text for a value."""

    def __init__(self, look: Look, suspect: Suspect, box: Box) -> None:
        self._look, self._suspect, self._box = look, suspect, box
        self.wanted = look.viewer.reference[window(box)]
        self._pictures: dict[str, Array] = {}

    def loss(self, text: str) -> float:
        return weight(self._look.difference(self.picture(text), self.wanted))

    def picture(self, text: str) -> Array:
        if text not in self._pictures:
            self._pictures[text] = self._shoot(text)
        return self._pictures[text]

    def _shoot(self, text: str) -> Array:
        look, value, mark = self._look, self._suspect.value, self._suspect.mark
        edits = with_edit(look.edits, value, text)
        moved = (
            look.viewer.page.layouts([edits], np.array([mark]))[0, 0, :2] - look.layout[mark, :2]
        )
        box = shifted(self._box, *(moved.round().astype(int) - look.offsets[mark]).tolist())
        slip = 0 if isinstance(value, Colour) else _SLIP
        wide = (box[0] - slip, box[1] - slip, box[2] + slip, box[3] + slip)
        inside = padded(wide, 0, size_of_array(look.render))
        if min(size_of(inside)) <= 0:
            return ~self.wanted
        same = edits == look.edits
        pixels = look.render[window(inside)] if same else look.viewer.page.picture(edits, inside)
        margins = (
            (inside[1] - wide[1], wide[3] - inside[3]),
            (inside[0] - wide[0], wide[2] - inside[2]),
        )
        pixels = np.pad(pixels, (*margins, (0, 0)), "edge")
        x, y = cv2.minMaxLoc(cv2.matchTemplate(pixels, self.wanted, cv2.TM_SQDIFF))[2]
        return np.ascontiguousarray(pixels[y : y + len(self.wanted), x : x + self.wanted.shape[1]])


def _may_paint(value: Value) -> bool:
    """Spacing is left to the layout, unless it is that of a pseudo-element, which has no marks."""
    spacing = _SPACING.search(value.declaration.name)
    return not spacing or bool(re.search("before|after", value.declaration.rule.selector))


def _colour(value: Colour, patch: Patch, palette: set[Rgb], look: Look) -> str:
    """A pixel mixes the colour with what is behind it, so two shots give its share of each."""

    def seen(rgb: Rgb | None) -> Array:
        picture = (patch.picture(value.written(rgb)) if rgb else patch.wanted).astype(np.float32)
        return picture if look.exact else cv2.GaussianBlur(picture, (0, 0), 2)

    change = np.subtract(opposite(value.rgb), value.rgb)
    share = ((seen(opposite(value.rgb)) - seen(value.rgb)) / change).mean(axis=2)
    tried = [value.rgb]
    if not (counts := share > share.max() / 2).any():
        return value.text
    for _ in range(3):  # Text is drawn a little bolder or thinner depending on its colour.
        change = np.median((seen(None) - seen(tried[-1]))[counts] / share[counts, None], axis=0)
        tried.append(tuple((tried[-1] + change).round().clip(0, 255).astype(int).tolist()))
        if patch.loss(value.written(tried[-1])) >= patch.loss(value.written(tried[-2])):
            break
    best = min(tried, key=lambda rgb: patch.loss(value.written(rgb)))
    known = min(palette, key=lambda rgb: int(np.abs(np.subtract(rgb, best)).sum()))
    if best == value.rgb or np.abs(np.subtract(known, best)).max() > 4 / share.max():
        return value.written(best)
    return min(map(value.written, (known, best)), key=patch.loss)


def _amount(value: Amount, patch: Patch, look: Look) -> str:
    """Bracket the best amount, narrow the bracket, and take the roundest that is as good."""
    now = value.read(look.edits)
    unit = now or 4 * step(value, look.edits)
    tried = sorted({now, *(unit * f for f in (_FINE_FACTORS if value in look.edits else _FACTORS))})

    def loss(amount: float) -> float:
        return patch.loss(value.written(amount))

    if min(map(loss, tried)) > 0.97 * loss(now):
        return value.written(now)
    for _ in range(2 if value in look.edits else 4):
        at = tried.index(min(tried, key=loss))
        below = tried[at - 1] if at else tried[0] - abs(tried[0])
        above = tried[at + 1] if at + 1 < len(tried) else tried[-1] + 2 * abs(tried[-1])
        tried = sorted({*tried, (below + tried[at]) / 2, (above + tried[at]) / 2})
    near = value.near(min(tried, key=loss), look.viewer.page.amounts.get(value.unit, ()))
    scale = 0.2 * loss(now)
    return min(
        map(value.written, near),
        key=lambda t: patch.loss(t) + scale * oddness({value: t}, look.viewer.page.amounts),
    )
