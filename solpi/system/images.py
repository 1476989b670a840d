"""Decode image files as a viewer shows them, and encode them as every provider accepts them."""

import io
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING

from PIL import ExifTags, Image as Pillow, ImageChops, ImageOps, ImageStat, UnidentifiedImageError

from solpi.core.errors import InputError
from solpi.core.transcript import Image

if TYPE_CHECKING:
    from solpi.system.exr import Exr

MAX_PIXELS = 80_000_000
MAX_SENT_BYTES = 3_700_000  # Providers allow 5 MB, counted in base64.
# Named, because Pillow would hand some other formats to outside programs.
_BUILT_IN = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "PPM")
FORMATS = (*_BUILT_IN, "HEIC", "EXR")


class NotAnImage(InputError):
    """The bytes are in no image format that solpi reads."""


def _open(data: bytes, name: str) -> "Pillow.Image | Exr":
    """Read the header. A library is imported only for a file of its kind."""
    if data.startswith(b"v/1\x01"):
        from solpi.system.exr import Exr

        return Exr(data, name)
    if data[4:8] == b"ftyp":
        import pillow_heif

        pillow_heif.register_heif_opener()
        return Pillow.open(io.BytesIO(data), formats=("AVIF", "HEIF"))
    return Pillow.open(io.BytesIO(data), formats=_BUILT_IN)


@contextmanager
def _opened(data: bytes, name: str) -> "Iterator[Pillow.Image | Exr]":
    too_large = InputError(f"{name} has more than {MAX_PIXELS:,} pixels; scale it down first")
    try:
        with warnings.catch_warnings(action="ignore"):
            file = _open(data, name)
            pixels = file.width * file.height if isinstance(file, Pillow.Image) else file.pixels
            if pixels > MAX_PIXELS:
                raise too_large
            yield file
    except UnidentifiedImageError:
        raise NotAnImage(f"{name} is not an image ({', '.join(FORMATS)})") from None
    except Pillow.DecompressionBombError:
        raise too_large from None
    except InputError:
        raise
    except (OSError, SyntaxError, EOFError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{name} is damaged or still being written: {error}") from None


def identify(data: bytes, name: str = "the image") -> Image:
    """Wrap an image file's bytes, with the size at which it is displayed."""
    with _opened(data, name) as picture:
        if not isinstance(picture, Pillow.Image):
            return Image(data, "image/x-exr", *picture.size)
        width, height = picture.size if _orientation(picture) < 5 else picture.size[::-1]
        return Image(data, Pillow.MIME[picture.format or "PNG"], width, height)


def decode(data: bytes, name: str = "the image") -> Pillow.Image:
    """The first frame, upright, in RGB or RGBA.

    Its `info` holds the EXIF `orientation` that was applied and any `icc_profile` still to apply.
    """
    with _opened(data, name) as file:
        stored = file if isinstance(file, Pillow.Image) else file.picture()
        _scale_transparency(stored)
        orientation = _orientation(stored)
        stored.load()
        if orientation != 1:
            ImageOps.exif_transpose(stored, in_place=True)
        picture = _eight_bit(stored)
        profile = stored.info.get("icc_profile") if stored.mode in ("RGB", "RGBA", "P") else None
    if picture.format == "WEBP":  # Its reader goes on using `info`.
        picture = picture.copy()
    picture.info = {"orientation": orientation, "icc_profile": profile}
    return picture


def _orientation(picture: Pillow.Image) -> int:
    # PNG's own getexif decodes every pixel to look for a late chunk, which viewers ignore.
    exif = Pillow.Image.getexif(picture) if picture.format == "PNG" else picture.getexif()
    orientation = exif.get(ExifTags.Base.Orientation)
    return int(orientation) if orientation in range(1, 9) else 1  # type: ignore[arg-type]


def _scale_transparency(picture: Pillow.Image) -> None:
    """Pillow widens 2- and 4-bit grey to 8 bits, but not the level that is transparent."""
    gain = {"L;2": 85, "L;4": 17}.get(str(picture.tile[0].args)) if picture.format == "PNG" else 0  # type: ignore[attr-defined]
    if gain and picture.info.get("transparency", 255) * gain <= 255:
        picture.info["transparency"] *= gain


def _eight_bit(picture: Pillow.Image) -> Pillow.Image:
    mode = "RGBA" if picture.has_transparency_data else "RGB"
    if picture.mode == "CMYK":
        return in_srgb(picture).convert("RGB")
    if not picture.mode.startswith("I") and picture.mode != "F":
        return picture if picture.mode == mode else picture.convert(mode)
    # Pillow's own conversion clips deep grey to white.
    deep = picture.convert("F" if picture.mode == "F" else "I")
    gain = 255 if picture.mode == "F" else 1 / 257
    grey = deep.point(lambda value: value * gain + 0.5).convert("L").convert("RGB")
    if mode == "RGBA":
        clear = picture.info["transparency"]
        grey.putalpha(deep.point([255 * (value != clear) for value in range(65536)], "L"))
    return grey


def in_srgb(picture: Pillow.Image) -> Pillow.Image:
    """Apply an embedded colour profile. Like a viewer, ignore one that is unusable."""
    if not (profile := picture.info.get("icc_profile")):
        return picture
    from PIL import ImageCms

    mode = "RGBA" if picture.mode == "RGBA" else "RGB"
    srgb = ImageCms.createProfile("sRGB")
    try:
        converted = ImageCms.profileToProfile(picture, io.BytesIO(profile), srgb, outputMode=mode)
    except ImageCms.PyCMSError:
        converted = None
    converted = converted or picture.copy()
    converted.info = {}
    return converted


def encode_png(picture: Pillow.Image) -> bytes:
    """Run-length coding is several times faster than the default, and alike in every zlib."""
    buffer = io.BytesIO()
    picture.save(buffer, "PNG", compress_level=1, compress_type=zlib.Z_RLE)
    return buffer.getvalue()


@lru_cache(8)
def sendable(image: Image, size: tuple[int, int]) -> Image:
    """`image` itself if any provider would show it rightly at `size`, or else such a copy."""
    stored_colours = decode(image.data)
    picture = in_srgb(stored_colours)
    with _opened(image.data, "the image") as stored:
        kind = (stored.format, stored.mode) if isinstance(stored, Pillow.Image) else (None, None)
    plain = kind[0] in ("PNG", "JPEG") and kind[1] in ("RGB", "RGBA", "L")
    plain = plain and stored_colours.info["orientation"] == 1
    plain = plain and (picture is stored_colours or _alike(picture, stored_colours))
    if plain and picture.size == size and len(image.data) <= MAX_SENT_BYTES:
        return image
    picture = picture.resize(size, Pillow.Resampling.LANCZOS, reducing_gap=2)
    photo = image.media_type in ("image/jpeg", "image/heif") and picture.mode == "RGB"
    if not photo and len(data := encode_png(picture)) <= MAX_SENT_BYTES:
        return Image(data, "image/png", *picture.size)
    buffer = io.BytesIO()
    flatten(picture).save(buffer, "JPEG", quality=90)
    return Image(buffer.getvalue(), "image/jpeg", *picture.size)


def _alike(one: Pillow.Image, other: Pillow.Image) -> bool:
    return all(high <= 1 for _, high in ImageStat.Stat(ImageChops.difference(one, other)).extrema)


def flatten(picture: Pillow.Image, behind: str = "gray") -> Pillow.Image:
    """RGB. With mid grey behind what is transparent, black and white both stay visible."""
    if picture.mode != "RGBA":
        return picture
    return Pillow.alpha_composite(Pillow.new("RGBA", picture.size, behind), picture).convert("RGB")
