"""Load an image file or `VIDEO@time`. Decoded pictures are cached by their content's hash."""

import hashlib
import os
import re
import threading
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from solpi import InputError
from solpi.toolkit import disk

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

Name = str | os.PathLike[str]
DECODED_BYTES = 256 * 2**20
MAX_VIDEO_BYTES = 8 * 2**30
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+(?:\.\d*)?)s?")
_CONTAINERS = {
    "mov": rb"....(ftyp(?!hei|hev|mif|msf|avi)|moov|mdat|wide)",  # Those brands are HEIC and AVIF.
    "matroska": rb"\x1aE\xdf\xa3",
    "avi": rb"RIFF....AVI ",
    "gif": rb"GIF8",
}
_decoded: "OrderedDict[str, Picture]" = OrderedDict()
_lock = threading.Lock()


def seconds(text: str) -> float:
    if not (found := _TIME.fullmatch(text)):
        raise InputError(f"{text!r} is not a time; write it like 2.5 or 1:02.5")
    return int(found[1] or 0) * 3600 + int(found[2] or 0) * 60 + float(found[3])


def split(name: Name) -> tuple[str, str]:
    """The file, and `@time` if there is one. `logo@2x.png` is just a file."""
    file, at, time = os.fspath(name).rpartition("@")
    return (file, at + time) if file and _TIME.fullmatch(time) else (os.fspath(name), "")


def suffix(time: float) -> str:
    """`@time`, with every digit that it takes to name the same frame again."""
    return f"@{time:.9f}".rstrip("0").rstrip(".")


def container_of(path: Path) -> str | None:
    """FFmpeg's name for the kind of video that a file starts like."""
    disk.require_file(path)
    with path.open("rb") as file:
        start = file.read(12)
    return next((name for name, mark in _CONTAINERS.items() if re.match(mark, start, re.S)), None)


@dataclass(frozen=True)
class Source:
    path: Path
    sha256: str
    time: float | None = None

    @classmethod
    def of(cls, name: Name) -> Self:
        file, time = split(name)
        if not time and container_of(Path(file)) not in (None, "gif"):
            from solpi.toolkit.images import NotAnImage

            raise NotAnImage(f"{file} is a video; for one of its frames, write VIDEO@SECONDS")
        digest = disk.digest(Path(file), MAX_VIDEO_BYTES if time else disk.MAX_FILE_BYTES)
        return cls(Path(file), digest, seconds(time[1:]) if time else None)

    @property
    def key(self) -> str:
        return self.sha256 if self.time is None else f"{self.sha256}@{self.time}s"

    def picture(self) -> "Picture":
        """Shared between callers, so it must not be changed in place."""
        with _lock:
            picture = _decoded.pop(self.key, None)
        picture = picture or self._decode()
        with _lock:
            _decoded[self.key] = picture
            while sum(4 * held.width * held.height for held in _decoded.values()) > DECODED_BYTES:
                _decoded.popitem(last=False)
        return picture

    def _decode(self) -> "Picture":
        if self.time is not None:
            from solpi_visual.imaging.video_file import opened

            with opened(self.path) as video:
                return video.at(self.time)
        from solpi.toolkit.images import decode

        data = disk.read_file(self.path)
        if hashlib.sha256(data).hexdigest() != self.sha256:
            raise InputError(
                f"{self.path} changed while it was read; wait for the render to finish"
            )
        return decode(data, str(self.path))


def load_srgb(name: Name) -> "Picture":
    """Load a picture in sRGB, with an alpha channel only if something is transparent."""
    from solpi.toolkit import images

    return solid_if_opaque(images.in_srgb(Source.of(name).picture()))


def solid_if_opaque(picture: "Picture") -> "Picture":
    solid = picture.mode == "RGBA" and picture.getchannel("A").getextrema()[0] == 255
    return picture.convert("RGB") if solid else picture
