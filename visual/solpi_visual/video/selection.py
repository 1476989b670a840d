"""The distinct sharp frames of a video, and the one closest to a picture."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow

from solpi_visual.imaging.video_file import Video

Signature = NDArray[np.float32]
SAMPLES = 120
_THUMBNAIL_SIDE = 480
_DISTINCT = 0.12
"""The least distance between the signatures of two frames on a sheet."""


@dataclass(frozen=True)
class Frame:
    number: int
    time: float
    thumbnail: Pillow.Image
    signature: Signature
    sharpness: float


def _frames(video: Video, numbers: Iterable[int]) -> list[Frame]:
    read = ((number, video.read(number, _THUMBNAIL_SIDE)) for number in numbers)
    return [
        Frame(number, video.timeline.time_of(number), small, _signature(small), _sharpness(small))
        for number, small in read
        if small
    ]


def _samples(video: Video) -> list[Frame]:
    """Evenly spaced frames, and any that stays on display for longer than that spacing."""
    timeline = video.timeline
    spaced = {n * len(timeline.starts) // SAMPLES for n in range(SAMPLES)}
    held = timeline.held_longer_than(timeline.duration / SAMPLES)
    return _frames(video, sorted(spaced.union(held)))


def _sharpness(picture: Pillow.Image) -> float:
    """The variance of the Laplacian."""
    grey = np.pad(np.asarray(picture.convert("L"), np.float32), 1, "edge")
    around = grey[:-2, 1:-1] + grey[2:, 1:-1] + grey[1:-1, :-2] + grey[1:-1, 2:]
    return float((around - 4 * grey[1:-1, 1:-1]).var())


def _signature(picture: Pillow.Image) -> Signature:
    """A tiny normalised copy, for comparing pictures whatever their size and exposure."""
    tiny = np.asarray(picture.resize((48, 36), Pillow.Resampling.BOX), np.float32)
    return np.asarray((tiny - tiny.mean()) / (tiny.std() + 4))


def _distance(one: Signature, other: Signature) -> float:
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
    wanted = _signature(picture)

    def nearest(frames: list[Frame]) -> Frame:
        return min(frames, key=lambda frame: _distance(frame.signature, wanted))

    count = len(video.timeline.starts)
    best, reach = nearest(_samples(video)), count // SAMPLES + 1
    around = range(
        max(0, best.number - reach), min(count, best.number + reach + 1), reach // 30 + 1
    )
    return nearest([best, *_frames(video, around)])
