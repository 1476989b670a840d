"""Compare two pictures by their pixels alone."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL.Image import Image as Picture

from solpi_visual.comparing import align, difference, transparency
from solpi_visual.comparing.findings import MAX_REGIONS_SHOWN, Comparison, Region
from solpi_visual.comparing.graphics import by_element, changed_pixels, flatness, rows
from solpi_visual.comparing.regions import regions
from solpi_visual.imaging import drawing, geometry
from solpi_visual.imaging.arrays import Array, as_array, shrunk, window
from solpi_visual.imaging.geometry import Box, Size

_SCREEN_DENSITIES = 1, 1.25, 1.5, 2, 3
_CHANGED = 5
"""The score that a graphic's changed pixels are drawn with."""
_SAME_TOP = 32
"""So many identical first rows show that two pictures are of one page."""


class ByPixel:
    """A pixel comparison's `result`, and a `picture` of it."""

    def __init__(
        self,
        wanted: Picture,
        actual: Picture,
        sensitivity: float = 1,
        ignore: Sequence[Box] = (),
    ) -> None:
        self._wanted, self._actual, notes = transparency.opaque(wanted, actual)
        self.pictures = self._wanted, self._actual
        self._sensitivity, self._ignore = sensitivity, list(ignore)
        self._score: Array | None = None
        if actual.size != wanted.size:
            sizes = *actual.size, *wanted.size
            notes.append("The render is {}x{} and the reference {}x{}.".format(*sizes))
        unaligned = Comparison("unaligned", actual.size, wanted.size, notes=tuple(notes))
        self.result = self._examine(unaligned)

    def _examine(self, unaligned: Comparison) -> Comparison:
        size, wanted_size = unaligned.size, unaligned.reference_size
        density = max(size[0], wanted_size[0]) / min(size[0], wanted_size[0])
        height = max(1, round(wanted_size[1] * size[0] / wanted_size[0]))
        if abs(height - size[1]) >= density and round(density, 2) in _SCREEN_DENSITIES:
            wanted, actual = self._at_one_width(height)
            if _are_pages(wanted, actual, density):
                found = self._of_graphics(wanted, actual, density > 1, rows.match(wanted, actual))
                return _judged(replace(unaligned, regions=found, error=_error(wanted, actual)))
        if not geometry.same_shape(size, wanted_size):
            return unaligned
        return self._of_one_size(*self._at_one_width(size[1]), unaligned)

    def _of_one_size(self, wanted: Array, actual: Array, unaligned: Comparison) -> Comparison:
        result = replace(unaligned, error=_error(wanted, actual))
        resampled = result.size != result.reference_size
        graphics = flatness.are_graphics(wanted, actual)
        layout = graphics and flatness.has_text(wanted) and flatness.has_text(actual)
        shift, lost = align.shift(wanted, actual)
        # A page that seems shifted up or down has more or fewer rows somewhere.
        if layout and not (shift and shift[0]) and (matched := rows.match(wanted, actual)).gaps:
            found = self._of_graphics(wanted, actual, resampled, matched)
            return _judged(replace(result, regions=found))
        if lost and not layout:
            return result
        if shift:
            wanted = align.unshifted(wanted, actual, shift)
            self._ignore += _uncovered(shift, result.size)
            resampled |= any(value % 1 for value in shift)
        if resampled and not graphics:  # Blur away the artefacts of resampling.
            sigma = 1.2 * max(1, result.size[0] / result.reference_size[0])
            wanted, actual = (cv2.GaussianBlur(p, (0, 0), sigma) for p in (wanted, actual))
        if gain := align.exposure(wanted, actual):
            wanted, actual = align.equally_exposed(wanted, actual, gain)
        if graphics:
            found = self._of_graphics(wanted, actual, resampled)
        else:
            found = self._of_scenes(wanted, actual)
        return _judged(replace(result, regions=found, shift=shift, exposure=gain))

    def _of_graphics(
        self, wanted: Array, actual: Array, resampled: bool, matched: rows.Rows | None = None
    ) -> tuple[Region, ...]:
        matched = matched or rows.Rows.in_place(len(wanted), len(actual))
        changed = changed_pixels.find(
            matched.moved(wanted, actual), actual, self._sensitivity, resampled
        )
        for box in self._ignore:
            changed.mask[window(box)] = 0
        self._score = changed.mask
        return by_element.regions(wanted, actual, matched, changed, self._ignore)

    def _of_scenes(self, wanted: Array, actual: Array) -> tuple[Region, ...]:
        found = difference.find(wanted, actual, self._sensitivity, self._ignore)
        self._score = found.score
        return regions(found, wanted, actual) if found.patches else ()

    def _at_one_width(self, height: int) -> tuple[Array, Array]:
        """At the render's width, and with no more detail than the narrower of the two has."""
        width, least = self._actual.width, min(self._actual.width, self._wanted.width)
        wanted, actual = (
            as_array(_resized(_resized(p, (least, max(1, round(h * least / width)))), (width, h)))
            for p, h in ((self._wanted, height), (self._actual, self._actual.height))
        )
        return wanted, actual

    def picture(self) -> Picture:
        """Reference, render and difference with numbered regions; if unaligned, the first two."""
        if self._score is None:
            return drawing.sheet([("reference", self._wanted), ("render", self._actual)], 2)
        render = drawing.fitted(self._actual, 3)
        zoom = render.height / self._actual.height * self._actual.width / self._wanted.width
        size = render.width, max(1, round(self._wanted.height * zoom))
        reference = self._wanted.resize(size, Pillow.Resampling.BOX)
        panels = {
            "reference": reference.crop((0, 0, *render.size)),
            "render": render,
            "difference": _heat(self._score, render.size),
        }
        boxes = [region.bbox for region in self.result.regions[:MAX_REGIONS_SHOWN]]
        return drawing.sheet(
            [(n, drawing.numbered(p, boxes, 3, self._actual.width)) for n, p in panels.items()], 3
        )


