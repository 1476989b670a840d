"""Look for a shape at other sizes before calling it missing or extra.

Segmentation can miss it if, at its other size, it touches something of the same tint.
"""

from dataclasses import replace

import cv2
import numpy as np

from solpi_visual.comparing.colours import colour_gap, typical_colour
from solpi_visual.comparing.shapes import Shape
from solpi_visual.imaging.arrays import Array, largest_channel, shrunk, size_of_array, window
from solpi_visual.imaging.geometry import padded, size_of

_ALIKE = 0.6
_DETAIL = 90
"""A larger shape is sought at about this size, since the search grows with its area."""


def counterpart(shape: Shape, own: Array, other: Array) -> Shape | None:
    """Find `shape`, from the picture `own`, nearby in the picture `other`."""
    side, size = max(size_of(shape.bbox)), size_of_array(own)
    if (factor := side // _DETAIL) > 1:
        rough_shape = counterpart(
            shape.scaled(1 / factor), shrunk(own, factor), shrunk(other, factor)
        )
        return rough_shape and rough_shape.scaled(factor)
    box, around = padded(shape.bbox, 3, size), padded(shape.bbox, side, size)
    pattern = _edges(own[window(box)])
    field = np.pad(_edges(other[window(around)]), side)  # It may reach out of the frame.

    likeness, scale, at = _best_match(field, pattern)

    def there(x: float, y: float) -> tuple[float, float]:
        left, top = (around[i] - side + at[i] - box[i] * scale for i in (0, 1))
        return left + x * scale, top + y * scale

    left, top, right, bottom = map(round, (*there(*shape.bbox[:2]), *there(*shape.bbox[2:])))
    bbox = padded((left, top, right, bottom), 0, size)
    if likeness < _ALIKE or min(size_of(bbox)) < 4:
        return None
    colour = typical_colour(other[window(bbox)].reshape(-1, 3))
    sides = shape.size[0] * scale, shape.size[1] * scale
    found = replace(shape, bbox=bbox, centre=there(*shape.centre), size=sides, colour=colour)
    return found if colour_gap(colour, shape.colour) <= 14 else None


def _best_match(field: Array, pattern: Array) -> tuple[float, float, tuple[int, int]]:
    """The likeness, scale and corner: roughly at half size, then exactly around that place."""
    step = 2 if min(pattern.shape) >= 24 else 1
    small = shrunk(field, step), shrunk(pattern, step)
    _, rough, corner = max(_match(*small, scale) for scale in np.geomspace(0.55, 1.9, 16).tolist())
    slack = round(0.1 * max(pattern.shape) * rough) + 4
    left, top = (max(0, step * value - slack) for value in corner)
    height, width = (round(side * rough) + 2 * slack for side in pattern.shape)
    near = field[top : top + height, left : left + width]
    scales = np.linspace(0.95 * rough, 1.05 * rough, 11).tolist()
    likeness, scale, (x, y) = max(_match(near, pattern, scale) for scale in scales)
    return likeness, scale, (left + x, top + y)


def _match(field: Array, pattern: Array, scale: float) -> tuple[float, float, tuple[int, ...]]:
    scaled = cv2.resize(pattern, None, fx=scale, fy=scale)[: len(field), : field.shape[1]]
    _, best, _, at = cv2.minMaxLoc(cv2.matchTemplate(field, scaled, cv2.TM_CCOEFF_NORMED))
    return best, scale, tuple(at)


def _edges(pixels: Array) -> Array:
    soft = cv2.GaussianBlur(pixels, (0, 0), 1.2)
    edges = largest_channel(cv2.morphologyEx(soft, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))
    return np.minimum(edges, 14).astype(np.float32)
