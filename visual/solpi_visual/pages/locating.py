"""Find a page's words and pictures in the reference, each near where the one before was found."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from solpi_visual.imaging.arrays import Array, size_of_array, window
from solpi_visual.imaging.geometry import Box, padded, size_of, union
from solpi_visual.pages.marks import Marks

Point = tuple[float, float]
SURE, LIKELY = 0.93, 0.8
"""Correlations."""
_SCALES = tuple(np.geomspace(0.58, 1.72, 23).tolist())
_PERFECT, _FINE_SCALES = 0.995, tuple(np.geomspace(0.85, 1 / 0.85, 33).tolist())
_REACH, _AFAR = (400, 260), (100, 1500)
_NEAR, _SHORT, _RUN, _PICTURE = 3, 24, 130, 70
_PER_PIXEL = 0.0004
"""How much correlation a match may give up to be a pixel nearer."""


@dataclass(frozen=True)
class Match:
    offset: Point
    """Of the mark's centre."""
    scale: float
    likeness: float


class Ink:
    """A picture's brightness, softened so that another rasteriser's glyphs look alike."""

    def __init__(self, pixels: Array) -> None:
        self.full = cv2.GaussianBlur(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (0, 0), 0.8)
        self.half = cv2.resize(self.full, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        self.size = size_of_array(pixels)


class Locator:
    def __init__(
        self, marks: Marks, layout: Array, render: Ink, reference: Ink, hidden: set[int]
    ) -> None:
        self._marks, self._render, self._reference = marks, render, reference
        self._centres = (layout[:, :2] + layout[:, 2:4]) / 2
        self.boxes = {
            int(n): box
            for n in np.flatnonzero(marks.kinds != "box")
            if n not in hidden and (box := self._visible(layout[n], marks.kinds[n] == "word"))
        }
        """The part of each visible mark that is looked for."""
        self.found: dict[int, Match] = {}
        self._scales: dict[float, float] = {}
        for mark in self.boxes:
            self._locate(mark)
        for mark, after in zip(reversed(self.boxes), [-1, *reversed(self.boxes)], strict=False):
            if after in self.found:
                self._look_beside(mark, after)

    def _look_beside(self, mark: int, after: int) -> None:
        """A short word may have been missed, or mistaken for a part of another."""
        own, beside = self.found.get(mark), self._beside(mark, after)
        if own and (own.likeness > _PERFECT or math.dist(own.offset, beside) < 2 * _NEAR):
            return
        match = self._near(mark, beside, self.found[after].scale)
        if match and match.likeness > (own.likeness + 0.01 if own else LIKELY):
            self.found[mark] = match

    def _visible(self, rect: Array, word: bool) -> Box | None:
        left, top, right, bottom = rect[:4].tolist()
        # A word's box reaches into the lines around it. Of a large picture, the middle will do.
        dx, dy = (
            (0, (bottom - top) * 0.08)
            if word
            else (max(0, (right - left) / 2 - _PICTURE), max(0, (bottom - top) / 2 - _PICTURE))
        )
        box = round(left + dx), round(top + dy), round(right - dx), round(bottom - dy)
        if min(size_of(box)) < 5 or padded(box, 0, self._render.size) != box:
            return None
        return box if cv2.meanStdDev(self._render.full[window(box)])[1][0, 0] > 2.5 else None

    def _locate(self, mark: int) -> None:
        guesses = list(self._guesses(mark))
        # Where the reference is cut off, a repeated word would be found in an earlier place.
        below = self.boxes[mark][3] + guesses[0][0][1] > self._reference.size[1]
        if below and size_of(self._run(mark))[0] < 3 * _SHORT:
            return
        tried = (self._near(mark, *guess) for guess in guesses[: 1 if below else None])
        best = None
        for match in filter(None, tried):
            best = match if not best or match.likeness > best.likeness else best
            if best.likeness > SURE:
                break
        if not (best and best.likeness > SURE):
            far = self._search(mark)
            far = far if far and far.likeness > SURE else self._search_afar(mark) or far
            best = far if far and (not best or far.likeness > best.likeness + 0.03) else best
        if best and best.likeness < _PERFECT and self._marks.kinds[mark] != "word":
            sizes = (self._near(mark, best.offset, best.scale * step) for step in _FINE_SCALES)
            best = max([best, *filter(None, sizes)], key=lambda match: _merit(match, match.offset))
        if best and below and (best.likeness < _PERFECT - 0.02 or self._is_taken(mark, best)):
            return
        if best and best.likeness > LIKELY:
            self.found[mark], self._scales[self._font(mark)] = best, best.scale

    def _is_taken(self, mark: int, match: Match) -> bool:
        x, y = (self._centres[mark] + match.offset).tolist()
        places = ((self.boxes[n], other.offset) for n, other in self.found.items())
        return any(b[0] < x - dx < b[2] and b[1] < y - dy < b[3] for b, (dx, dy) in places)

    def _font(self, mark: int) -> float:
        word = self._marks.kinds[mark] == "word"
        return self._marks.outlines[int(self._marks.elements[mark])][3] if word else -1

    def _guesses(self, mark: int) -> Iterator[tuple[Point, float]]:
        recent = [n for n, _ in zip(reversed(self.found), range(40), strict=False)]
        for other in recent[:1]:
            scale = self.found[other].scale if self._font(other) == self._font(mark) else 1
            yield self._beside(mark, other), scale
        offsets = (self.found[n].offset for n in recent)
        coarse = [(x, y) for dx, y in offsets for x in (round(dx / 4) * 4, 0)] + [(0, 0)]
        for offset in list(dict.fromkeys((x, round(y / 2) * 2) for x, y in coarse))[:6]:
            yield offset, 1

    def _beside(self, mark: int, other: int) -> Point:
        """The offset that `mark` has if it keeps its place beside `other`."""
        match, (dx, dy) = self.found[other], (self._centres[mark] - self._centres[other]).tolist()
        return match.offset[0] + dx * (match.scale - 1) * (abs(dy) < 3), match.offset[1]

    def _near(self, mark: int, offset: Point, scale: float) -> Match | None:
        return self._match(mark, self.boxes[mark], offset, scale, (_NEAR, _NEAR))

    def _search(self, mark: int) -> Match | None:
        """Look far and at all sizes: for the words that follow too, and then for the word alone."""
        last = next(reversed(self.found), None)
        offset = (0, self.found[last].offset[1]) if last is not None else (0, 0)
        if self._centres[mark][1] + offset[1] - _REACH[1] > self._reference.size[1]:
            return None
        first = last is None or self._marks.elements[last] != self._marks.elements[mark]
        known = (1, self._scales.get(self._font(mark), 1))
        reach = (_REACH[0] if first else self._reference.size[0], _REACH[1] if first else 90)
        best = None
        for box in dict.fromkeys([self._run(mark), self.boxes[mark]]):
            if size_of(box)[0] < _SHORT and not first:
                continue
            for scales in (known, _SCALES) if self._opens_element(mark) else (known,):
                match = self._sweep(mark, box, offset, scales, reach)
                best = match if match and (not best or match.likeness > best.likeness) else best
                if best and best.likeness > SURE:
                    return best
            if best and best.likeness > LIKELY + 0.05:
                return best
        return best if best and best.likeness > LIKELY + 0.08 else None

    def _search_afar(self, mark: int) -> Match | None:
        """Past a whole section that one side lacks. Only a long run of words is safe so far off."""
        run, last = self._run(mark), next(reversed(self.found), None)
        if size_of(run)[0] < _RUN or not self._opens_element(mark):
            return None
        dy = 0 if last is None else self.found[last].offset[1]
        match = self._sweep(mark, run, (0, dy), (1,), _AFAR)
        # Above what was last found, it would be a repeat of the same words.
        floor = 0 if last is None else self.boxes[last][1] + dy
        sure = match and match.likeness > _PERFECT - 0.025 and run[3] + match.offset[1] > floor
        return match if sure else None

    def _opens_element(self, mark: int) -> bool:
        """A font's size is only sought for an element's first few words."""
        return bool(mark < 4 or self._marks.elements[mark - 4] != self._marks.elements[mark])

    def _run(self, mark: int) -> Box:
        box, elements = self.boxes[mark], self._marks.elements
        for other in range(mark + 1, min(mark + 6, len(elements))):
            more = self.boxes.get(other)
            if size_of(box)[0] < _RUN and more and elements[other] == elements[mark]:
                box = union(box, more) if more[1] == box[1] else box
        return box

    def _sweep(
        self, mark: int, box: Box, offset: Point, scales: Sequence[float], reach: tuple[int, int]
    ) -> Match | None:
        """Search at half the resolution, then refine the best few."""
        rough = (self._match(mark, box, offset, s, reach, half=True) for s in {*scales})
        ranked = sorted(filter(None, rough), key=lambda match: -_merit(match, offset))
        fine = (
            self._match(mark, box, match.offset, match.scale * step, (_NEAR, _NEAR))
            for match in ranked[:3]
            for step in ((1, 0.984, 1.016) if len(scales) > 2 else (1,))
        )
        return max(filter(None, fine), key=lambda match: _merit(match, offset), default=None)

    def _match(
        self,
        mark: int,
        box: Box,
        offset: Point,
        scale: float,
        reach: tuple[int, int],
        half: bool = False,
    ) -> Match | None:
        """The best place within `reach` of `offset` for `box`, scaled about the mark's centre."""
        unit, field = (2, self._reference.half) if half else (1, self._reference.full)
        centre, size = self._centres[mark].tolist(), [s * scale / unit for s in size_of(box)]
        width, height = map(round, size)
        # Where the pattern's corner lies if the offset is nil.
        corner = [
            (centre[i] + (box[i] - centre[i]) * scale) / unit + (size[i] - round(size[i])) / 2
            for i in (0, 1)
        ]
        x, y = (round(corner[i] + offset[i] / unit) for i in (0, 1))
        dx, dy = reach[0] // unit, reach[1] // unit
        area = padded((x - dx, y - dy, x + width + dx, y + height + dy), 0, size_of_array(field))
        if min(width, height) < 3 or size_of(area)[0] < width or size_of(area)[1] < height:
            return None
        pattern = self._render.full[window(box)]
        if (width, height) != size_of(box):
            way = cv2.INTER_AREA if half else cv2.INTER_LINEAR
            pattern = cv2.resize(pattern, (width, height), interpolation=way)
        scores = cv2.matchTemplate(field[window(area)], pattern, cv2.TM_CCOEFF_NORMED)
        per_step = unit * _PER_PIXEL * min(1, _REACH[1] / reach[1])
        column, row = _best(scores, x - area[0], y - area[1], per_step)
        fraction, likeness = _peak(scores[row], column)
        x_moved = area[0] + column + fraction - corner[0]
        return Match((x_moved * unit, (area[1] + row - corner[1]) * unit), scale, likeness)


def _peak(scores: Array, at: int) -> tuple[float, float]:
    """Glyphs are placed to a fraction of a pixel along their line. A parabola finds where."""
    if not 0 < at < len(scores) - 1 or scores[at] > 0.99995:
        return 0, float(scores[at])
    left, middle, right = scores[at - 1 : at + 2].tolist()
    if middle <= max(left, right):
        return 0, middle
    fraction = (right - left) / (4 * middle - 2 * left - 2 * right)
    return fraction, middle + (right - left) * fraction / 4


def _best(scores: Array, x: int, y: int, per_step: float) -> tuple[int, int]:
    rows, columns = (np.arange(side, dtype=np.float32) for side in scores.shape)
    merit = scores - per_step * np.abs(rows - y)[:, None] - per_step / 2 * np.abs(columns - x)
    column, row = cv2.minMaxLoc(merit)[3]
    return column, row


def _merit(match: Match, expected: Point) -> float:
    dx, dy = (abs(match.offset[i] - expected[i]) for i in (0, 1))
    return match.likeness - _PER_PIXEL * (dx / 2 + dy) - 0.01 * (abs(match.scale - 1) > 0.001)
