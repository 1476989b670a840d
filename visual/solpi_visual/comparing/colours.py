"""Colours as 8-bit sRGB triples."""

import numpy as np

from solpi_visual.imaging.arrays import LINEAR, Array

Colour = tuple[int, ...]

SAME_COLOUR, SAME_INK = 14, 28
"""How far apart two sightings of one colour can be. Thin strokes never quite reach theirs."""


def typical_colour(pixels: Array) -> Colour:
    sample = np.sort(pixels[:: len(pixels) // 500 + 1], axis=0, kind="stable")
    return tuple(sample[len(sample) // 2].tolist())


def colour_gap(one: Colour, other: Colour) -> int:
    return max(abs(a - b) for a, b in zip(one, other, strict=True))


def as_hex(colour: Colour) -> str:
    return f"#{bytes(colour).hex()}"


def colour_fields(have: Colour, want: Colour) -> tuple[str, str, tuple[float, ...]]:
    """A region's colour in the render, its colour in the reference, and the gain between them."""
    light = LINEAR[np.array([want, have])] + 1e-3
    return as_hex(have), as_hex(want), tuple(round(g, 3) for g in (light[0] / light[1]).tolist())
