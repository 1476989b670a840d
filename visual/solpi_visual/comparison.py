"""`compare`: what differs between a reference and a render, as figures to act on."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from PIL.Image import Image as Picture
from PIL.Image import Resampling

from solpi import disk, images
from solpi_visual import difference, objects
from solpi_visual.crops import Source
from solpi_visual.difference import Array, Patch, window
from solpi_visual.geometry import Box, Size, same_shape, union
from solpi_visual.objects import Pair, Shape

MAX_PATCHES = 200
SHOWN = 8


@dataclass(frozen=True)
class Region:
    """One difference. `offset` and `size_ratio` take the render's object to the reference's."""

    bbox: Box
    changes: tuple[str, ...]
    """Of moved, resized, recoloured; or one of missing, extra, and for no clear object, differs."""
    render_colour: str
    reference_colour: str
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
        return f"{list(self.bbox)} {', '.join(self.changes)}: {'; '.join(facts)}"


@dataclass(frozen=True)
class Comparison:
    verdict: Literal["same", "different", "unaligned"]
    size: Size
    reference_size: Size
    regions: tuple[Region, ...] = ()
    """Worst first, in the render's pixels."""

    def __str__(self) -> str:
        sizes = "the render is {}x{} and the reference {}x{}".format(
            *self.size, *self.reference_size
        )
        if self.verdict == "unaligned":
            return f"unaligned: {sizes}; render at the reference's aspect ratio first."
        scaled = f" ({sizes}, scaled to match)" if self.size != self.reference_size else ""
        if self.verdict == "same":
            return f"same: nothing differs above noise{scaled}."
        count = len(self.regions)
        lines = [
            f"different: {count} region{'s' * (count > 1)}{scaled}, "
            "worst first. Each change takes the render to the reference; y points down.",
            *(f"{number}. {region}" for number, region in enumerate(self.regions[:SHOWN], 1)),
        ]
        return "\n".join(lines + [f"… and {count - SHOWN} smaller."] * (count > SHOWN))


def compare(reference: Source, render: Source) -> Comparison:
    """Rank the regions in which `render` differs from `reference`."""
    wanted, actual = _load(reference), _load(render)
    sizes = actual.size, wanted.size
    if not same_shape(*sizes):
        return Comparison("unaligned", *sizes)
    pictures = np.asarray(wanted.resize(actual.size, Resampling.BOX)), np.asarray(actual)
    found = difference.find(*pictures)
    if not (patches := found.patches[:MAX_PATCHES]):
        return Comparison("same", *sizes)
    pairs = objects.pair_up(patches, *(objects.Surfaces(p, found.noise) for p in pictures))
    # An object that moved leaves one patch where it is and one where it should be.
    groups: dict[Pair | int, tuple[Pair, list[Patch]]] = {}
    for index, (pair, patch) in enumerate(zip(pairs, patches, strict=True)):
        groups.setdefault(pair if any(pair) else index, (pair, []))[1].append(patch)
    ranked = sorted(groups.values(), key=lambda group: -sum(patch.weight for patch in group[1]))
    return Comparison("different", *sizes, tuple(_region(*group, *pictures) for group in ranked))


def _load(source: Source) -> Picture:
    return images.flatten(images.in_srgb(images.decode(disk.read_file(Path(source)), str(source))))


def _region(pair: Pair, patches: list[Patch], reference: Array, render: Array) -> Region:
    wanted, actual = pair
    bbox = union(*(patch.box for patch in patches))
    colours = _colour(actual, patches[0], render), _colour(wanted, patches[0], reference)
    boxes = actual.bbox if actual else None, wanted.bbox if wanted else None
    if not (wanted and actual):
        change = "missing" if wanted else "extra" if actual else "differs"
        return Region(bbox, (change,), *colours, None, None, *boxes)
    dx, dy = (round(w - a, 1) + 0.0 for w, a in zip(wanted.centre, actual.centre, strict=True))
    wider, taller = (round(w / a, 3) for w, a in zip(wanted.size, actual.size, strict=True))
    signs = {
        "moved": math.hypot(dx, dy) >= 0.5,
        "resized": math.dist(wanted.size, actual.size) >= 0.7,
        "recoloured": not objects.same_colour(wanted, actual, tolerance=2),
    }
    changes = tuple(name for name, holds in signs.items() if holds) or ("differs",)
    return Region(
        union(bbox, wanted.bbox, actual.bbox), changes, *colours, (dx, dy), (wider, taller), *boxes
    )


def _colour(shape: Shape | None, patch: Patch, picture: Array) -> str:
    levels = shape.colour if shape else np.median(picture[window(patch.box)][patch.mask], axis=0)
    return "#" + "".join(f"{int(level):02x}" for level in levels)
