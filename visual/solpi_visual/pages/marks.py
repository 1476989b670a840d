"""Marks: the words, pictures and boxes of a page, whose places a screenshot also shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from solpi_visual.imaging.arrays import Array

X, Y, WIDTH, HEIGHT, OUTER, INNER, COORDINATES = 0, 1, 2, 3, 4, 8, 12
"""A mark's coordinates: its centre and size, then four edges outside and inside its border."""


@dataclass(frozen=True, eq=False)
class Marks:
    """In the order of the document. Each element has a box or a picture, and then its words."""

    kinds: Array
    elements: Array
    texts: Sequence[str]
    names: Sequence[str]
    """These and what follows are by element."""
    outlines: Sequence[tuple[bool, float, bool, float]]
    """Whether it is filled, its radius, whether that is in percent, and its font size."""

    @classmethod
    def of(cls, listed: Sequence[Any], names: Sequence[str], outlines: Sequence[Any]) -> Self:
        kinds, elements, texts = zip(*listed, strict=True) if listed else ((), (), ())
        return cls(np.array(kinds, str), np.array(elements, int), texts, names, outlines)

    def __len__(self) -> int:
        return len(self.kinds)

    def name(self, mark: int) -> str:
        return self.names[int(self.elements[mark])]

    def radius(self, mark: int, layout: Array) -> float:
        _, radius, percent, _ = self.outlines[int(self.elements[mark])]
        side = float((layout[mark, 2:4] - layout[mark, :2]).min())
        return min(side / 2, (radius or 0) * (side / 100 if percent else 1))


def coordinates(layouts: Array, snapped: bool = True) -> Array:
    """Where the browser paints each mark: edges and baselines snap to whole pixels."""
    boxes = layouts[..., :4]
    edges = np.floor(boxes + 0.5) if snapped else boxes
    centre = (boxes[..., :1] + boxes[..., 2:3]) / 2, (edges[..., 1:2] + edges[..., 3:]) / 2
    inner = edges + layouts[..., 4:] * np.array([1, 1, -1, -1], np.float32)
    return np.concatenate([*centre, boxes[..., 2:] - boxes[..., :2], edges, inner], axis=-1)
