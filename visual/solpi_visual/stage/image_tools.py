"""The tools `magnify`, `compare` and `frames`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

import solpi_visual
from solpi import Context, Image, InputError, Part, Tool, doc
from solpi_visual.comparing.magnify import Show
from solpi_visual.imaging import geometry
from solpi_visual.magnifying.crops import Interpolation
from solpi_visual.stage.scenes import readable
from solpi_visual.stage.watcher import as_image, compare_views, regions_key

Box = list[float]


def image_tools(ctx: Context, max_side: int) -> list[Tool]:
    def magnify(
        image: str,
        bbox: Annotated[Box, doc("left, top, right, bottom")] | None = None,
        object: str | None = None,
        region: int | None = None,
        reference: Annotated[str, doc("Show the same part of this too.")] | None = None,
        show: Show | None = None,
        ticks: Annotated[bool, doc("Add rulers.")] | None = None,
        scale: float | None = None,
        interpolation: Interpolation | None = None,
        reference_bbox: Box | None = None,
        normalized: bool | None = None,
    ) -> Iterator[Part]:
        """Enlarge a bbox of an image, or an object or region of its last comparison."""
        boxes, size, compared_with = ctx.state.get(
            regions_key(readable(image, ctx)), ([], None, None)
        )
        if region is not None:
            if bbox or normalized or not size:
                raise InputError("region takes the place of bbox, for a render that was compared")
            bbox = list(geometry.region_box(boxes, region, size))
        reference = reference or (compared_with if region or object or show else None)
        result = solpi_visual.magnify(
            readable(image, ctx),
            bbox,
            object=object,
            show=show,
            scale=scale and min(scale, geometry.MAX_SCALE),
            interpolation=interpolation or "bicubic",
            max_side=max_side,
            reference=readable(reference, ctx) if reference else None,
            reference_bbox=reference_bbox,
            normalized=bool(normalized),
            ticks=bool(ticks),
        )
        for crop, path in zip(result.images, (image, reference), strict=False):
            heading = f"[magnify {result.id}]" if crop.role == "image" else ""
            note = (
                f" (x{scale:g} would not fit)" if heading and scale and crop.scale < scale else ""
            )
            picture = Image(crop.path.read_bytes(), "image/png", *crop.size)
            yield Part(f"{crop}{note}", picture, paths=(str(path),), heading=heading)

    def compare(
        reference: str,
        render: str,
        sensitivity: float = 1,
        ignore: list[Box] | None = None,
        picture: bool = True,
    ) -> Part:
        """List what differs between two images."""
        found = compare_views([reference], [render], sensitivity, ignore or (), ctx)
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
        details = {"times": list(result.times)}
        return Part(str(result), as_image(result.picture), paths=(video,), details=details)

    return [replace(Tool.of(each), read_only=True) for each in (magnify, compare, frames)]
