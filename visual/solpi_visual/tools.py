"""`magnify` and `compare` as a model calls them."""

from collections.abc import Iterator
from typing import Annotated

import solpi_visual
from solpi import Image, Part, Tool, doc
from solpi.files import Files
from solpi_visual.crops import Interpolation
from solpi_visual.geometry import MAX_SCALE

Box = Annotated[list[int], doc("[left, top, right, bottom] in pixels.", min_length=4, max_length=4)]


def visual_tools(files: Files, max_side: int) -> list[Tool]:
    def magnify(
        image: str,
        bbox: Box,
        scale: Annotated[float, doc("Fitted if left out.", gt=0, le=MAX_SCALE)] | None = None,
        interpolation: Interpolation = "bicubic",
        reference: Annotated[str, doc("An image to show the same part of.")] | None = None,
        reference_bbox: Box | None = None,
    ) -> Iterator[Part]:
        """Look closely at part of an image."""
        result = solpi_visual.magnify(
            files.readable(image),
            bbox,
            scale=scale,
            interpolation=interpolation,
            max_side=max_side,
            reference=files.readable(reference) if reference else None,
            reference_bbox=reference_bbox,
        )
        for crop, path in zip(result.images, (image, reference), strict=False):
            heading = f"[magnify {result.id}]" if crop.role == "image" else ""
            picture = Image(crop.path.read_bytes(), "image/png", *crop.size)
            yield Part(str(crop), picture, paths=(str(path),), heading=heading)

    def compare(reference: str, render: str) -> Part:
        """List where a render differs from a reference: each object's offset, size and colour."""
        text = str(solpi_visual.compare(files.readable(reference), files.readable(render)))
        return Part(text, paths=(render, reference))

    return [Tool.of(magnify), Tool.of(compare)]
