"""Tell a photograph, which a render can only resemble, from a picture that it can equal."""

import cv2
import numpy as np

from solpi_visual.imaging.arrays import Array
from solpi_visual.matching.adjust import EdgeTies
from solpi_visual.matching.views import View


def is_photograph(view: View, values: Array) -> bool:
    """Its edges lie only near our outlines, or it has many that we have nothing for."""
    gaps = cv2.absdiff(*(cv2.blur(each, (5, 5)) for each in (view.evidence.pixels, view.render)))
    if ((gaps.max(axis=2) <= 2) & (view.first_sight.owners >= 0)).mean() > 0.45:
        return False  # No guess at a real surface is this good, however many objects are astray.
    ties = EdgeTies.at(view, values, range(len(view.rig.scene.things)), 2)
    offsets = np.abs(ties.offsets[ties.beliefs > 0.5])
    return bool(len(offsets) < 10 or np.median(offsets) > 0.22 or clutter(view, values) > 0.5)


def clutter(view: View, values: Array) -> float:
    """The share of the reference's edges that are near none of ours."""
    theirs, ours = (
        cv2.Canny(cv2.GaussianBlur(pixels, (0, 0), 1.2), 20, 40)
        for pixels in (view.evidence.pixels, view.render)
    )
    x, y = np.rint(view.rig.sight(view.index, values).outline.pixels).astype(int).T
    ours[y, x] = 1
    strange = theirs[cv2.dilate(ours, np.ones((7, 7), np.uint8)) == 0]
    return int(np.count_nonzero(strange)) / max(1, int(np.count_nonzero(theirs)))
