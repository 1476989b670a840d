"""Take a graphic apart into solids, frames, marks and plot areas."""

from dataclasses import replace

import cv2
import numpy as np

from solpi_visual.comparing.colours import typical_colour
from solpi_visual.comparing.graphics import frames, marks, solids
from solpi_visual.comparing.graphics.elements import THIN, Element
from solpi_visual.imaging.arrays import Array, window
from solpi_visual.imaging.geometry import Box, overlap, size_of


def find(picture: Array, changed: Array, lossy: bool, plots: list[Box]) -> list[Element]:
    """The elements that have `changed` pixels, and the `plots`."""
    areas, outlines = solids.find(picture, changed, lossy)
    lines, rules = frames.find(picture, changed, lossy)
    rest = marks.find(picture, cv2.max(outlines, rules, dst=outlines), changed)
    # A plot's backdrop, axes and grid are the plot.
    areas = [replace(area, kind="ground") if _is_backdrop(area, plots) else area for area in areas]
    lines = [line for line in lines if not any(_is_axis_or_grid(line, plot) for plot in plots)]
    return [*areas, *lines, *rest, *(_plot(picture, box) for box in plots)]


def _is_backdrop(solid: Element, plots: list[Box]) -> bool:
    return any(overlap(solid.box, plot) > 0.8 for plot in plots)


def _is_axis_or_grid(frame: Element, plot: Box) -> bool:
    is_line = min(frame.size) <= 2 * THIN
    return overlap(frame.box, plot) > (0 if is_line else 0.25)


def _plot(picture: Array, box: Box) -> Element:
    colour = typical_colour(picture[window(box)][::8, ::8].reshape(-1, 3))
    return Element("plot", box, box, colour, colour, np.full(size_of(box)[::-1], 255, np.uint8))
