"""The distinct sharp frames of a video, and the one closest to a picture."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image as Pillow

from solpi import InputError
from solpi_visual.imaging.arrays import Array
from solpi_visual.imaging.video_file import Video

SAMPLES = 120
_DISTINCT = 0.12
"""The least distance between the signatures of two frames on a sheet."""


@dataclass(frozen=True)
class Frame:
    number: int
    time: float
    thumbnail: Pillow.Image
    signature: Array
    sharpness: float


def _frames(video: Video, numbers: Iterable[int]) -> list[Frame]:
    read = ((number, video.read(number)) for number in numbers)
    frames = [_frame(video, number, pixels) for number, pixels in read if pixels is not None]
    if not frames:
        raise InputError("the video is damaged: no frame can be decoded")
    return frames


def _samples(video: Video) -> list[Frame]:
    return _frames(video, sorted({n * video.count // SAMPLES for n in range(SAMPLES)}))


def _frame(video: Video, number: int, pixels: Array) -> Frame:
    scale = min(1, 480 / max(pixels.shape))
    small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    sharpness = float(cv2.Laplacian(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), cv2.CV_32F).var())
    return Frame(
        number,
        round(number / video.fps, 3),
        Pillow.fromarray(small),
        _signature(small),
        sharpness,
    )


def _signature(pixels: Array) -> Array:
    """A tiny normalised copy, for comparing pictures whatever their size and exposure."""
    tiny = cv2.resize(pixels, (48, 36), interpolation=cv2.INTER_AREA).astype(np.float32)
    return np.asarray((tiny - tiny.mean()) / (tiny.std() + 4))


def _distance(one: Array, other: Array) -> float:
    return float(np.sqrt(np.mean((one - other) ** 2)))


def distinct(video: Video, count: int) -> list[Frame]:
    """Cut the video into stretches of equal change, and take the sharpest frame of each."""
    frames = _samples(video)
    steps = [
        _distance(a.signature, b.signature)
        for a, b in zip(frames, [frames[0], *frames], strict=False)
    ]
    # Cap each step, or a single cut would use up many stretches.
    travelled = np.cumsum(np.minimum(steps, sum(steps) / count))
    stretches = (travelled / (travelled[-1] + 1e-6) * (count - 0.01)).astype(int)
    chosen: list[Frame] = []
    for stretch in np.unique(stretches):
        best = max(
            (f for f, s in zip(frames, stretches, strict=True) if s == stretch),
            key=lambda f: f.sharpness,
        )
        chosen.append(best)
    kept: list[Frame] = []
    for frame in sorted(chosen, key=lambda f: -f.sharpness):
        if all(_distance(frame.signature, other.signature) > _DISTINCT for other in kept):
            kept.append(frame)
    return sorted(kept, key=lambda frame: frame.number)


def closest(video: Video, picture: Pillow.Image) -> Frame:
    wanted = _signature(np.asarray(picture))

    def nearest(frames: list[Frame]) -> Frame:
        return min(frames, key=lambda frame: _distance(frame.signature, wanted))

    best, reach = nearest(_samples(video)), video.count // SAMPLES + 1
    around = range(
        max(0, best.number - reach), min(video.count, best.number + reach + 1), reach // 30 + 1
    )
    return nearest([best, *_frames(video, around)])
