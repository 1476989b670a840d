"""One look at the page with some edits: where its marks are in the reference, and what is left."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import cv2
import numpy as np

from solpi_visual.imaging.arrays import Array, size_of_array, window
from solpi_visual.imaging.geometry import Box, overlap, padded, union
from solpi_visual.pages.edges import EdgeLocator
from solpi_visual.pages.fidelity import (
    Fidelity,
    Word,
    difference,
    fidelity_of_pictures,
    fidelity_of_words,
)
from solpi_visual.pages.gaps import Gaps
from solpi_visual.pages.live import LivePage
from solpi_visual.pages.locating import LIKELY, Ink, Locator
from solpi_visual.pages.marks import HEIGHT, OUTER, WIDTH, Y, coordinates
from solpi_visual.pages.spaces import spaces
from solpi_visual.pages.values import Edits

_MAX_LEVELS = 48
"""A larger difference counts no more."""
_PIXELS_A_GAP = 150
_LONG_WORD, _FEW = 3, 0.05


class Viewer:
    """A live page beside its reference, which is in CSS pixels."""

    def __init__(self, page: LivePage, reference: Array, ignore: Sequence[Box] = ()) -> None:
        self.page, self.reference, self.ink, self.ignore = page, reference, Ink(reference), ignore
        # What the reference still shows may lie lower in a page with faults.
        self.limit = round(len(reference) * 1.1) + 300
        self.marks = page.survey(2 * self.limit)  # An edit may bring these up.

    def layout(self, edits: Edits) -> Array:
        return np.asarray(self.page.layouts([edits], np.arange(len(self.marks)))[0])


class Look:
    def __init__(self, viewer: Viewer, edits: Edits, fidelity: Fidelity | None = None) -> None:
        self.viewer, self.edits, self.layout = viewer, edits, viewer.layout(edits)
        width, height = size_of_array(viewer.reference)
        height = max(height, min(viewer.limit, viewer.page.tab.call("height")))
        self.render = viewer.page.picture(edits, (0, 0, width, height))
        self.now = coordinates(self.layout)
        self.locator = Locator(
            viewer.marks, self.layout, Ink(self.render), viewer.ink, viewer.page.hidden()
        )
        self.fidelity = self.shown_fidelity() if fidelity is None else fidelity
        self.exact = self.fidelity is Fidelity.EXACT
        self.precise = self.fidelity >= Fidelity.COMPRESSED
        """Whether places can be trusted to the pixel."""
        self.wanted = self._wanted()
        self.gaps = Gaps(viewer.marks, self.layout, self.wanted, self.precise)
        self.errors = self.gaps.errors(self.layout[None, self.gaps.marks])[0]
        pictures = self.render, viewer.reference
        self.spaces = list(
            spaces(self.gaps, self.errors, viewer.marks, self.now, self.wanted, pictures)
        )
        self.gaps.slack[[space.gap for space in self.spaces if space.occupied]] = np.inf
        self.cost = float(self.gaps.costs(self.errors).sum())

    def cost_with(self, edits: Edits) -> float:
        """Without a new screenshot."""
        layouts = self.viewer.page.layouts([edits], self.gaps.marks)
        return float(self.gaps.costs(self.gaps.errors(layouts)).sum())

    def _wanted(self) -> Array:
        wanted, marks = np.full_like(self.now, np.nan), self.viewer.marks
        for mark, match in self.locator.found.items():
            if 0 < len(marks.texts[mark]) <= _LONG_WORD and match.likeness < self.least_likeness:
                continue  # Such as "of", found in the "or" that took its place.
            wanted[mark, :2] = self.now[mark, :2] + match.offset
            # An icon's box can change while its glyph stays as it is.
            loose = marks.kinds[mark] == "icon" and abs(match.scale - 1) < 0.03
            sides = [WIDTH] if marks.kinds[mark] == "word" else [] if loose else [WIDTH, HEIGHT]
            wanted[mark, sides] = self.now[mark, sides] * match.scale
        edges = EdgeLocator(self.render, self.viewer.reference, self.fidelity)
        for mark, coordinate, at in list(edges.locate(marks, self.layout, self.now, wanted)):
            wanted[mark, coordinate] = at
        wanted[self.ignored] = np.nan
        return wanted

    @cached_property
    def ignored(self) -> Array:
        """Which marks have their centres in a box that the user leaves out."""
        boxes, centres = np.reshape(self.viewer.ignore, (-1, 1, 4)), self.now[:, :2]
        inside = (boxes[..., :2] <= centres) & (centres < boxes[..., 2:])
        return np.asarray(inside.all(axis=2).any(axis=0))

    @property
    def share_found(self) -> float:
        """Of the words that the reference can show, those found at about their size."""
        marks, rows = self.viewer.marks, len(self.viewer.reference)
        words = [n for n, box in self.locator.boxes.items() if marks.texts[n] and box[3] < rows]
        found = (self.locator.found.get(mark) for mark in words)
        return sum(bool(m and abs(m.scale - 1) < 0.2) for m in found) / len(words) if words else 1

    @property
    def likeness(self) -> float:
        return sum(match.likeness - LIKELY for match in self.locator.found.values())

    @cached_property
    def least_likeness(self) -> float:
        """Given how well most words match, one that matches less than this is another word."""
        words = [m.likeness for n, m in self.locator.found.items() if self.viewer.marks.texts[n]]
        return 0.985 - 12 * (1 - float(np.median(words or [0])))

    def shown_fidelity(self) -> Fidelity:
        reference, texts = self.viewer.reference, self.viewer.marks.texts
        boxes = {n: box for n, box in self.locator.boxes.items() if len(texts[n]) >= _LONG_WORD}
        if not boxes:
            return fidelity_of_pictures(self.render[: len(reference)], reference)
        words = [
            Word(
                self.render[window(box)],
                reference[window(shifted(box, *self.offset_of(n)))],
                match.likeness,
            )
            for n, box in boxes.items()
            if (match := self.locator.found.get(n))
        ]
        return fidelity_of_words(words)

    @property
    def jitters(self) -> bool:
        """Whether lines lie a pixel off here and there, as if fonts were measured otherwise."""
        vertical, size = self.gaps.ends[:, 0] % 2 == Y, np.abs(self.errors)
        return bool(np.count_nonzero(vertical & (size > self.gaps.slack + 0.4) & (size < 2.5)) > 2)

    @property
    def is_in_place(self) -> bool:
        """Whether nearly all words lie just where the reference has them."""
        moved = sum(self.offset_of(mark) != (0, 0) for mark in self.locator.found)
        return moved < _FEW * len(self.locator.found)

    def offset_of(self, mark: int) -> tuple[int, int]:
        dx, dy = self.locator.found[mark].offset
        return round(dx), round(dy)

    @cached_property
    def offsets(self) -> Array:
        """For each mark, its own offset or else that of the nearest mark that has one."""
        off = self.wanted - self.now
        own = np.where(np.isfinite(off[:, :2]), off[:, :2], off[:, OUTER : OUTER + 2])
        corners = self.layout[:, :2]
        for axis in (0, 1):
            known = np.flatnonzero(np.isfinite(own[:, axis]))
            for mark in np.flatnonzero(np.isnan(own[:, axis])):
                nearest = known[np.abs(corners[known] - corners[mark]).sum(axis=1).argsort()[:1]]
                own[mark, axis] = own[nearest, axis].sum()
        return np.asarray(own.round().astype(int))

    def box_in_reference(self, mark: int) -> Box:
        left, top, right, bottom = map(int, self.now[mark, OUTER : OUTER + 4])
        return shifted((left, top, right, bottom), *self.offsets[mark].tolist())

    @cached_property
    def residual(self) -> Array:
        """For each pixel of the reference, its difference from the render once that is in place."""
        reference = self.viewer.reference
        residual = np.full(reference.shape[:2], 255, np.uint8)
        for (dx, dy), box in self._areas():
            box = padded(box, 0, size_of_array(reference))
            if box[0] < box[2] and box[1] < box[3]:
                move = np.array([[1, 0, dx - box[0]], [0, 1, dy - box[1]]], np.float32)
                area, size = window(box), (box[2] - box[0], box[3] - box[1])
                moved = cv2.warpAffine(
                    self.render, move, size, None, cv2.INTER_NEAREST, cv2.BORDER_REPLICATE
                )
                residual[area] = cv2.min(
                    residual[area], difference(moved, reference[area], self.fidelity)
                )
        for box in (*self.viewer.ignore, *self._empty_spaces()):
            residual[window(box)] = 0
        residual[residual == 1] = 0  # The browser itself rounds a blend now up, now down.
        return residual

    def _empty_spaces(self) -> Iterator[Box]:
        """Their pixels differ only because the gap does, which is counted already."""
        lost = [self.box_in_reference(n) for n in self.locator.boxes if n not in self.locator.found]
        for space in self.spaces:
            if not (space.occupied or any(overlap(space.box, box) for box in lost)):
                yield space.box

    def _areas(self) -> list[tuple[tuple[int, int], Box]]:
        """Offsets, each with a part of the reference in which it may hold."""
        width, height = size_of_array(self.viewer.reference)
        columns = [Y, *range(OUTER + Y, self.now.shape[1], 2)]
        known = np.isfinite(self.wanted[:, columns])
        rows, moves = self.wanted[:, columns][known], (self.wanted - self.now)[:, columns][known]
        order = rows.argsort()
        bounds = [0, *rows[order].astype(int).tolist(), height]
        areas: dict[tuple[int, ...], list[Box]] = defaultdict(list)
        for n, dy in enumerate(moves[order].round().astype(int).tolist()):
            areas[0, dy, bounds[n + 1] // 300].append(
                (0, bounds[n] - 30, width, bounds[n + 2] + 30)
            )
        for mark in self.gaps.marks.tolist():
            if (offset := self.offsets[mark].tolist())[0] or not self.precise:
                box = self.box_in_reference(mark)
                areas[*offset, -1 - box[1] // 100].append(padded(box, 12, (width, height)))
        found = [((key[0], key[1]), union(*boxes)) for key, boxes in areas.items()]
        return found or [((0, 0), (0, 0, width, height))]

    @cached_property
    def loss(self) -> float:
        """In gaps: those that are wrong, and the pixels that differ."""
        return self.cost + self.differing / _PIXELS_A_GAP

    @cached_property
    def differing(self) -> float:
        return weight(self.residual)


def weight(difference: Array) -> float:
    """In pixels that differ clearly."""
    return float(np.minimum(difference, _MAX_LEVELS).sum()) / _MAX_LEVELS


def shifted(box: Box, dx: int, dy: int) -> Box:
    return box[0] + dx, box[1] + dy, box[2] + dx, box[3] + dy
