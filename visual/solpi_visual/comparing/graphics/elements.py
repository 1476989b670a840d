"""The parts of a graphic, and what is shared by the ways of finding them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from solpi_visual.comparing.colours import Colour, typical_colour
from solpi_visual.imaging.arrays import Array, box_of, largest_channel, size_of_array, window
from solpi_visual.imaging.geometry import Box, area_of, padded, size_of

Kind = Literal["ground", "solid", "frame", "plot", "mark"]
Edges = tuple[float, float, float, float]
"""Left, top, right and bottom, to a fraction of a pixel."""

_SCREEN = 1400
"""A picture several times this wide is taken to be drawn that many times larger."""
THIN, TALLEST_TEXT = 5, 100
"""In pixels of such a screen: the widest line, and the tallest line of text."""
MAX_OF_A_KIND = 4000


@dataclass(frozen=True, eq=False)
class Element:
    kind: Kind
    box: Box
    edges: Edges
    colour: Colour
    behind: Colour
    cover: Array
    """How much of each pixel of `box` it covers, from 0 to 255."""
    stroke: float = 0
    """How thick a frame's lines are."""

    @property
    def size(self) -> tuple[float, float]:
        return self.edges[2] - self.edges[0], self.edges[3] - self.edges[1]

    def ratio_to(self, other: "Element") -> tuple[float, float]:
        return other.size[0] / self.size[0], other.size[1] / self.size[1]

    @cached_property
    def mass(self) -> float:
        return float(cv2.sumElems(self.cover)[0]) / 255

    @cached_property
    def is_aliased(self) -> bool:
        return bool(((self.cover > 40) & (self.cover < 215)).sum() < 0.03 * self.mass)

    @cached_property
    def is_text(self) -> bool:
        """Whether it is a row of strokes."""
        height, width = self.cover.shape
        if self.kind != "mark" or height < 6 or width < 1.2 * height or self.is_sparse:
            return False
        middle = self.cover[height // 3 : height * 2 // 3 + 1] > 100
        strokes = (middle[:, 1:] & ~middle[:, :-1]).sum(axis=1).max()
        stems = ((self.cover > 100).sum(axis=0) > 0.4 * height).mean()
        return bool(strokes >= max(2, width / height) and stems > 0.08 and middle.mean() < 0.7)

    @property
    def is_sparse(self) -> bool:
        """Whether it is a thin line across a large box, such as a piece of a curve."""
        return bool(self.mass < 0.1 * self.cover.size)


def unit_of(picture: Array) -> int:
    return max(1, round(picture.shape[1] / _SCREEN))


def outer_contours(mask: Array) -> list[tuple[Box, Array]]:
    """Those of every connected area, even one within another. Largest first."""
    contours, tree = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    outer = [(box_of(cv2.boundingRect(c)), c) for n, c in enumerate(contours) if tree[0, n, 3] < 0]
    return sorted(outer, key=lambda each: -area_of(each[0]))


def inside_of(contour: Array, box: Box) -> Array:
    blank = np.zeros(size_of(box)[::-1], np.uint8)
    return cv2.drawContours(blank, [contour], -1, 1, cv2.FILLED, offset=(-box[0], -box[1]))


def distance_from(pixels: Array, colour: Colour) -> Array:
    return largest_channel(cv2.absdiff(pixels, np.array([*colour, 0], float)))


def rim_colour(pixels: Array) -> Colour:
    return typical_colour(np.vstack([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]))


def colour_around(picture: Array, box: Box) -> Colour:
    return rim_colour(picture[window(padded(box, 2, size_of_array(picture)))])
