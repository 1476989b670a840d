"""Frames of a video: the one at a time, the distinct sharp ones, and the closest to a picture."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pillow

from solpi import disk
from solpi.errors import InputError
from solpi.images import MAX_PIXELS
from solpi_visual.comparing.arrays import Array

SAMPLES = 120
_DISTINCT = 0.12
"""The least distance between two frames on a sheet, in units of a frame's own contrast."""
_SEEK_AFTER = 48


@dataclass(frozen=True)
class Frame:
    number: int
    time: float
    thumbnail: Pillow.Image
    signature: Array
    sharpness: float


class Video:
    def __init__(self, capture: cv2.VideoCapture) -> None:
        self._capture, self._next = capture, 0
        self.fps = capture.get(cv2.CAP_PROP_FPS)
        self.count = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
        self.size = (
            int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)),
            int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)),
        )
        # Some videos have pixels that are not square.
        self._stretch = max(1, capture.get(cv2.CAP_PROP_SAR_NUM)) / max(
            1, capture.get(cv2.CAP_PROP_SAR_DEN)
        )
        self.size = round(self.size[0] * self._stretch), self.size[1]

    def count_frames(self, path: str) -> None:
        """A streamed file states no length, and one with longer sound states too much."""
        if self.count <= 0 or self.read(self.count - 1) is None:
            self._capture.open(path, cv2.CAP_FFMPEG)
            self.count, self._next = sum(1 for _ in iter(self._capture.grab, False)), 0
            self._capture.open(path, cv2.CAP_FFMPEG)

    def read(self, number: int) -> Array | None:
        """Decoding on to a near frame is quicker than seeking."""
        if not 0 <= number - self._next <= _SEEK_AFTER:
            self._capture.set(cv2.CAP_PROP_POS_FRAMES, number)
            self._next = number
        for _ in range(number - self._next):
            self._capture.grab()
        self._next = number + 1
        found, pixels = self._capture.read()
        if found and self._stretch != 1:
            pixels = cv2.resize(pixels, self.size)
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if found else None

    def frames(self, numbers: Iterable[int]) -> list[Frame]:
        read = ((number, self.read(number)) for number in numbers)
        frames = [self._frame(number, pixels) for number, pixels in read if pixels is not None]
        if not frames:
            raise InputError("the video is damaged: no frame can be decoded")
        return frames

    def samples(self) -> list[Frame]:
        return self.frames(sorted({n * self.count // SAMPLES for n in range(SAMPLES)}))

    def _frame(self, number: int, pixels: Array) -> Frame:
        scale = min(1, 480 / max(pixels.shape))
        small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        sharpness = float(cv2.Laplacian(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), cv2.CV_32F).var())
        return Frame(
            number,
            round(number / self.fps, 3),
            Pillow.fromarray(small),
            _signature(small),
            sharpness,
        )


@contextmanager
def opened(path: Path) -> Iterator[Video]:
    disk.require_file(path)
    with path.open("rb") as file:
        start = file.read(12)
    # Only plain containers: a playlist would have FFmpeg open other files and URLs.
    if start[4:8] not in (b"ftyp", b"moov", b"mdat", b"wide") and start[:4] not in (
        b"\x1aE\xdf\xa3",
        b"RIFF",
        b"GIF8",
    ):
        raise InputError(f"{path} is not a video (MP4, MOV, MKV, WebM, AVI or GIF)")
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    try:
        video = Video(capture)

        if video.size[0] * video.size[1] > MAX_PIXELS:
            raise InputError(f"{path} has more than {MAX_PIXELS:,} pixels a frame")
        video.count_frames(str(path.absolute()))
        if video.fps <= 0 or video.count <= 0:
            raise InputError(f"{path} is damaged, or is in a codec that cannot be read")
        yield video
    finally:
        capture.release()


def frame_at(path: Path, time: float) -> Pillow.Image:
    with opened(path) as video:
        number = round(time * video.fps)
        if number >= video.count:
            raise InputError(
                f"the last frame of {path} is at {(video.count - 1) / video.fps:.3f} s"
            )
        if (pixels := video.read(number)) is None:
            raise InputError(f"{path} is damaged at {time:g} s")
    picture = Pillow.fromarray(pixels)
    picture.info = {"orientation": 1}
    return picture


def _signature(pixels: Array) -> Array:
    """The layout of a picture, whatever its size and exposure."""
    tiny = cv2.resize(pixels, (48, 36), interpolation=cv2.INTER_AREA).astype(np.float32)
    return np.asarray((tiny - tiny.mean()) / (tiny.std() + 4))


def _distance(one: Array, other: Array) -> float:
    return float(np.sqrt(np.mean((one - other) ** 2)))


def distinct(video: Video, count: int) -> list[Frame]:
    """Cut the video into stretches of equal change, and take the sharpest frame of each."""
    frames = video.samples()
    steps = [
        _distance(a.signature, b.signature)
        for a, b in zip(frames, [frames[0], *frames], strict=False)
    ]
    # A cut counts no more than a fast move, or it would use up many stretches.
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

    best, reach = nearest(video.samples()), video.count // SAMPLES + 1
    around = range(
        max(0, best.number - reach), min(video.count, best.number + reach + 1), reach // 30 + 1
    )
    return nearest([best, *video.frames(around)])
