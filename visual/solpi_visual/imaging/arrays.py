"""Pixels as arrays: boxes, channels and linear light."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image as Picture

from solpi_visual.imaging.geometry import Box

Array = NDArray[Any]
A = TypeVar("A")
B = TypeVar("B")

_BAND_PIXELS = 2**20
_LEVELS = np.arange(256, dtype=np.float32) / 255
LINEAR: Array = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)
"""The linear-light value of each 8-bit sRGB level."""

# Until it has freed one large block, glibc hands each picture-sized array back to the system, and
# faulting the pages in again takes a seventh of a comparison's time. See M_MMAP_THRESHOLD.
np.empty(16 * 2**20, np.uint8)


def in_parallel(function: Callable[[A], B], one: A, other: A) -> tuple[B, B]:
    """Apply `function` to both arguments in two threads. OpenCV and Pillow release the GIL."""
    with ThreadPoolExecutor(1) as pool:
        later = pool.submit(function, other)
        return function(one), later.result()


def window(box: Box) -> tuple[slice, slice]:
    return slice(box[1], box[3]), slice(box[0], box[2])


def box_of(stats: Any, origin: tuple[int, ...] = (0, 0)) -> Box:
    """Convert OpenCV's left, top, width and height, measured from `origin`, to a box."""
    left, top, width, height = map(int, stats[:4])
    return origin[0] + left, origin[1] + top, origin[0] + left + width, origin[1] + top + height


def size_of_array(pixels: Array) -> tuple[int, int]:
    return pixels.shape[1], pixels.shape[0]


def largest_channel(image: Array) -> Array:
    first, second, third = cv2.split(image)
    return cv2.max(cv2.max(first, second), third)


def quantile(values: Array, share: float = 0.5) -> float:
    """Of an even sample, which is as good for a threshold and takes a tenth of NumPy's time."""
    sample = values.ravel()[:: values.size // 2000 + 1].astype(np.float32)
    sample.sort()
    return float(sample[round(share * (len(sample) - 1))])


def shrunk(image: Array, factor: int) -> Array:
    """Downscale by `factor`, after cropping to whole blocks, which OpenCV averages far faster."""
    if factor % 2 == 0 and factor > 2:  # Halving has the fastest code of all.
        return shrunk(shrunk(image, 2), factor // 2)
    width, height = (max(1, side // factor) for side in size_of_array(image))
    return cv2.resize(
        image[: height * factor, : width * factor], (width, height), interpolation=cv2.INTER_AREA
    )


def grey(pixels: Array) -> Array:
    return cv2.GaussianBlur(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (5, 5), 0)


def bands(picture: Array, margin: int) -> Iterator[tuple[slice, slice]]:
    """Divide a picture, so that working memory does not grow with it.

    Each item is a band's rows with `margin` more on both sides, and where its own are among them.
    """
    height, width = picture.shape[:2]
    step = max(8 * margin, _BAND_PIXELS // width) // 16 * 16 + 16
    for top in range(0, height, step):
        start = max(0, top - margin)
        yield slice(start, top + step + margin), slice(top - start, top - start + step)


def square(side: int) -> Array:
    return np.ones((side, side), np.uint8)


def local_range(image: Array, side: int = 3) -> Array:
    """The largest value around each pixel, less the smallest."""
    return cv2.morphologyEx(image, cv2.MORPH_GRADIENT, square(side))


def as_array(picture: Picture) -> Array:
    """An RGB picture's pixels. Pillow's own conversion holds two more copies for a moment."""
    if picture.width * picture.height <= _BAND_PIXELS:
        return np.asarray(picture)
    pixels = np.empty((picture.height, picture.width, 3), np.uint8)
    for band, _ in bands(pixels, 0):
        box = 0, band.start, picture.width, min(band.stop, picture.height)
        pixels[band] = np.asarray(picture.crop(box))
    return pixels


def outside_range(one: Array, other: Array, side: int) -> Array:
    """How far each colour of `one` is from all that `other` has in a square around it."""
    low, high = cv2.erode(other, square(side)), cv2.dilate(other, square(side))
    return largest_channel(cv2.max(cv2.subtract(low, one), cv2.subtract(one, high)))


def box_around(mask: Array, origin: tuple[int, ...] = (0, 0)) -> Box:
    return box_of(cv2.boundingRect(mask.view(np.uint8)), origin)


def blobs(mask: Array) -> Sequence[Array]:
    """The outline of each connected area that is not inside another."""
    return cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]


def filled(mask: Array) -> Array:
    """A boolean mask without its holes."""
    outlines = blobs(mask.view(np.uint8))
    return cv2.drawContours(np.zeros(mask.shape, np.uint8), outlines, -1, 1, cv2.FILLED).view(bool)


def without_specks(mask: Array, least: float) -> Array:
    """Clears the connected areas of `mask` that are smaller than `least`."""
    specks = [blob for blob in blobs(mask) if cv2.contourArea(blob) < least]
    return cv2.drawContours(mask, specks, -1, 0, cv2.FILLED)


def clusters(
    boxes: list[Box], reaches: list[tuple[int, int]], size: tuple[int, int], step: int = 2
) -> list[list[int]]:
    """The indices of boxes that touch once each has grown by its reach in x and y."""
    canvas = np.zeros((size[1] // step + 1, size[0] // step + 1), np.uint8)
    for (left, top, right, bottom), (x, y) in zip(boxes, reaches, strict=True):
        rows = slice(max(0, top - y) // step, max(top, bottom + y - 2) // step + 1)
        canvas[rows, max(0, left - x) // step : (right + x) // step + 1] = 1
    labels = cv2.connectedComponents(canvas, connectivity=4)[1]
    groups: dict[int, list[int]] = {}
    for index, box in enumerate(boxes):
        groups.setdefault(int(labels[box[1] // step, box[0] // step]), []).append(index)
    return list(groups.values())
