"""Choose what to lay transparent pictures over, so that nothing in them is hidden."""

import numpy as np
from PIL import Image as Pillow
from PIL.Image import Image as Picture

from solpi_visual.comparing.colours import Colour, as_hex, typical_colour
from solpi_visual.imaging.arrays import Array

_SAMPLE = 256, 256
_BACKDROPS = (128, 128, 128), (255, 255, 255), (0, 0, 0), (255, 0, 255), (0, 255, 0), (0, 128, 255)
_VISIBLE = 48
"""Art shows against a backdrop whose colour is this far from its own."""


def opaque(reference: Picture, render: Picture) -> tuple[Picture, Picture, list[str]]:
    """Both pictures in RGB, and a note if either had transparency."""
    clear = [p for p in (reference, render) if p.mode == "RGBA"]
    if not clear:
        return reference, render, []
    if clear[1:]:
        colour, subject = _unused_colour(clear), "Both have transparency, and were"
    else:
        name, other = ("reference", render) if clear[0] is reference else ("render", reference)
        colour, subject = _colour_behind(clear[0], other), f"The {name} has transparency, and was"
    return (
        _over(reference, colour),
        _over(render, colour),
        [f"{subject} laid over {as_hex(colour)}."],
    )


def _sample(picture: Picture) -> Array:
    return np.asarray(picture.resize(_SAMPLE, Pillow.Resampling.NEAREST))


def _colour_behind(clear: Picture, other: Picture) -> Colour:
    """The colour that the opaque picture has where the other has none."""
    behind = _sample(other)[_sample(clear)[..., 3] < 128]
    return typical_colour(behind) if len(behind) else (255, 255, 255)


def _unused_colour(pictures: list[Picture]) -> Colour:
    pixels = np.vstack([_sample(picture).reshape(-1, 4) for picture in pictures]).astype(np.int16)
    art = pixels[pixels[:, 3] > 0, :3]
    return min(_BACKDROPS, key=lambda colour: (np.abs(art - colour).max(axis=1) < _VISIBLE).sum())


def _over(picture: Picture, colour: Colour) -> Picture:
    if picture.mode != "RGBA":
        return picture
    backdrop = Pillow.new("RGB", picture.size, colour)
    backdrop.paste(picture, mask=picture)
    return backdrop
