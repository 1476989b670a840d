"""What a comparison found, and how that is put to a model."""

from dataclasses import dataclass
from typing import Literal

from solpi_visual.imaging.geometry import Box, Size, region_box

SHOWN = 8


@dataclass(frozen=True)
class Region:
    """One difference. `offset`, `size_ratio` and `gain` take the render to the reference."""

    bbox: Box
    changes: tuple[str, ...]
    """Of moved, resized, recoloured; or one of reshaped, missing, extra and differs."""
    render_colour: str
    reference_colour: str
    gain: tuple[float, ...]
    """For red, green and blue, in linear light."""
    offset: tuple[float, float] | None = None
    size_ratio: tuple[float, float] | None = None
    render_bbox: Box | None = None
    reference_bbox: Box | None = None

    def __str__(self) -> str:
        facts = [f"object at {list(self.render_bbox)}"] if self.render_bbox else []
        if self.offset and self.size_ratio:
            facts.append("move by ({:+.1f}, {:+.1f}) px".format(*self.offset))
            facts.append("scale by {:.3f} x {:.3f}".format(*self.size_ratio))
        facts.append(f"colour {self.render_colour} -> {self.reference_colour}")
        if {"recoloured", "differs"} & set(self.changes):
            facts.append(_gain(self.gain))
        return f"{list(self.bbox)} {', '.join(self.changes)}: {'; '.join(facts)}"


@dataclass(frozen=True)
class Comparison:
    verdict: Literal["same", "different", "unaligned"]
    size: Size
    reference_size: Size
    regions: tuple[Region, ...] = ()
    """Worst first, in the render's pixels, with `shift` and `exposure` taken out."""
    shift: tuple[float, float] | None = None
    exposure: tuple[float, float, float] | None = None
    error: float = 0
    """The mean difference in 8-bit levels, for telling a better pass from a worse one."""
    notes: tuple[str, ...] = ()

    def around(self, number: int) -> Box:
        return region_box([region.bbox for region in self.regions], number, self.size)

    def __str__(self) -> str:
        count = len(self.regions)
        head = {
            "same": "same: nothing differs above noise.",
            "different": f"different: {count} region{'s' * (count != 1)}, worst first. "
            "Each change takes the render to the reference; y points down.",
            "unaligned": "unaligned: the two views do not correspond, so no regions are given. "
            "Match the camera first: its position, direction, field of view and aspect ratio.",
        }[self.verdict]
        lines = [head, *self.notes]
        if self.shift:
            lines.append("whole frame shifted: move by ({:+.1f}, {:+.1f}) px".format(*self.shift))
        if self.exposure:
            lines.append(f"whole frame exposure: {_gain(self.exposure)}")
        lines += [f"{number}. {region}" for number, region in enumerate(self.regions[:SHOWN], 1)]
        return "\n".join(lines + [f"… and {count - SHOWN} smaller."] * (count > SHOWN))


def _gain(gain: tuple[float, ...]) -> str:
    return "linear gain ({:.3g}, {:.3g}, {:.3g})".format(*gain)
