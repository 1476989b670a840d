"""Make the crops of one `magnify` request, and their receipt."""

from typing import Any

from PIL.Image import Image as Picture, Resampling

from solpi.toolkit.images import encode_png
from solpi_visual.imaging import geometry
from solpi_visual.imaging.geometry import Box, Size
from solpi_visual.imaging.sources import Source
from solpi_visual.magnifying.receipts import Built, sha256


def render(request: dict[str, Any], sources: list[Source]) -> Built:
    pictures = [source.picture() for source in sources]
    entries, files = [], {}
    for index, (box, scale) in enumerate(_layout(request, [picture.size for picture in pictures])):
        role, picture, source = ("image", "reference")[index], pictures[index], sources[index]
        entry, files[f"{role}.png"] = _enlarge(picture, box, scale, request)
        facts = {
            "sha256": source.sha256,
            "size": picture.size,
            "orientation": picture.info["orientation"],
        }
        facts |= {} if source.time is None else {"time": source.time}
        entries.append({"role": role, "file": f"{role}.png", "source": facts, **entry})
    return {"request": request, "images": entries}, files


def _box(request: dict[str, Any], name: str, size: Size) -> Box:
    box: Box = request[name] or (0, 0, *size)
    box = geometry.in_pixels(box, size) if request["normalized"] and request[name] else box
    geometry.check_inside(box, size, name)
    return box


def _layout(request: dict[str, Any], sizes: list[Size]) -> list[tuple[Box, float]]:
    """Each crop's box and scale. Two crops are scaled alike, so they can be compared by eye."""
    boxes = [_box(request, "bbox", sizes[0])]
    if len(sizes) > 1 and (request["reference_bbox"] or not request["bbox"]):
        boxes.append(_box(request, "reference_bbox", sizes[1]))
    side = max(max(geometry.size_of(box)) for box in boxes)
    scale = geometry.choose_scale(side, request["scale"], request["max_side"])
    if len(boxes) == len(sizes):
        return [(box, scale) for box in boxes]
    other = geometry.corresponding(boxes[0], *sizes)
    return [(boxes[0], scale), (other, scale * side / max(geometry.size_of(other)))]


def _enlarge(
    picture: Picture, box: Box, scale: float, request: dict[str, Any]
) -> tuple[dict[str, Any], bytes]:
    width, height = geometry.size_of(box)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    crop, margin = picture.crop(box), (0, 0)
    # Pillow's filters give the same pixels in every version; OpenCV's do not.
    enlarged = crop.resize(size, Resampling[request["interpolation"].upper()])
    if request["ticks"]:
        from solpi_visual.imaging import drawing

        enlarged, margin = drawing.with_ticks(enlarged, box), drawing.TICK_MARGIN
    data = encode_png(enlarged)
    steps = [width / size[0], height / size[1]]
    return {
        "bbox": box,
        "scale": scale,
        "size": enlarged.size,
        "mode": enlarged.mode,
        "mapping": {"origin": box[:2], "margin": margin, "source_per_pixel": steps},
        "source_pixel_sha256": sha256(crop.tobytes()),
        "pixel_sha256": sha256(enlarged.tobytes()),
        "sha256": sha256(data),
    }, data