def _resized(picture: Picture, size: Size) -> Picture:
    return picture if picture.size == size else picture.resize(size)


def _are_pages(wanted: Array, actual: Array, density: float) -> bool:
    """Whether pictures of different heights are pages, and not views through different cameras."""
    if density > 1:
        return flatness.are_graphics(wanted, actual) and flatness.has_text(wanted)
    same_top = np.array_equal(wanted[:_SAME_TOP], actual[:_SAME_TOP])
    return same_top or flatness.are_graphics(wanted, actual)


def _judged(result: Comparison) -> Comparison:
    differs = result.regions or result.shift or result.exposure
    return replace(result, verdict="different" if differs else "same")


def _error(wanted: Array, actual: Array) -> float:
    one, other = (shrunk(p[: min(len(wanted), len(actual))], 4) for p in (wanted, actual))
    return round(cv2.norm(one, other, cv2.NORM_L1) / one.size, 3)


def _heat(score: Array, size: Size) -> Picture:
    # Each pixel shows the worst of those it stands for, so that thin differences stay visible.
    worst = cv2.dilate(score, np.ones((max(1, score.shape[1] // size[0]),) * 2, np.uint8))
    small = cv2.resize(worst, size, interpolation=cv2.INTER_NEAREST).astype(np.float32)
    small *= _CHANGED if score.dtype == np.uint8 else 1
    levels = cv2.convertScaleAbs(np.log2(np.maximum(small, 0.5) * 2), alpha=64)
    return Pillow.fromarray(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)[..., ::-1])


def _uncovered(shift: tuple[float, float], size: Size) -> list[Box]:
    """The strips along the edges that a shift leaves without a counterpart."""
    dx, dy = (int(abs(value)) + 3 for value in shift)
    width, height = size
    strips: list[Box] = []
    if shift[0]:
        strips += [(0, 0, dx, height), (width - dx, 0, width, height)]
    if shift[1]:
        strips += [(0, 0, width, dy), (0, height - dy, width, height)]
    return strips
