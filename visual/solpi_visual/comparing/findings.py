"""The results of a comparison, and the text that a model is shown for them."""

from dataclasses import dataclass
from typing import Literal

from solpi_visual.imaging.geometry import Box, Size, region_box

MAX_REGIONS_SHOWN = 8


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
    detail: str = ""
    """What the figures do not say: rows, a corner radius, what follows from it."""
    parts: tuple[Box, ...] = ()
    """If several things changed alike, their boxes. The figures are those of the first."""

    def __str__(self) -> str:
        facts = [f"object at {list(self.render_bbox)}"] if self.render_bbox else []
        if self.parts:
            facts = [f"{len(self.parts)} alike, such as {list(self.render_bbox or self.parts[0])}"]
        if self.offset and max(map(abs, self.offset)) >= 0.3:
            facts.append("move by ({:+.1f}, {:+.1f}) px".format(*self.offset))
        if self.size_ratio and "resized" in self.changes:
            facts.append("scale by {:.3f} x {:.3f}".format(*self.size_ratio))
        facts += [self.detail] if self.detail else []
        if self.render_colour != self.reference_colour:
            facts.append(f"colour {self.render_colour} -> {self.reference_colour}")
            facts += [_gain(self.gain)] if {"recoloured", "differs"} & set(self.changes) else []
        elif self.render_bbox or not facts:
            facts.append(f"colour {self.render_colour}")
        return f"{list(self.bbox)} {', '.join(self.changes)}: {'; '.join(facts)}"


Status = Literal["matches", "differs", "unsure"]
Triple = tuple[float, ...]


@dataclass(frozen=True)
class ObjectFinding:
    """One object, or a group that moves as one. Changes are in the scene's own units and axes."""

    name: str
    line: int | None
    status: Status
    confidence: float
    bbox: Box
    pixels: float | None = None
    """How far it is from where the reference shows it."""
    move: Triple | None = None
    turn: float | None = None
    """Degrees about z."""
    scale: Triple | None = None
    """Along its own axes."""
    colour: str | None = None
    """The colour that it should have, as the scene writes colours."""
    corners: tuple[tuple[int, int], ...] = ()
    """The corners of its bounding box in the render, lower ones first, for use in pairs."""

    def __str__(self) -> str:
        scale = self.scale or ()
        factor = f"{scale[0]:g}" if len(set(scale)) == 1 else triple(scale)
        changes = [
            f"move by {triple(self.move)}" if self.move else "",
            f"turn by {self.turn:+g} deg" if self.turn else "",
            f"resize by {factor}" if scale else "",
            f"colour -> {self.colour}" if self.colour else "",
        ]
        doubt = f" (confidence {self.confidence:.1f})" if self.confidence < 0.95 else ""
        return f"{_named(self.name, self.line)}: {', '.join(filter(None, changes))}{doubt}"


@dataclass(frozen=True)
class CameraFinding:
    name: str
    pixels: float
    location: Triple
    rotation: Triple
    """XYZ Euler angles, in degrees."""
    lens: float | None
    zoom: float

    def __str__(self) -> str:
        lens = f"lens {self.lens:g} mm" if self.lens else f"zoom by {self.zoom:g}"
        place = f"location {triple(self.location)}, rotation {triple(self.rotation)} deg"
        return f"camera {self.name!r}, {self.pixels:.0f} px off -> {place}, {lens}"


@dataclass(frozen=True)
class LightFinding:
    names: tuple[str, ...]
    gain: Triple | None
    """For red, green and blue, in linear light."""
    shading: bool
    """Whether light and shadow fall differently."""

    def __str__(self) -> str:
        changes = ["shading and shadows differ"] if self.shading else []
        changes += [_gain(self.gain)] if self.gain else []
        return f"light ({', '.join(self.names)}): {'; '.join(changes)}"


@dataclass(frozen=True)
class Comparison:
    verdict: Literal["same", "different", "unaligned"]
    size: Size
    reference_size: Size
    regions: tuple[Region, ...] = ()
    """Worst first, in the render's pixels, with `shift` and `exposure` taken out.

    With a scene map, only those that no other finding explains.
    """
    shift: tuple[float, float] | None = None
    exposure: tuple[float, float, float] | None = None
    error: float = 0
    """For telling a better pass from a worse one: the mean difference in 8-bit levels, or against
    a photograph, how many pixels the objects are off."""
    notes: tuple[str, ...] = ()
    objects: tuple[ObjectFinding, ...] = ()
    """Worst first. It is empty if the render has no scene map."""
    cameras: tuple[CameraFinding, ...] = ()
    light: LightFinding | None = None
    photograph: bool = False
    """Whether the reference is a photograph. If so, only outlines decide the verdict."""

    def around(self, number: int) -> Box:
        return region_box([region.bbox for region in self.regions], number, self.size)

    def named(self, status: Status) -> list[ObjectFinding]:
        return [found for found in self.objects if found.status == status]

    def __str__(self) -> str:
        lines = [*(self._by_object() if self.objects else [self._by_region()]), *self.notes]
        if self.shift:
            lines.append("whole frame shifted: move by ({:+.1f}, {:+.1f}) px".format(*self.shift))
        if self.exposure:
            lines.append(f"whole frame exposure: {_gain(self.exposure)}")
        lines += [
            f"{number}. {region}"
            for number, region in enumerate(self.regions[:MAX_REGIONS_SHOWN], 1)
        ]
        if (more := len(self.regions) - MAX_REGIONS_SHOWN) > 0:
            lines.append(f"… and {more} smaller.")
        return "\n".join(lines)

    def _by_region(self) -> str:
        count = len(self.regions)
        return {
            "same": "same: nothing differs above noise.",
            "different": f"different: {count} region{'' if count == 1 else 's'}, worst first. "
            "Each change takes the render to the reference; y points down.",
            "unaligned": "unaligned: the two views do not correspond, so no regions are given. "
            "Match the camera first: its position, direction, field of view and aspect ratio.",
        }[self.verdict]

    def _by_object(self) -> list[str]:
        if self.verdict == "unaligned":
            return ["unaligned: too few outlines were found in the reference. Give fit some pairs."]
        basis = " A photograph is judged by outlines alone." if self.photograph else ""
        count, unsure = len(self.named("matches")), ", ".join(f.name for f in self.named("unsure"))
        return [
            f"{self.verdict}: {count} of {len(self.objects)} objects match.{basis}",
            *map(str, [*self.cameras, *self.named("differs"), *filter(None, [self.light])]),
            *([f"unsure, for want of clear outlines: {unsure}"] if unsure else []),
        ]


def triple(values: Triple) -> str:
    return f"({', '.join(f'{value + 0.0:g}' for value in values)})"


def _named(name: str, line: int | None) -> str:
    return f"{name} (line {line})" if line else name


def _gain(gain: tuple[float, ...]) -> str:
    return "linear gain ({:.3g}, {:.3g}, {:.3g})".format(*gain)
