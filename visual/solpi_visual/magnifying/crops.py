"""`magnify`: deterministic crops, cached by content."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from solpi import InputError
from solpi.toolkit.errors import suggest
from solpi_visual.imaging import geometry
from solpi_visual.imaging.geometry import MAX_SCALE, Box, Size
from solpi_visual.imaging.sources import Name, Source
from solpi_visual.magnifying import receipts

ALGORITHM = 1
"""Raise this whenever the same request would give other pixels."""
MAX_SIDE = 4096
Interpolation = Literal["nearest", "bilinear", "bicubic", "lanczos"]


@dataclass(frozen=True)
class Crop:
    role: Literal["image", "reference"]
    path: Path
    bbox: Box
    size: Size
    scale: float
    source_size: Size
    sha256: str
    ticks: bool

    def __str__(self) -> str:
        (width, height), (left, top) = self.source_size, self.bbox[:2]
        mapping = f"source = ({left}, {top}) + shown / {self.scale:.4g}"
        return (
            f"{self.role} {list(self.bbox)} of {width}x{height} at x{self.scale:.4g}, shown as "
            f"{self.size[0]}x{self.size[1]}; {'ticks are source pixels' if self.ticks else mapping}"
        )


@dataclass(frozen=True)
class Magnified:
    id: str
    cached: bool
    receipt: Path
    images: tuple[Crop, ...]


def magnify(
    image: Name,
    bbox: Sequence[float] | None = None,
    *,
    scale: float | None = None,
    interpolation: Interpolation = "bicubic",
    max_side: int = 1024,
    reference: Name | None = None,
    reference_bbox: Sequence[float] | None = None,
    normalized: bool = False,
    ticks: bool = False,
) -> Magnified:
    """Enlarge `bbox` of `image`, and with a `reference`, the same part of that too.

    Without `scale`, or with too large a one, the crop is as large as `max_side` allows, up to 8
    times. Without `bbox`, it is an overview of the whole image, with ticks. `normalized` boxes run
    from 0 to 1.
    """
    _check(scale, interpolation, max_side)
    if reference_bbox is not None and reference is None:
        raise InputError("reference_bbox needs a reference image")
    sources = [Source.of(name) for name in (image, reference) if name is not None]
    read = geometry.as_fractions if normalized else geometry.as_box
    boxes = {"bbox": bbox, "reference_bbox": reference_bbox}
    request = {
        "algorithm": ALGORITHM,
        "sources": [source.key for source in sources],
        **{name: None if box is None else read(box, name) for name, box in boxes.items()},
        "normalized": normalized,
        "scale": scale and float(scale),
        "interpolation": interpolation,
        "max_side": int(max_side),
        "ticks": ticks or bbox is None,
    }
    key = receipts.digest(request)[:24]
    folder, receipt, cached = receipts.fetch(key, lambda: _render(request, sources))
    crops = tuple(_crop(entry, folder) for entry in receipt["images"])
    return Magnified(key, cached, folder / receipts.RECEIPT, crops)


def _check(scale: float | None, interpolation: str, max_side: int) -> None:
    if scale is not None and not 0 < scale <= MAX_SCALE:
        raise InputError(f"scale must be above 0 and at most {MAX_SCALE}; leave it out to fit it")
    if interpolation not in get_args(Interpolation):
        hint = suggest(interpolation, get_args(Interpolation))
        raise InputError(f"no interpolation {interpolation!r}; {hint}")
    if not 1 <= max_side <= MAX_SIDE:
        raise InputError(f"max_side must be from 1 to {MAX_SIDE}")


def _crop(entry: dict[str, Any], folder: Path) -> Crop:
    bbox, size, source_size = map(tuple, (entry["bbox"], entry["size"], entry["source"]["size"]))
    path, ticks = folder / entry["file"], any(entry["mapping"]["margin"])
    return Crop(
        entry["role"], path, bbox, size, entry["scale"], source_size, entry["sha256"], ticks
    )


def _render(request: dict[str, Any], sources: list[Source]) -> receipts.Built:
    from solpi_visual.magnifying.enlarging import render

    return render(request, sources)
