"""Convert pixels back to linear light, undoing a view transform such as Filmic or AgX."""

import numpy as np

from solpi_visual.imaging.arrays import LINEAR, Array

STOPS = np.linspace(-11, 4, 24)
"""A map's `tone[r, g, b]` is the colour, from 0 to 1, of the light `2 ** STOPS[[r, g, b]]`."""


def linear(pixels: Array, tone: Array | None) -> Array:
    """`pixels` are rows of red, green and blue from 0 to 255."""
    if tone is None:
        return np.asarray(np.interp(pixels, np.arange(256), LINEAR))
    from scipy.ndimage import map_coordinates

    places = np.arange(len(STOPS))
    greys = np.maximum.accumulate(tone[places, places, places].mean(axis=1)) + places * 1e-6
    wanted = np.interp(pixels / 255, greys, places)
    # The grey curve is a first guess. These transforms also mix the channels.
    guess = wanted.copy()
    for _ in range(12):
        shown = [map_coordinates(tone[..., c], guess.T, order=1) for c in range(3)]
        guess = np.clip(guess + wanted - np.interp(shown, greys, places).T, 0, places[-1])
    return np.asarray(2 ** np.interp(guess, places, STOPS))


def levels(light: Array) -> Array:
    """Linear light as sRGB, from 0 to 255."""
    return np.asarray(np.interp(light, LINEAR, np.arange(256)))
