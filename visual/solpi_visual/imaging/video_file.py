"""Read the frames of a video."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
from PIL import Image as Pillow

from solpi import InputError
from solpi.toolkit import disk
from solpi.toolkit.images import MAX_PIXELS
from solpi_visual.imaging.arrays import Array
from solpi_visual.imaging.sources import MAX_VIDEO_BYTES

_SEEK_AFTER = 48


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
        """Count by decoding if the stated length is wrong.

        A streamed file states none, and one whose audio outlasts its video states too many frames.
        """
        if self.count <= 0 or self.read(self.count - 1) is None:
            self._capture.open(path, cv2.CAP_FFMPEG)
            self.count, self._next = sum(1 for _ in iter(self._capture.grab, False)), 0
            self._capture.open(path, cv2.CAP_FFMPEG)

    def read(self, number: int) -> Array | None:
        """Return a frame in RGB. Decoding forward to a nearby frame is quicker than seeking."""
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


@contextmanager
def opened(path: Path) -> Iterator[Video]:
    disk.require_file(path, MAX_VIDEO_BYTES)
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
