"""Find the lines of text, icons and pieces of curves in a graphic."""

import cv2
import numpy as np

from solpi_visual.comparing.colours import typical_colour
from solpi_visual.comparing.graphics.elements import (
    MAX_OF_A_KIND,
    TALLEST_TEXT,
    Element,
    colour_around,
    distance_from,
    outer_contours,
    unit_of,
)
from solpi_visual.imaging.arrays import (
    Array,
    bands,
    box_of,
    clusters,
    largest_channel,
    local_range,
    size_of_array,
    square,
    window,
)
from solpi_visual.imaging.geometry import Box, area_of, size_of, union

_INK = 32
_WORD_SPACE = 0.28
"""Of a word's height, on each side."""


def find(picture: Array, taken: Array, changed: Array) -> list[Element]:
    """Whatever has contrast and is not `taken`. Words that are side by side make one mark."""
    ink = np.zeros_like(taken)
    for band, own in bands(picture, 1):
        ink[band][own] = (largest_channel(local_range(picture[band])) > _INK)[own]
    ink[taken > 0] = 0
    tallest = TALLEST_TEXT * unit_of(picture)
    boxes = [box for box, _ in outer_contours(ink)]
    words = [box for box in boxes if size_of(box)[1] <= tallest]
    reaches = [(max(2, round(_WORD_SPACE * size_of(box)[1])), 0) for box in words]
    rough = clusters(words, reaches, size_of_array(ink))
    lines = [line for members in rough for line in _split([words[n] for n in members])]
    lines += [[box] for box in boxes if size_of(box)[1] > tallest]
    loose = [
        box for line in lines if (ink[window(box := union(*line))] & changed[window(box)]).any()
    ]
    marks = (_mark(picture, ink, box) for box in sorted(loose, key=area_of)[-MAX_OF_A_KIND:])
    return [mark for mark in marks if mark]


def _split(words: list[Box]) -> list[list[Box]]:
    """Part a line wherever more than a space is blank, as after an icon."""
    widest = 2 * _WORD_SPACE * max(box[3] - box[1] for box in words)
    lines: list[list[Box]] = []
    end = -np.inf
    for box in sorted(words):
        if box[0] - end > widest:
            lines.append([])
        lines[-1].append(box)
        end = max(end, box[2])
    return lines


def _mark(picture: Array, ink: Array, around: Box) -> Element | None:
    pixels, behind = picture[window(around)], colour_around(picture, around)
    inked = cv2.dilate(ink[window(around)], square(3))
    distance = distance_from(pixels, behind) * inked
    if (strongest := int(distance.max())) < _INK // 2:
        return None
    colour = typical_colour(pixels[distance >= 0.95 * strongest])
    cover = cv2.convertScaleAbs(distance, alpha=255 / strongest)
    tight = cv2.boundingRect((cover > 70).view(np.uint8))
    box = box_of(tight, around)
    return Element("mark", box, box, colour, behind, cover[window(box_of(tight))])
