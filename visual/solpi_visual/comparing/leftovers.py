"""Describe what no value of a page explains: things that are missing, extra, moved or different."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from solpi_visual.comparing.page_findings import PageRegion
from solpi_visual.imaging.arrays import LINEAR, Array, box_of, size_of_array, window
from solpi_visual.imaging.geometry import Box, contains, overlap, padded, size_of, union
from solpi_visual.pages.calibration import scaled
from solpi_visual.pages.locating import LIKELY
from solpi_visual.pages.looks import Look, shifted, weight
from solpi_visual.pages.marks import COORDINATES, WIDTH

_JOIN = 25, 13
"""Differences this near each other are one: the words of a line, and the lines of a paragraph."""
_LONG_RUN = 20
_MIN_WEIGHT, _MIN_WEIGHT_IF_FOREIGN, _MAX_REGIONS = 2.5, 25, 200


class Leftovers:
    def __init__(self, look: Look, sensitivity: float) -> None:
        self._look, self._marks, self._sensitivity = look, look.viewer.marks, sensitivity
        self._size = size_of_array(look.viewer.reference)
        self._boxes = np.array([look.box_in_reference(n) for n in range(len(self._marks))])

    def regions(self) -> list[PageRegion]:
        """What is missing or extra comes first, since it moves other things."""
        things = [*self._extra()]
        things += [r for r in self._patches() if not any(_covers(t.bbox, r.bbox) for t in things)]
        causes = [r.bbox for r in things if r.changes != ("differs",)]
        moved = [r for r in self._gaps() if not any(_is_near(r.bbox, box) for box in causes)]
        ranked = sorted([*things, *moved], key=lambda region: region.changes == ("differs",))
        alike: dict[tuple[str, ...], list[PageRegion]] = defaultdict(list)
        for region in ranked:
            alike[region.detail, *region.changes].append(region)
        return [_as_one(group) for group in alike.values()]

    def _region(self, box: Box, change: str, mark: int, detail: str) -> PageRegion:
        box = padded(box, 0, self._size)
        have, want = self._colours(box, mark)
        light = LINEAR[np.array([want, have])] + 1e-3
        gain = tuple(round(each, 3) for each in (light[0] / light[1]).tolist())
        colours = f"#{bytes(have).hex()}", f"#{bytes(want).hex()}"
        if change == "differs" and np.abs(np.subtract(have, want)).max() > 3:
            detail += ", colour {} -> {}".format(*colours)
        box = scaled(box, self._look.viewer.page.tab.window.ratio)
        return PageRegion(
            box, (change,), *colours, gain, element=self._marks.name(mark), detail=detail
        )

    def _pixels(self, box: Box, mark: int) -> tuple[Array, Array]:
        look = self._look
        own = padded(shifted(box, *(-look.offsets[mark]).tolist()), 0, size_of_array(look.render))
        return look.render[window(own)], look.viewer.reference[window(box)]

    def _colours(self, box: Box, mark: int) -> list[list[int]]:
        samples = (each[::3, ::3].reshape(-1, 3) for each in self._pixels(box, mark))
        return [np.median(s, axis=0).astype(int).tolist() if len(s) else [0, 0, 0] for s in samples]

    def _label(self, mark: int) -> str:
        words = np.flatnonzero(self._marks.elements == self._marks.elements[mark])[1:5]
        text = " ".join(self._marks.texts[word] for word in words)
        return f'{self._marks.name(mark)} "{text}"' if text else self._marks.name(mark)

    def _extra(self) -> Iterator[PageRegion]:
        """Runs of words and pictures that the reference does not show."""
        look, runs = self._look, [list[int]()]
        for mark in look.locator.boxes:
            shown = self._boxes[mark][3] + _JOIN[0] < self._size[1] and not look.ignored[mark]
            if shown and self._is_lost(mark):
                runs[-1].append(mark)
            elif runs[-1]:
                runs.append([])
        sure = look.exact or look.least_likeness > LIKELY + 0.1
        for run in filter(None, runs):
            if sure or len("".join(self._marks.texts[mark] for mark in run)) > _LONG_RUN:
                box = union(*(look.box_in_reference(mark) for mark in run))
                text = " ".join(self._marks.texts[mark] for mark in run[:8]).strip()
                what = f'{self._marks.name(run[0])} "{text}"' if text else self._marks.name(run[0])
                if min(size_of(box := padded(box, 0, self._size))) > 0:
                    replaced = (
                        run[0] in look.locator.found
                        or weight(look.residual[window(box)]) > _MIN_WEIGHT
                    )
                    if not text and not replaced and overlap(box, look.locator.boxes[run[0]]):
                        continue
                    how = (
                        "the reference has something else for"
                        if replaced
                        else "the reference lacks"
                    )
                    yield self._region(
                        box, "differs" if replaced else "extra", run[0], f"{how} {what}"
                    )

    def _is_lost(self, mark: int) -> bool:
        """Where pixels cannot be trusted, a poor match shows that a word is another."""
        look, match = self._look, self._look.locator.found.get(mark)
        if not match or look.exact or not self._marks.texts[mark]:
            return not match
        return match.likeness < look.least_likeness

    def _patches(self) -> Iterator[PageRegion]:
        residual = self._look.residual
        mask = (residual > 4 / self._sensitivity).view(np.uint8)
        _, _, stats, _ = cv2.connectedComponentsWithStats(
            cv2.dilate(mask, np.ones(_JOIN[::-1], "u1"))
        )
        boxes = [box_of(cv2.boundingRect(mask[window(box)]), box) for box in map(box_of, stats[1:])]
        weights = {box: weight(residual[window(box)] * mask[window(box)]) for box in boxes}
        least = (_MIN_WEIGHT if self._look.exact else _MIN_WEIGHT_IF_FOREIGN) / self._sensitivity
        for box in sorted(boxes, key=lambda box: -weights[box])[:_MAX_REGIONS]:
            if weights[box] > least:
                yield self._patch(box)

    def _patch(self, box: Box) -> PageRegion:
        elements = np.flatnonzero(self._marks.kinds != "word")
        own = self._boxes[elements]
        around = ((own[:, :2] <= np.add(box[:2], 4)) & (own[:, 2:] >= np.subtract(box[2:], 4))).all(
            axis=1
        )
        areas = np.where(around, (own[:, 2:] - own[:, :2]).prod(axis=1), np.inf)
        mark = int(elements[areas.argmin()])
        inked = (n for n in self._look.locator.boxes if overlap(box, tuple(self._boxes[n])))
        have, want = (cv2.meanStdDev(p)[1].max() if p.size else 0 for p in self._pixels(box, mark))
        if next(inked, None) is not None or (want < 3 * have and not self._is_inserted(box)):
            return self._region(box, "differs", mark, f"in {self._marks.name(mark)}")
        above = [n for n in self._look.locator.found if self._boxes[n][1] < box[3]]
        before = min(
            above, key=lambda n: np.abs(self._boxes[n][[0, 3]] - box[:2]).sum(), default=None
        )
        after = "" if before is None else f", after {self._label(before)}"
        return self._region(box, "missing", mark, f"something in {self._marks.name(mark)}{after}")

    def _is_inserted(self, box: Box) -> bool:
        """Whether the reference has rows there that the page lacks."""
        offsets, tops = self._look.offsets[:, 1], self._boxes[:, 1]
        found = [*self._look.locator.found]
        above = max((n for n in found if tops[n] < box[1]), key=lambda n: tops[n], default=None)
        below = min((n for n in found if tops[n] >= box[1]), key=lambda n: tops[n], default=None)
        start = 0 if above is None else offsets[above]
        return below is None or bool(offsets[below] - start > size_of(box)[1] / 2)

    def _gaps(self) -> Iterator[PageRegion]:
        look, gaps = self._look, self._look.gaps
        least = (1.5 if look.exact else 8) / self._sensitivity
        for index in np.flatnonzero(np.abs(look.errors) - gaps.slack > least):
            (own, coordinate), (other, _) = (
                divmod(int(end), COORDINATES) for end in gaps.ends[index]
            )
            mark, error = int(gaps.marks[own]), round(float(look.errors[index]))
            beside = int(gaps.marks[other]) if other >= 0 else None
            if beside is not None and self._marks.elements[beside] == self._marks.elements[mark]:
                continue  # A line that breaks elsewhere follows from something else.
            name, box = self._marks.name(mark), look.box_in_reference(mark)
            if coordinate in (WIDTH, WIDTH + 1):
                factor = look.locator.found[mark].scale
                yield self._region(box, "resized", mark, f"{name}: scale by {factor:.2f}")
            elif look.exact or (coordinate % 2 and self._marks.kinds[mark] != "word"):
                way = ("left of", "above")[coordinate % 2]
                to = "the page's edge" if beside is None else self._marks.name(beside)
                edge = "'s far edge" if coordinate % 4 > 1 else ""
                yield self._region(
                    box, "moved", mark, f"{error:+} px of space {way} {name}{edge}, to {to}"
                )


def _covers(one: Box, other: Box) -> bool:
    return contains(one, other, 4) or overlap(one, other) > 0.3


def _is_near(one: Box, other: Box) -> bool:
    return one[1] < other[3] + 80 and other[1] < one[3] + 80


def _as_one(group: list[PageRegion]) -> PageRegion:
    return (
        replace(group[0], detail=f"{group[0].detail} ({len(group)} places)")
        if group[1:]
        else group[0]
    )
