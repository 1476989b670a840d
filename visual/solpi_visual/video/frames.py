"""`frames`: make a contact sheet of a video, or extract one frame."""

from dataclasses import dataclass, field
from pathlib import Path

from PIL.Image import Image as Picture

from solpi import InputError
from solpi.toolkit import images
from solpi_visual.imaging import drawing, video_file
from solpi_visual.imaging.geometry import Size
from solpi_visual.imaging.sources import Name, Source, suffix
from solpi_visual.video import selection


@dataclass(frozen=True)
class Frames:
    times: tuple[float, ...]
    duration: float
    size: Size
    picture: Picture = field(repr=False)
    """A contact sheet, or the one frame that was asked for."""

    def __str__(self) -> str:
        times = ", ".join(map(suffix, self.times))
        return (
            f"{self.duration:.2f} s at {self.size[0]}x{self.size[1]}; shown: {times}. "
            "Name any frame as an image with VIDEO@SECONDS."
        )


def frames(
    path: Name, *, at: float | None = None, closest_to: Name | None = None, count: int = 12
) -> Frames:
    """A sheet of up to `count` distinct sharp frames, the frame `at` a time, or the closest one."""
    if at is not None and closest_to:
        raise InputError("give a time or a picture to be closest to, not both")
    if not 1 <= count <= 36 or not 0 <= (at or 0) < 1e9:
        raise InputError("count must be from 1 to 36, and a time cannot be negative")
    with video_file.opened(Path(path)) as clip:
        facts = round(clip.timeline.duration, 3), clip.size
        if closest_to:
            at = selection.closest(clip, images.flatten(Source.of(closest_to).picture())).time
        if at is not None:
            return Frames((at,), *facts, clip.at(at))
        chosen = selection.distinct(clip, count)
    columns = 3 if len(chosen) <= 9 else 4 if len(chosen) <= 16 else 6
    sheet = drawing.sheet([(suffix(frame.time), frame.thumbnail) for frame in chosen], columns)
    return Frames(tuple(frame.time for frame in chosen), *facts, sheet)
