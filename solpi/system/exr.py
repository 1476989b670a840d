"""Read an OpenEXR file as 8-bit sRGB with no tone curve."""

import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import OpenEXR
from numpy.typing import NDArray
from PIL import Image as Pillow

from solpi.core.errors import InputError

MAX_VALUES = 640_000_000
"""In all the layers of a file, since the library decodes every one: 77 channels at 4K."""


class Exr:
    """Only the headers are read until `picture` is called."""

    def __init__(self, data: bytes, name: str) -> None:
        self._data = data
        parts = OpenEXR.File(io.BytesIO(data), header_only=True).parts
        self._headers = headers = [part.header for part in parts]
        if any(header["type"] in (OpenEXR.deepscanline, OpenEXR.deeptile) for header in headers):
            raise InputError(f"{name} is a deep image; flatten it first")
        areas = [math.prod(_size(header["dataWindow"])) for header in headers]
        values = sum(n * len(h["channels"]) for n, h in zip(areas, headers, strict=True))
        if values > MAX_VALUES:
            raise InputError(f"{name} has more than {MAX_VALUES:,} values; save fewer layers")
        if not (found := _picture_in(headers)):
            raise InputError(f"{name} has no layer in RGB or in grey")
        self._part, self._channels = found
        self.size = _size(headers[self._part]["displayWindow"])
        self.pixels = max(math.prod(self.size), *areas)

    def picture(self) -> Pillow.Image:
        parts = OpenEXR.File(io.BytesIO(self._data), separate_channels=True).parts
        if len(parts) != len(self._headers):  # The library leaves out a part that it cannot read.
            raise EOFError("some of its pixels cannot be read")
        part = parts[self._part]
        stored = _in_srgb([part.channels[name].pixels for name in self._channels])
        # What is stored may reach past the picture's frame, or cover only some of it.
        left, top = (part.header["displayWindow"][0] - part.header["dataWindow"][0]).tolist()
        return stored.crop((left, top, left + self.size[0], top + self.size[1]))


def _size(window: Any) -> tuple[int, int]:
    (left, top), (right, bottom) = window
    return int(right) - int(left) + 1, int(bottom) - int(top) + 1


def _picture_in(headers: Sequence[dict[str, Any]]) -> tuple[int, list[str]] | None:
    """The part that holds the finished picture, and its red, green, blue and any alpha channel."""
    layers: dict[tuple[int, str], dict[str, str]] = {}
    for part, header in enumerate(headers):
        for channel in header["channels"]:
            layer, _, letter = channel.name.rpartition(".")
            layers.setdefault((part, layer), {})[letter] = channel.name
    for part, layer in sorted(layers, key=lambda key: _rank(key[1], layers[key])):
        names = layers[part, layer]
        alpha = [names.pop("A")] if "A" in names and len(names) > 1 else []
        if names.keys() >= set("RGB"):
            return part, [names[letter] for letter in "RGB"] + alpha
        if len(names) == 1:
            return part, [*names.values()] * 3 + alpha
    return None


def _rank(layer: str, names: dict[str, str]) -> tuple[bool, ...]:
    """Colour first: the main layer, or else Blender's compositor output, or else its render."""
    preferred = ("R" in names, not layer, layer.startswith("Composite"), layer.endswith("Combined"))
    return tuple(not holds for holds in preferred)


def _in_srgb(channels: Sequence[NDArray[Any]]) -> Pillow.Image:
    """From linear light that is premultiplied by any alpha."""
    alpha = [_unit(channel) for channel in channels[3:]]
    cover = np.where(alpha[0] > 0, alpha[0], 1) if alpha else 1
    with np.errstate(all="ignore"):
        bands = [_band(_encoded(_unit(c.astype(np.float32) / cover))) for c in channels[:3]]
    return Pillow.merge("RGBA" if alpha else "RGB", [*bands, *map(_band, alpha)])


def _encoded(light: NDArray[Any]) -> NDArray[Any]:
    curved: NDArray[Any] = 1.055 * light ** (1 / 2.4) - 0.055
    return np.where(light <= 0.0031308, 12.92 * light, curved)


def _unit(values: NDArray[Any]) -> NDArray[np.float32]:
    """From 0 to 1, with NaN as 0."""
    return np.nan_to_num(values.astype(np.float32), copy=False).clip(0, 1)


def _band(values: NDArray[Any]) -> Pillow.Image:
    return Pillow.fromarray((values * 255 + 0.5).astype(np.uint8))
