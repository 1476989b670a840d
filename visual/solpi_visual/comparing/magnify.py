"""The public `magnify`: plain crops, plus objects by name, overlays and differences."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from solpi import InputError
from solpi.toolkit import disk
from solpi.toolkit.errors import suggest
from solpi_visual.imaging import geometry
from solpi_visual.imaging.sources import Name, Source, load_srgb
from solpi_visual.magnifying import crops, receipts

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

    from solpi_visual.mapping.raster import Outline

Show = Literal["overlay", "difference"]
_DIFFERENCE_GAIN = 4


def magnify(
    image: Name,
    bbox: Sequence[float] | None = None,
    *,
    object: str | None = None,
    show: Show | None = None,
    reference: Name | None = None,
    **options: Any,
) -> crops.Magnified:
    """Enlarge `bbox` of `image`, or the `object` of that name if the image has a scene map.

    With a `reference`, the same part of that is enlarged too. Or `show` the image's outlines over
    it, or the amplified difference of the two. `options` are those of `crops.magnify`.
    """
    if object is not None:
        if bbox is not None or options.get("normalized"):
            raise InputError("give either object or a bbox, not both; object cannot be normalized")
        bbox = _box_of(object, image)
    if show:
        if reference is None:
            raise InputError("show needs a reference")
        image, reference = _stored(_shown(show, image, reference)), None
    return crops.magnify(image, bbox, reference=reference, **options)


def _outlines(image: Name) -> "dict[str, Outline]":
    import numpy as np

    from solpi_visual.mapping import store
    from solpi_visual.matching.rig import Rig

    source = Source.of(image)
    if not (scene := store.find(source.sha256)):
        raise InputError(f"{image} has no scene map; `solpi render` makes one for Blender and SVG")
    rig = Rig(scene.with_cameras(scene.cameras[0]), [source.picture().size])
    outline = rig.raster(0, rig.rest).outline
    own = {body.name: outline[np.isin(outline.owners, body.members)] for body in rig.bodies}
    return {name: points for name, points in own.items() if len(points)}


def _box_of(name: str, image: Name) -> geometry.Box:
    from solpi_visual.comparing.overlay import box_around

    if name not in (outlines := _outlines(image)):
        raise InputError(f"no object {name!r} is in view; {suggest(name, outlines)}")
    return geometry.with_surroundings(box_around(outlines[name]), Source.of(image).picture().size)


def _shown(show: Show, image: Name, reference: Name) -> "Picture":
    from PIL import ImageChops

    from solpi.toolkit.images import flatten
    from solpi_visual.comparing.overlay import overlay

    actual, wanted = (flatten(load_srgb(name)) for name in (image, reference))
    if not geometry.same_shape(actual.size, wanted.size):
        raise InputError(
            f"{image} and {reference} have different aspect ratios, so they cannot be overlaid"
        )
    if show == "difference":
        difference = ImageChops.difference(actual, wanted.resize(actual.size))
        return difference.point(lambda level: min(255, level * _DIFFERENCE_GAIN))
    outlines = {name: (outline, "unsure") for name, outline in _outlines(image).items()}
    return overlay(wanted.resize(actual.size), outlines)


def _stored(picture: "Picture") -> Path:
    from solpi.toolkit.images import encode_png

    data = encode_png(picture)
    disk.write_file(path := disk.state_folder("cache", "shown") / receipts.sha256(data), data)
    return path
