"""Find the values that paint, or move, the places where a page differs from its reference."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from solpi_visual.imaging.arrays import size_of_array
from solpi_visual.imaging.geometry import Box, padded, size_of
from solpi_visual.pages.edits import nudged
from solpi_visual.pages.looks import Look
from solpi_visual.pages.probes import Probe
from solpi_visual.pages.values import Amount, Value

Parts = list[tuple[int, str]]
"""Elements, each with a part such as its text or its border."""
_PATCH, _FEW = (320, 90), 24
_MIN_WEIGHT, _MIN_WEIGHT_IF_FOREIGN, _IF_ZERO = 1.0, 12, 0.3
_SPACING = re.compile("margin|padding|gap|gutter|flex|align|justify|^(top|left|right|bottom)$")


@dataclass(frozen=True)
class Suspect:
    value: Value
    mark: int
    box: Box
    """In the reference: the worst of the places that the value paints."""
    weight: float
    """Of the difference in all those places, less a share for the places that are right."""


class Footprints:
    """What each value paints. Reading styles is slow, so no element is asked about twice."""

    def __init__(self) -> None:
        self._asked: dict[Value, set[int]] = defaultdict(set)
        self._parts: dict[Value, set[tuple[int, str]]] = defaultdict(set)

    def among(self, look: Look, values: Sequence[Value], elements: set[int]) -> dict[Value, Parts]:
        """Only for the values that paint some of `elements`."""
        if new := [value for value in values if elements - self._asked[value]]:
            unknown = elements - set.intersection(*(self._asked[value] for value in new))
            trials = [nudged(look.edits, value) for value in new]
            found = look.viewer.page.repainted(look.edits, trials, sorted(unknown))
            for value, parts in zip(new, found, strict=True):
                self._asked[value] |= unknown
                self._parts[value].update(parts)
        own = {v: sorted(part for part in self._parts[v] if part[0] in elements) for v in values}
        return {value: parts for value, parts in own.items() if parts}


class Suspects:
    def __init__(self, look: Look, footprints: Footprints, probes: Mapping[Value, Probe]) -> None:
        self._look, self._footprints, self._probes = look, footprints, probes
        self._marks, self._size = look.viewer.marks, size_of_array(look.viewer.reference)
        self._boxes = np.flatnonzero(self._marks.kinds != "word").tolist()
        self._sums = cv2.integral(np.minimum(look.residual, 48))

    def among(self, values: Sequence[Value]) -> list[Suspect]:
        """The values that mostly paint places that differ, worst first."""
        boxes = enumerate(map(self._box, self._boxes))
        seen = {n: padded(box, 8, self._size) for n, box in boxes if box[1] < self._size[1]}
        wrong = {n for n, box in seen.items() if min(size_of(box)) > 0 and self._weight(box)}
        painting = list(filter(_may_paint, values))
        if len(wrong) < len(seen) / 2:  # Most values are ruled out on these few.
            painting = list(self._footprints.among(self._look, painting, wrong))
        parts = {value: [(n, "fill") for n in self._moved(value) if n in seen] for value in values}
        parts |= self._footprints.among(self._look, painting, set(seen))
        found = (self._suspect(*pair) for pair in parts.items())
        return sorted(filter(None, found), key=lambda suspect: -suspect.weight)

    def _moved(self, value: Value) -> list[int]:
        """The elements that a value moves, if they are few. Gaps say little of small things."""
        if not (value in self._probes and self._look.precise):
            return []
        elements = np.unique(self._marks.elements[self._probes[value].moves.any(axis=1)]).tolist()
        return [n for n in elements if n > 1] if len(elements) <= _FEW else []

    def _box(self, mark: int) -> Box:
        """The background of `html` or `body` fills the window, however small they are."""
        root = mark in self._boxes[:2]
        return (0, 0, *self._size) if root else self._look.box_in_reference(mark)

    def _weight(self, box: Box) -> float:
        left, top, right, bottom = box
        rows = self._sums[bottom], self._sums[top]
        return float(rows[0][right] - rows[0][left] - rows[1][right] + rows[1][left]) / 48

    def _suspect(self, value: Value, parts: Parts) -> Suspect | None:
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
        blame *= _IF_ZERO if isinstance(value, Amount) and not value.amount else 1
        # Browsers differ in details such as underlines.
        least = _MIN_WEIGHT / 2 if self._look.precise else _MIN_WEIGHT_IF_FOREIGN
        return Suspect(value, mark, box, blame) if blame > least else None

    def _places(self, element: int, part: str) -> Iterator[tuple[int, Box]]:
        mark = self._boxes[element]
        left, top, right, bottom = box = self._box(mark)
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

    def worst_part(self, box: Box) -> Box:
        box = padded(box, 10, self._size)
        width, height = (min(own, most) for own, most in zip(size_of(box), _PATCH, strict=True))
        xs = np.unique(np.linspace(box[0], box[2] - width, 9).astype(int)).tolist()
        ys = np.unique(np.linspace(box[1], box[3] - height, 17).astype(int)).tolist()
        return max(((x, y, x + width, y + height) for x in xs for y in ys), key=self._weight)


def _may_paint(value: Value) -> bool:
    """Spacing is left to the layout, unless it is that of a pseudo-element, which has no marks."""
    spacing = _SPACING.search(value.declaration.name)
    return not spacing or bool(re.search("before|after", value.declaration.rule.selector))
