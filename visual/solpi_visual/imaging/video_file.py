"""Open a video, and show its frames as a player does."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.video.reformatter import Interpolation, VideoReformatter
from PIL import Image as Pillow

from solpi import InputError
from solpi.toolkit import disk
from solpi.toolkit.images import MAX_PIXELS
from solpi_visual.imaging.sources import MAX_VIDEO_BYTES, container_of
from solpi_visual.imaging.video_decoder import Decoder

# By default, FFmpeg rounds colours down by a level or two, and repeats chroma in blocks.
_EXACT = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
# FFmpeg decodes some frames just to open a file, and their size can change midway.
_LIMIT = {"max_pixels": str(MAX_PIXELS)}


class Video:
    def __init__(self, container: InputContainer, path: Path) -> None:
        stream = container.streams.video[0]
        self._path, self._stretch = path, stream.sample_aspect_ratio or 1
        stream.thread_type = "AUTO"
        stream.codec_context.options = dict(_LIMIT)
        self._decoder, self._reformatter = Decoder(container, stream), VideoReformatter()
        self.timeline = self._decoder.timeline
        if not (first := self._decoder.frame(0)):
            raise _unreadable(path)
        self._turns = _turns(first)
        size = self._stretched(first.width, first.height)
        self.size = size[::-1] if Pillow.Transpose.TRANSPOSE in self._turns else size

    def _stretched(self, width: int, height: int) -> tuple[int, int]:
        """Some videos have pixels that are not square."""
        shown = max(1, round(width * self._stretch))
        if shown * height > MAX_PIXELS:
            raise InputError(f"{self._path} has more than {MAX_PIXELS:,} pixels a frame")
        return shown, height

    def read(self, number: int, max_side: int | None = None) -> Pillow.Image | None:
        """A frame in RGB, or None if it is damaged."""
        if not (frame := self._decoder.frame(number)):
            return None
        size = self._stretched(frame.width, frame.height)
        scale = min(1, max_side / max(size)) if max_side else 1
        width, height = (max(1, round(side * scale)) for side in size)
        rgb = self._reformatter.reformat(
            frame,
            width,
            height,
            "rgb24",
            src_color_range=frame.color_range,
            interpolation=_EXACT if scale == 1 else Interpolation.AREA,
        ).planes[0]
        picture = Pillow.frombytes("RGB", (width, height), bytes(rgb), "raw", "RGB", rgb.line_size)
        for turn in self._turns:
            picture = picture.transpose(turn)
        picture.info = {"orientation": 1}
        return picture

    def at(self, time: float) -> Pillow.Image:
        if (number := self.timeline.number_at(time)) is None:
            last = self.timeline.starts[-1]
            raise InputError(f"the last frame of {self._path} is at {last:.3f} s")
        if not (picture := self.read(number)):
            raise InputError(f"{self._path} is damaged at {time:g} s")
        return picture


def _turns(frame: av.VideoFrame) -> list[Pillow.Transpose]:
    """Phones store a frame as the sensor saw it, with a matrix that turns or mirrors it."""
    if not (matrix := frame.side_data.get("DISPLAYMATRIX")):
        return []
    a, b, _, c, d = memoryview(bytes(matrix)).cast("i")[:5]
    needed = {
        Pillow.Transpose.TRANSPOSE: abs(b) > abs(a),
        Pillow.Transpose.FLIP_LEFT_RIGHT: a + c < 0,
        Pillow.Transpose.FLIP_TOP_BOTTOM: b + d < 0,
    }
    return [turn for turn in needed if needed[turn]]


def _unreadable(path: Path) -> InputError:
    return InputError(
        f"{path} is damaged, has no video in a codec that can be read, "
        f"or has more than {MAX_PIXELS:,} pixels a frame"
    )


@contextmanager
def opened(path: Path) -> Iterator[Video]:
    disk.require_file(path, MAX_VIDEO_BYTES)
    # Left to guess the format, FFmpeg would follow a playlist to other files and URLs.
    if not (kind := container_of(path)):
        raise InputError(f"{path} is not a video (MP4, MOV, MKV, WebM, AVI or GIF)")
    try:
        with av.open(
            str(path.absolute()), format=kind, options=_LIMIT, metadata_errors="ignore"
        ) as container:
            if not (container.streams.video and container.streams.video[0].codec_context):
                raise _unreadable(path)
            yield Video(container, path)
    except (av.FFmpegError, EOFError):
        raise _unreadable(path) from None
