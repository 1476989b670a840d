"""`magnify`: deterministic crops, cached by content."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from solpi import disk
from solpi.errors import InputError, suggest
from solpi_visual import geometry, receipts
from solpi_visual.geometry import MAX_SCALE, Box, Size

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

ALGORITHM = 1
"""Raise this whenever the same request would give other pixels."""
MAX_SIDE = 4096
Interpolation = Literal["nearest", "bilinear", "bicubic", "lanczos"]
Source = str | os.PathLike[str]


@dataclass(frozen=True)
class Crop:
    role: Literal["image", "reference"]
    path: Path
    bbox: Box
    size: Size
    scale: float
    source_size: Size
    sha256: str

    def __str__(self) -> str:
        (width, height), (left, top) = self.source_size, self.bbox[:2]
        return (
            f"{self.role} {list(self.bbox)} of {width}x{height} at x{self.scale:.4g}, shown as "
            f"{self.size[0]}x{self.size[1]}; source = ({left}, {top}) + shown / {self.scale:.4g}"
        )


@dataclass(frozen=True)
class Magnified:
    id: str
    cached: bool
    receipt: Path
    images: tuple[Crop, ...]


def magnify(
    image: Source,
    bbox: Sequence[float],
    *,
    scale: float | None = None,
    interpolation: Interpolation = "bicubic",
    max_side: int = 1024,
    reference: Source | None = None,
    reference_bbox: Sequence[float] | None = None,
) -> Magnified:
    """Enlarge `bbox` of `image`, and with a `reference`, the same part of that too.

    Without `scale`, the crop is as large as `max_side` allows, up to 8 times.
    """
    _check(scale, interpolation, max_side)
    if reference_bbox is not None and reference is None:
        raise InputError("reference_bbox needs a reference image")
    sources = [(str(path), disk.read_file(Path(path))) for path in (image, reference) if path]
    request = {
        "algorithm": ALGORITHM,
        "sources": [receipts.sha256(data) for _, data in sources],
        "bbox": geometry.as_box(bbox, "bbox"),
        "reference_bbox": None
        if reference_bbox is None
        else geometry.as_box(reference_bbox, "reference_bbox"),
        "scale": scale and float(scale),
        "interpolation": interpolation,
        "max_side": int(max_side),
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
    bbox, size, source_size = (
        tuple(v) for v in (entry["bbox"], entry["size"], entry["source"]["size"])
    )
    return Crop(
        entry["role"],
        folder / entry["file"],
        bbox,
        size,
        entry["scale"],
        source_size,
        entry["sha256"],
    )


def _render(
    request: dict[str, Any], sources: list[tuple[str, bytes]]
) -> tuple[receipts.Receipt, dict[str, bytes]]:
    from solpi.images import decode

    pictures = [decode(data, name) for name, data in sources]
    entries, files = [], {}
    for index, (box, scale) in enumerate(_layout(request, [picture.size for picture in pictures])):
        role, picture = ("image", "reference")[index], pictures[index]
        entry, files[f"{role}.png"] = _enlarge(picture, box, scale, request["interpolation"])
        source = {
            "sha256": request["sources"][index],
            "size": picture.size,
            "orientation": picture.info["orientation"],
        }
        entries.append({"role": role, "file": f"{role}.png", "source": source, **entry})
    return {"request": request, "images": entries}, files


def _layout(request: dict[str, Any], sizes: list[Size]) -> list[tuple[Box, float]]:
    """Each crop's box and scale. A pair is shown so that sizes can be compared by eye."""
    box, other = request["bbox"], request["reference_bbox"]
    geometry.check_inside(box, sizes[0], "bbox")
    if other:
        geometry.check_inside(other, sizes[1], "reference_bbox")
    side = max(*geometry.size_of(box), *geometry.size_of(other or box))
    scale = geometry.choose_scale(side, request["scale"], request["max_side"])
    if len(sizes) == 1 or other:
        return [(box, scale), (other, scale)][: len(sizes)]
    other = geometry.corresponding(box, *sizes)
    return [(box, scale), (other, scale * side / max(geometry.size_of(other)))]


def _enlarge(
    picture: "Picture", box: Box, scale: float, interpolation: str
) -> tuple[dict[str, Any], bytes]:
    from PIL.Image import Resampling

    from solpi.images import encode_png

    width, height = geometry.size_of(box)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    crop = picture.crop(box)
    # Pillow's filters give the same pixels in every version; OpenCV's do not.
    enlarged = crop.resize(size, Resampling[interpolation.upper()])
    data = encode_png(enlarged)
    return {
        "bbox": box,
        "scale": scale,
        "size": size,
        "mode": enlarged.mode,
        "mapping": {"origin": box[:2], "source_per_pixel": [width / size[0], height / size[1]]},
        "source_pixel_sha256": receipts.sha256(crop.tobytes()),
        "pixel_sha256": receipts.sha256(enlarged.tobytes()),
        "sha256": receipts.sha256(data),
    }, data
