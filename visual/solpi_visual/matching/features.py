"""The features of an image that outlines are matched against: directed edges and colours."""

from functools import cached_property

import cv2
import numpy as np

from solpi_visual.imaging.arrays import Array, size_of_array

DIRECTIONS = 12
FINE, MEDIUM, COARSE = 1.0, 2.5, 6.0
"""Tolerances: how many pixels an outline may be from an edge and still score."""
PALETTE = 64
_FAINT = 0.6
"""The gradient, in Lab units per pixel, that gets a belief of 0.5 in a plain area."""


def lab(pixels: Array) -> Array:
    return cv2.cvtColor(pixels.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)


def direction_of(normals: Array) -> Array:
    angles = np.arctan2(normals[..., 1], normals[..., 0])
    return np.asarray(np.rint(angles / np.pi * DIRECTIONS).astype(int) % DIRECTIONS)


class ImageFeatures:
    """Edge strength in each of `DIRECTIONS`, with a belief from 0 to 1 that the edge is real."""

    def __init__(self, pixels: Array) -> None:
        self.size, self.pixels, colours = size_of_array(pixels), pixels, lab(pixels)
        self.colours = cv2.GaussianBlur(colours, (0, 0), 1.2)
        self._gradients = np.stack([_gradient(colours, n) for n in range(DIRECTIONS)])
        across = np.roll(self._gradients, DIRECTIONS // 2, axis=0)
        clutter = [cv2.blur(gradient, (31, 31)) for gradient in self._gradients]
        clean = np.maximum(self._gradients - 0.8 * across, 0) ** 2
        faint = max(_FAINT, 3 * float(np.median(self._gradients[:, ::4, ::4])))
        self._belief = clean / (clean + faint**2 + np.square(clutter))
        self._fields: dict[float, Array] = {}

    def support(self, pixels: Array, directions: Array, tolerance: float) -> Array:
        """Score each pixel up to 1 for lying on an edge of its direction, less the local mean."""
        if tolerance not in self._fields:
            fields = [self._field(n, tolerance) for n in range(DIRECTIONS)]
            self._fields[tolerance] = np.pad(fields, ((0, 0), (1, 1), (1, 1)))
        field = self._fields[tolerance]
        return np.asarray(field.take(directions * field[0].size + self._places(pixels)))

    def colour_at(self, pixels: Array) -> Array:
        return np.asarray(self._bordered.take(self._places(pixels), axis=0))

    def swatch_at(self, pixels: Array) -> Array:
        """The palette index of the colour at each pixel; `PALETTE` itself outside the frame."""
        return np.asarray(self._swatches.take(self._places(pixels)))

    def nearest(self, pixels: Array, normals: Array, reach: float) -> tuple[Array, Array]:
        """Return the distance along each normal to the likeliest edge, and the belief in it."""
        steps = np.arange(-reach - 1, reach + 1.01, 0.5)
        probes = (pixels[:, None] + steps[:, None] * normals[:, None]).astype(np.float32)
        probes[..., 1] = probes[..., 1].clip(0, self.size[1] - 1)
        gradient, belief = np.zeros((2, *probes.shape[:2]), np.float32)
        directions = direction_of(normals)
        for n in np.unique(directions):
            own = directions == n
            for found, image in ((gradient, self._gradients), (belief, self._belief)):
                found[own] = cv2.remap(image[n], probes[own], None, cv2.INTER_CUBIC)
        before, here, after = gradient[:, :-2], gradient[:, 1:-1], gradient[:, 2:]
        belief = belief[:, 1:-1].clip(0, 1) * ((here >= before) & (here > after))
        # In a wide search, prefer a strong edge to a faint one that is nearer.
        boldness = np.maximum(here, 0) ** min(0.5, reach / 40)
        best = (belief * boldness * np.exp(-0.5 * (steps[1:-1] / reach * 1.5) ** 2)).argmax(axis=1)
        at = np.arange(len(best)), best
        bend = np.minimum(before[at] - 2 * here[at] + after[at], -1e-9)
        subpixel = (0.25 * (before[at] - after[at]) / bend).clip(-0.3, 0.3)
        return steps[best + 1] + subpixel, belief[at]

    def _places(self, pixels: Array) -> Array:
        """Flat indices into a picture with a 1-pixel border, where all outside points land."""
        width, height = self.size
        x = (pixels[..., 0] + 1.5).clip(0, width + 1).astype(np.int32)
        return np.asarray(
            (pixels[..., 1] + 1.5).clip(0, height + 1).astype(np.int32) * (width + 2) + x
        )

    def _field(self, direction: int, tolerance: float) -> Array:
        gradient, belief = self._gradients[direction], self._belief[direction]
        x, y = _axis(direction)
        line = np.zeros((3, 3), np.uint8)
        line[1 + round(y), 1 + round(x)] = line[1 - round(y), 1 - round(x)] = 1
        field = belief * (gradient >= cv2.dilate(gradient, line))
        if tolerance > FINE:
            # Blurring would add up a texture's many edges; this keeps the one that is nearest.
            wider = (cv2.dilate(field, _disc(round(tolerance * n))) for n in (0.4, 0.8, 1.2, 1.7))
            field = np.mean([*wider], axis=0)
        else:
            field = (field + cv2.dilate(field, _disc(1))) / 2
        field = cv2.GaussianBlur(field, (0, 0), 0.5 * tolerance)
        return np.asarray((field - cv2.blur(field, (41, 41))) * (1.5 if tolerance == FINE else 1.2))

    @cached_property
    def _bordered(self) -> Array:
        return np.pad(self.colours, ((1, 1), (1, 1), (0, 0)), constant_values=1e3).reshape(-1, 3)

    @cached_property
    def _swatches(self) -> Array:
        """Quantise to the palette. Hue counts for more than lightness, which shading changes."""
        steps = ([25, 45, 70], [-7, 5, 16], [-7, 6, 22])
        bins = [np.digitize(self.colours[..., c], steps[c]) * 4**c for c in range(3)]
        return np.pad(np.sum(bins, axis=0), 1, constant_values=PALETTE)


def _axis(direction: int) -> tuple[float, float]:
    angle = direction * np.pi / DIRECTIONS
    return np.cos(angle), np.sin(angle)


def _disc(radius: int) -> Array:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)


def _gradient(colours: Array, direction: int) -> Array:
    """The signed gradient, averaged along the edge so that noise and texture cancel out."""
    y, x = np.mgrid[-7:8, -7:8]
    cos, sin = _axis(direction)
    across, along = x * cos + y * sin, y * cos - x * sin
    kernel = across * np.exp(-0.5 * (across / 0.9) ** 2 - 0.5 * (along / 3.2) ** 2)
    change = cv2.filter2D(colours, -1, kernel / (kernel * across).sum())
    return cv2.sqrt(cv2.transform(change * change, np.ones((1, 3))))
