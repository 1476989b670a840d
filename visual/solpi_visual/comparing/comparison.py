"""`compare`: what differs between a reference and a render, as figures to act on."""

from collections.abc import Sequence
from typing import Protocol

from PIL.Image import Image as Picture

from solpi import InputError
from solpi_visual.comparing.by_pixel import ByPixel
from solpi_visual.comparing.findings import Comparison
from solpi_visual.imaging import geometry
from solpi_visual.imaging.arrays import in_parallel
from solpi_visual.imaging.sources import Name, Source, load_srgb
from solpi_visual.mapping import store
from solpi_visual.pages import page_map


class DrawableComparison(Protocol):
    """A comparison's `result`, and a `picture` of it."""

    @property
    def result(self) -> Comparison: ...

    def picture(self) -> Picture: ...


def compare(
    reference: Name, render: Name, *, sensitivity: float = 1, ignore: Sequence[Sequence[float]] = ()
) -> Comparison:
    """What differs outside the `ignore` boxes: by cause if `render` has a map, else by region.

    A `sensitivity` of 2 finds differences half as strong, and more noise.
    """
    return compare_views([reference], [render], sensitivity, ignore).result


def compare_views(
    references: Sequence[Name],
    renders: Sequence[Name],
    sensitivity: float = 1,
    ignore: Sequence[Sequence[float]] = (),
    settled: Sequence[str] = (),
) -> DrawableComparison:
    """Compare each render with its reference. Several renders are views of one scene.

    The `settled` objects were placed by pairs, which are trusted over edges.
    """
    if not 0.1 <= sensitivity <= 10:
        raise InputError("sensitivity must be from 0.1 to 10")
    pictures = [in_parallel(load_srgb, *names) for names in zip(references, renders, strict=True)]
    wanted, actual = pictures[0]
    boxes = [geometry.as_box(box, "a box to ignore") for box in ignore]
    for box in boxes:
        geometry.check_inside(box, actual.size, "the box to ignore")
    hashes = [Source.of(name).sha256 for name in renders]
    maps = [found for found in map(store.find, hashes) if found]
    if page := None if maps else page_map.find(hashes[0]):
        from solpi_visual.comparing.by_style import ByStyle

        return ByStyle(page, references[0], pictures[0], sensitivity, boxes)
    if len(maps) < len(renders) or not geometry.same_shape(wanted.size, actual.size):
        return ByPixel(wanted, actual, sensitivity, boxes)
    from solpi_visual.comparing.by_object import ByObject
    from solpi_visual.matching.estimator import Estimator
    from solpi_visual.matching.views import views_of

    views = views_of(maps[0].with_cameras(*(each.cameras[0] for each in maps)), pictures)
    placed = [n for n, body in enumerate(views[0].rig.bodies) if body.name in settled]
    estimate = Estimator(views, sensitivity=sensitivity).estimate(settled=placed)
    return ByObject(views, estimate, ByPixel(wanted, actual, sensitivity, boxes), boxes)
