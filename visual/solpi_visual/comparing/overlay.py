"""A scene's outlines and names, drawn over its reference."""

from collections.abc import Mapping

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL.Image import Image as Picture

from solpi_visual.imaging import drawing
from solpi_visual.imaging.geometry import Box
from solpi_visual.mapping.raster import Outline

COLOURS = {"matches": (0, 255, 90), "differs": (255, 50, 50), "unsure": (255, 224, 0)}
_SUBPIXEL = 4


def box_around(outline: Outline, scale: float = 1) -> Box:
    (left, top), (right, bottom) = outline.pixels.min(axis=0), outline.pixels.max(axis=0) + 1
    return int(left * scale), int(top * scale), round(right * scale), round(bottom * scale)


def overlay(reference: Picture, outlines: Mapping[str, tuple[Outline, str]]) -> Picture:
    """Draw `outlines`, which map a name to an outline and a status. Hidden parts are dotted."""
    pixels, labels = np.array(reference), []
    for name, (outline, status) in outlines.items():
        along = outline.normals[:, ::-1] * (1, -1) * np.where(outline.hidden, 0.1, 1.3)[:, None]
        ends = np.stack([outline.pixels - along, outline.pixels + along], axis=1)
        ends = ends[~outline.hidden | (np.arange(len(ends)) % 2 == 0)]
        lines = list(np.rint(ends * 2**_SUBPIXEL).astype(np.int32))
        cv2.polylines(pixels, lines, False, COLOURS[status], 1, cv2.LINE_AA, _SUBPIXEL)
        x, y = outline.pixels[outline.pixels[:, 1].argmin()]
        if len(outlines) <= 16 or status == "differs":
            labels.append((name, (x, y), COLOURS[status]))
    return drawing.labelled(Pillow.fromarray(pixels), labels)
