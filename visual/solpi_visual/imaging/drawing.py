"""Labels, numbered boxes and ticks, in a font that ships with Pillow."""

from collections.abc import Sequence
from functools import cache

from PIL import Image as Pillow, ImageDraw, ImageFont
from PIL.Image import Image as Picture

from solpi_visual.imaging.geometry import Box

SHEET_WIDTH = 1536
TICK_MARGIN = 44, 22
"""What ticks add to the left of a crop and above it."""
_PAPER, _INK, _MARK = "#202020", "white", "#ffe000"
_GAP, _CAPTION = 4, 24


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def fitted(picture: Picture, columns: int) -> Picture:
    """Scale `picture` down to fit a sheet with that many columns."""
    scale = min(1, (SHEET_WIDTH // columns - _GAP) / picture.width, 900 / picture.height)
    size = max(1, round(picture.width * scale)), max(1, round(picture.height * scale))
    return picture.resize(size, Pillow.Resampling.BOX)


def sheet(panels: Sequence[tuple[str, Picture]], columns: int) -> Picture:
    columns = min(columns, len(panels))
    pictures = [fitted(picture, columns) for _, picture in panels]
    width = max(80, *(picture.width for picture in pictures)) + _GAP
    height = max(picture.height for picture in pictures) + _CAPTION
    page = Pillow.new("RGB", (width * columns - _GAP, height * -(-len(panels) // columns)), _PAPER)
    for index, ((caption, _), picture) in enumerate(zip(panels, pictures, strict=True)):
        x, y = index % columns * width, index // columns * height
        page.paste(picture, (x, y + _CAPTION))
        ImageDraw.Draw(page).text((x + 4, y + 3), caption, _INK, _font(16))
    return page


def numbered(picture: Picture, boxes: Sequence[Box], columns: int, width: int = 0) -> Picture:
    """Draw numbered boxes: after scaling, to keep lines thin, and just outside, to hide nothing.

    If `picture` has been scaled down already, `width` is that of the frame that the boxes are in.
    """
    small = fitted(picture, columns)
    scale, pen = small.width / (width or picture.width), ImageDraw.Draw(small)
    for number, box in enumerate(boxes, 1):
        left, top, right, bottom = (value * scale for value in box)
        pen.rectangle((left - 4, top - 4, right + 3, bottom + 3), outline="black")
        pen.rectangle((left - 3, top - 3, right + 2, bottom + 2), outline=_MARK)
        at = max(1, left - 3), top - 22 if top >= 22 else min(bottom + 4, small.height - 18)
        pen.text(at, str(number), _MARK, _font(15), stroke_width=2, stroke_fill="black")
    return small


def with_ticks(crop: Picture, box: Box) -> Picture:
    """Add a margin with rulers in source pixels."""
    left, top = TICK_MARGIN
    page = Pillow.new(crop.mode, (crop.width + left, crop.height + top), _PAPER)
    page.paste(crop, (left, top))
    page.info, pen = crop.info, ImageDraw.Draw(page)
    for value, x in _ticks(box[0], box[2], crop.width):
        pen.line((left + x, top - 6, left + x, top - 1), _MARK)
        if left + x + 16 < page.width:
            pen.text((left + x, top - 7), str(value), _INK, _font(13), anchor="ms")
    for value, y in _ticks(box[1], box[3], crop.height):
        pen.line((left - 6, top + y, left - 1, top + y), _MARK)
        if top + y + 6 < page.height:
            pen.text((left - 8, top + y), str(value), _INK, _font(13), anchor="rm")
    return page


def _ticks(start: int, stop: int, length: int) -> list[tuple[int, int]]:
    scale = length / (stop - start)
    step = next(s for power in range(9) for n in (1, 2, 5) if (s := n * 10**power) * scale >= 50)
    return [(v, round((v - start) * scale)) for v in range(-(-start // step) * step, stop, step)]


def labelled(
    picture: Picture, labels: Sequence[tuple[str, tuple[float, float], tuple[int, ...]]]
) -> Picture:
    """Draw each label above its point, keeping it inside the frame."""
    pen = ImageDraw.Draw(picture)
    for text, (x, y), colour in labels:
        at = max(1, min(x, picture.width - pen.textlength(text, _font(12)) - 2)), max(0, y - 16)
        pen.text(at, text, colour, _font(12), stroke_width=1, stroke_fill="black")
    return picture
