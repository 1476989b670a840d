"""`magnify`, `compare` and `frames` as a model calls them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import solpi_visual
from solpi import Context, Image, InputError, Part, Tool, doc
from solpi_visual.imaging import geometry, sources
from solpi_visual.magnifying.crops import Interpolation

if TYPE_CHECKING:
    from solpi_visual.comparing.comparison import Examination

Box = Annotated[list[float], doc("[left, top, right, bottom].", min_length=4, max_length=4)]
Sensitivity = Annotated[float, doc("2 finds differences half as strong.", ge=0.1, le=10)]


def readable(name: str, ctx: Context) -> str:
    file, time = sources.split(name)
    return f"{ctx.files.readable(file)}{time}"


def as_image(picture: Any) -> Image:
    from solpi.images import encode_png

    return Image(encode_png(picture), "image/png", *picture.size)


def examine(
    reference: str, render: str, sensitivity: float, ignore: Any, ctx: Context
) -> "Examination":
    """Compare, and remember the regions, so that `magnify` can take their numbers."""
    from solpi_visual.comparing.comparison import Examination

    examination = Examination(readable(reference, ctx), readable(render, ctx), sensitivity, ignore)
    boxes = [region.bbox for region in examination.result.regions[:20]]
    ctx.remember({_regions_key(render, ctx): [boxes, examination.result.size, reference]})
    return examination


def _regions_key(render: str, ctx: Context) -> str:
    return f"regions of {readable(render, ctx)!a}"


def visual_tools(ctx: Context, max_side: int) -> list[Tool]:
    def magnify(
        image: str,
        bbox: Box | None = None,
        region: Annotated[int, doc("Instead of bbox: a number from its last comparison.")]
        | None = None,
        scale: Annotated[float, doc("Fitted if left out.", gt=0, le=geometry.MAX_SCALE)]
        | None = None,
        interpolation: Interpolation = "bicubic",
        reference: Annotated[str, doc("An image to show the same part of.")] | None = None,
        reference_bbox: Box | None = None,
        normalized: Annotated[bool, doc("Boxes run from 0 to 1, not in pixels.")] = False,
        ticks: Annotated[bool, doc("Add rulers in source pixels.")] = False,
    ) -> Iterator[Part]:
        """Look closely at part of an image. With no bbox or region, get an overview."""
        if region is not None:
            if bbox or normalized or _regions_key(image, ctx) not in ctx.state:
                raise InputError("region takes the place of bbox, for a render that was compared")
            boxes, size, compared_with = ctx.state[_regions_key(image, ctx)]
            bbox, reference = (
                list(geometry.region_box(boxes, region, size)),
                reference or compared_with,
            )
        result = solpi_visual.magnify(
            readable(image, ctx),
            bbox,
            scale=scale,
            interpolation=interpolation,
            max_side=max_side,
            reference=readable(reference, ctx) if reference else None,
            reference_bbox=reference_bbox,
            normalized=normalized,
            ticks=ticks,
        )
        for crop, path in zip(result.images, (image, reference), strict=False):
            heading = f"[magnify {result.id}]" if crop.role == "image" else ""
            picture = Image(crop.path.read_bytes(), "image/png", *crop.size)
            yield Part(str(crop), picture, paths=(str(path),), heading=heading)

    def compare(
        reference: str,
        render: str,
        sensitivity: Sensitivity = 1,
        ignore: list[Box] | None = None,
        picture: Annotated[bool, doc("Show both with the regions numbered.")] = True,
    ) -> Part:
        """List where a render differs from a reference: each object's offset, size and colour."""
        found = examine(reference, render, sensitivity, ignore or (), ctx)
        shown = picture and found.result.verdict != "same"
        return Part(
            str(found.result),
            as_image(found.picture()) if shown else None,
            paths=(render, reference),
        )

    def frames(
        video: str,
        at: Annotated[float, doc("Only the frame at this second.", ge=0)] | None = None,
        closest_to: Annotated[str, doc("Only the frame most like this image.")] | None = None,
    ) -> Part:
        """See a video's distinct sharp frames."""
        closest = readable(closest_to, ctx) if closest_to else None
        result = solpi_visual.frames(ctx.files.readable(video), at=at, closest_to=closest)
        return Part(str(result), as_image(result.picture), paths=(video,))

    return [Tool.of(magnify), Tool.of(compare), Tool.of(frames)]
