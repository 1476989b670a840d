"""Detect whether the reference is a photograph, which a render can only resemble."""

import cv2
import numpy as np

from solpi_visual.imaging.arrays import Array
from solpi_visual.matching.least_squares import EdgeTies
from solpi_visual.matching.views import View


def is_photograph(view: View, values: Array) -> bool:
    """True if its edges are only near the scene's outlines, or many have no counterpart."""
    gaps = cv2.absdiff(*(cv2.blur(each, (5, 5)) for each in (view.reference.pixels, view.render)))
    if ((gaps.max(axis=2) <= 2) & (view.initial_raster.owners >= 0)).mean() > 0.45:
        return False  # A render never matches this much of a real photograph exactly.
    ties = EdgeTies.at(view, values, range(len(view.rig.scene.things)), 2)
    offsets = np.abs(ties.offsets[ties.beliefs > 0.5])
    return bool(len(offsets) < 10 or np.median(offsets) > 0.22 or clutter(view, values) > 0.5)


def clutter(view: View, values: Array) -> float:
    """The share of the reference's edges that are not near any edge of the render."""
    theirs, ours = (
        cv2.Canny(cv2.GaussianBlur(pixels, (0, 0), 1.2), 20, 40)
        for pixels in (view.reference.pixels, view.render)
    )
    x, y = np.rint(view.rig.raster(view.index, values).outline.pixels).astype(int).T
    ours[y, x] = 1
    strange = theirs[cv2.dilate(ours, np.ones((7, 7), np.uint8)) == 0]
    return int(np.count_nonzero(strange)) / max(1, int(np.count_nonzero(theirs)))
