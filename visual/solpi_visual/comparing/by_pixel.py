"""Compare two pictures by their pixels alone."""

from collections.abc import Sequence
from typing import Literal

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL.Image import Image as Picture

from solpi.toolkit import images
from solpi_visual.comparing import align, difference
from solpi_visual.comparing.findings import MAX_REGIONS_SHOWN, Comparison
from solpi_visual.comparing.regions import regions
from solpi_visual.imaging import drawing, geometry
from solpi_visual.imaging.arrays import Array, largest_channel, shrunk
from solpi_visual.imaging.geometry import Box


class ByPixel:
    """A pixel comparison's `result`, and a `picture` of it."""

    def __init__(
        self,
        wanted: Picture,
        actual: Picture,
        sensitivity: float = 1,
        ignore: Sequence[Box] = (),
    ) -> None:
        self._notes: list[str] = []
        self._wanted = self._opaque(wanted, actual, "reference")
        self._actual = self._opaque(actual, wanted, "render")
        self.pictures = self._wanted, self._actual
        self._score: Array | None = None
        self.result = self._examine(sensitivity, list(ignore))

    def _opaque(self, picture: Picture, other: Picture, name: str) -> Picture:
        """Remove transparency. If `other` is opaque, use its median colour in those areas."""
        if picture.mode != "RGBA" or other.mode == "RGBA":
            return images.flatten(picture)
        clear = np.asarray(picture.getchannel("A").resize((64, 64))) < 128
        behind = np.asarray(other.resize((64, 64), Pillow.Resampling.NEAREST))[clear]
        colour = (
            "#" + bytes(np.median(behind, axis=0).astype(np.uint8)).hex()
            if len(behind)
            else "white"
        )
        self._notes.append(f"The {name} has transparency, and was laid over {colour}.")
        return images.flatten(picture, colour)

    def _examine(self, sensitivity: float, ignore: list[Box]) -> Comparison:
        sizes = self._actual.size, self._wanted.size
        if sizes[0] != sizes[1]:
            self._notes.append(
                "The render is {}x{} and the reference {}x{}.".format(*sizes[0], *sizes[1])
            )
        unaligned = Comparison("unaligned", *sizes, notes=tuple(self._notes))
        if not geometry.same_shape(*sizes):
            return unaligned
        wanted, actual = self._at_one_size()
        error = round(
            cv2.norm(shrunk(wanted, 4), shrunk(actual, 4), cv2.NORM_L1) / (actual.size / 16), 3
        )
        motion = align.motion(wanted, actual)
        if motion.shift and not align.explains(motion.shift, wanted, actual):
            motion = align.Motion()
        lost = motion.other_view or (
            motion.agreement < 0.25 and _share_changed(wanted, actual) > 0.3
        )
        if lost and not align.edges_coincide(wanted, actual):
            return Comparison("unaligned", *sizes, error=error, notes=unaligned.notes)
        wanted = align.unshifted(wanted, actual, motion.shift) if motion.shift else wanted
        if sizes[0] != sizes[1] or any(value % 1 for value in motion.shift or ()):
            # Blur away the artefacts of resampling.
            sigma = 1.2 * max(1, sizes[0][0] / sizes[1][0])
            wanted, actual = (cv2.GaussianBlur(p, (0, 0), sigma) for p in (wanted, actual))
        if gain := align.exposure(wanted, actual):
            # Only ever brighten, so that both clip to white alike.
            factors = np.array(gain)
            wanted, actual = (
                align.exposed(wanted, np.maximum(1, 1 / factors)),
                align.exposed(actual, np.maximum(1, factors)),
            )
        found = difference.find(
            wanted, actual, sensitivity, [*ignore, *_uncovered(motion.shift, sizes[0])]
        )
        self._score = found.score
        listed = regions(found, wanted, actual) if found.patches else ()
        verdict: Literal["same", "different"] = (
            "different" if listed or motion.shift or gain else "same"
        )
        return Comparison(verdict, *sizes, listed, motion.shift, gain, error, unaligned.notes)

    def _at_one_size(self) -> tuple[Array, Array]:
        """At the render's size, and with no more detail than the smaller of the two has."""
        size = self._actual.size
        least = min(size, self._wanted.size)
        wanted, actual = (
            p if p.size == least else p.resize(least) for p in (self._wanted, self._actual)
        )
        return np.asarray(wanted if least == size else wanted.resize(size)), np.asarray(
            actual if least == size else actual.resize(size)
        )

    def picture(self) -> Picture:
        """Reference, render and difference with numbered regions; if unaligned, the first two."""
        if self._score is None:
            return drawing.sheet([("reference", self._wanted), ("render", self._actual)], 2)
        heat = cv2.applyColorMap(
            cv2.convertScaleAbs(np.log2(np.maximum(self._score, 0.5) * 2), alpha=64),
            cv2.COLORMAP_INFERNO,
        )
        panels = {
            "reference": self._wanted.resize(self._actual.size, Pillow.Resampling.BOX),
            "render": self._actual,
            "difference": Pillow.fromarray(cv2.cvtColor(heat, cv2.COLOR_BGR2RGB)),
        }
        boxes = [region.bbox for region in self.result.regions[:MAX_REGIONS_SHOWN]]
        return drawing.sheet(
            [(name, drawing.numbered(p, boxes, 3)) for name, p in panels.items()], 3
        )


def _share_changed(wanted: Array, actual: Array) -> float:
    return float((largest_channel(cv2.absdiff(shrunk(wanted, 4), shrunk(actual, 4))) > 10).mean())


def _uncovered(shift: tuple[float, float] | None, size: tuple[int, int]) -> list[Box]:
    """The strips along the edges that a shift leaves without a counterpart."""
    dx, dy = (int(abs(value)) + 3 for value in shift or (0, 0))
    width, height = size
    strips: list[Box] = []
    if shift and shift[0]:
        strips += [(0, 0, dx, height), (width - dx, 0, width, height)]
    if shift and shift[1]:
        strips += [(0, 0, width, dy), (0, height - dy, width, height)]
    return strips
