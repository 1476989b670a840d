"""Give a fault's shadows, reflections and loose pieces to the fault's own region."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from solpi_visual.comparing.difference import Patch
from solpi_visual.comparing.findings import Region
from solpi_visual.comparing.shapes import Surfaces
from solpi_visual.imaging.arrays import largest_channel, local_range, quantile, window
from solpi_visual.imaging.geometry import Box, area_of, contains, padded, size_of, spacing, union

SOFT = 0.55
"""A shadow's steepest edge is less than this share of its depth."""
GREY = 1.25
BESIDE, NEAR, FAR = 0.15, 0.6, 2.5
"""How far from a fault its shadow lies, and its image in another object, in the fault's sizes."""
FAINTER, SMALLER = 0.65, 0.15
"""An image in another object has at most these shares of the fault's contrast and weight."""
IN_A_MIRROR = (0.03, 0.9, math.inf), (0.005, 0.7, 1.5)
"""Either: the share of the fault's weight, the cosine of their changes of colour, the distance."""
PIECE = 0.15
"""A piece of a fault has at least this share of the box of all its pieces."""


@dataclass(frozen=True)
class Sighting:
    """A region, and how its largest patch looks."""

    region: Region
    weight: float
    contrast: float
    soft: bool
    on_surface: bool
    """Whether it lies on a larger surface, which has the same tint there in both pictures."""
    on_object: bool
    echoes: tuple[Region, ...] = ()


def sighting(region: Region, patches: list[Patch], surfaces: tuple[Surfaces, Surfaces]) -> Sighting:
    patch = patches[0]
    area = window(padded(patch.box, 2, surfaces[0].size))
    smooth = [
        cv2.GaussianBlur(cv2.medianBlur(each.picture[area], 3), (3, 3), 0) for each in surfaces
    ]
    delta = cv2.subtract(smooth[0], smooth[1], dtype=cv2.CV_16S)
    own = np.s_[min(2, patch.box[1]) :, min(2, patch.box[0]) :]
    depth, slope = (
        largest_channel(each)[own][: patch.mask.shape[0], : patch.mask.shape[1]][patch.mask]
        for each in (np.abs(delta), local_range(delta))
    )
    contrast = quantile(depth, 0.8)
    hosts = [each.host(patch) for each in surfaces]
    return Sighting(
        region,
        sum(each.weight for each in patches),
        contrast,
        soft=quantile(slope, 0.98) < SOFT * contrast,
        on_surface=all(hosts),
        on_object=all(0 < host < Surfaces.OBJECT for host in hosts),
    )


def gathered(sightings: list[Sighting]) -> tuple[Region, ...]:
    """`sightings` has the worst first."""
    faults: list[Sighting] = []
    for each in sightings:
        box = each.region.bbox
        nearest = sorted(range(len(faults)), key=lambda n: _distance(faults[n], box))
        for n, fault in ((n, faults[n]) for n in nearest):
            if _is_echo(each, fault):
                faults[n] = replace(fault, echoes=(*fault.echoes, each.region))
                break
            if _is_piece(each.region, fault.region):
                faults[n] = replace(
                    fault, region=replace(fault.region, bbox=union(box, fault.region.bbox))
                )
                break
        else:
            faults.append(each)
    return tuple(map(_region, faults))


def _distance(fault: Sighting, box: Box) -> float:
    return max(spacing(fault.region.bbox, box)) / max(size_of(fault.region.bbox))


def _is_echo(each: Sighting, fault: Sighting) -> bool:
    box, source = each.region.bbox, fault.region.bbox
    distance = _distance(fault, box)
    grey = max(each.region.gain) < GREY * min(each.region.gain)
    if each.soft and distance < (NEAR if grey else BESIDE) and each.contrast < fault.contrast * 1.5:
        return True
    if each.on_surface and contains(source, box, max(size_of(box)) // 3):
        return True
    faint = each.contrast < FAINTER * fault.contrast and each.weight < SMALLER * fault.weight
    if (faint and each.on_object and distance < FAR) or _is_in_a_mirror(each, fault):
        return True
    # On a floor, a shadow may fall to any side, but a reflection lies below.
    in_line = spacing(box, source)[0] < -size_of(box)[0] / 2
    if faint and each.on_surface and distance < (NEAR if grey else BESIDE) and (grey or in_line):
        return True
    return _is_mirrored(box, source) and each.region.changes in (("differs",), fault.region.changes)


def _is_in_a_mirror(each: Sighting, fault: Sighting) -> bool:
    """A curved mirror shows a fault from any distance: tiny, shapeless, and changed in like hue."""
    if each.region.render_bbox or each.region.reference_bbox or each.contrast >= fault.contrast:
        return False
    # A mirror may see the side of a fault that the camera sees only in its other echoes.
    alike = max(_cosine(each.region, other) for other in (fault.region, *fault.echoes))
    share, distance = each.weight / fault.weight, _distance(fault, each.region.bbox)
    return any(
        share < most and alike > least and distance < far for most, least, far in IN_A_MIRROR
    )


def _cosine(*regions: Region) -> float:
    one, other = (np.log(np.maximum(region.gain, 1e-3)) for region in regions)
    return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-9))


def _is_mirrored(box: Box, source: Box) -> bool:
    """Whether it is where a glossy floor shows `source`: right below it, and as wide."""
    width, height = size_of(source)
    sides = abs(box[0] - source[0]) + abs(box[2] - source[2])
    return sides < 0.5 * width and -0.3 * height < box[1] - source[3] < BESIDE * height


def _is_piece(region: Region, fault: Region) -> bool:
    """Of an object that could not be measured, only the edges that moved differ."""
    whole = area_of(union(region.bbox, fault.bbox))
    touching = max(spacing(region.bbox, fault.bbox)) <= 3
    areas = sorted(area_of(each.bbox) for each in (region, fault))
    return (
        region.changes == ("differs",)
        and touching
        and areas[0] > PIECE * whole
        and sum(areas) > 0.7 * whole
    )


def _region(fault: Sighting) -> Region:
    outside = [list(e.bbox) for e in fault.echoes if not contains(fault.region.bbox, e.bbox)]
    if not outside:
        return fault.region
    places = ", ".join(map(str, outside[:3]))
    return replace(fault.region, detail=f"probably its shadow or reflection: {places}")
