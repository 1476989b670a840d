"""Compare a render that has a scene map, and report by object, camera and light."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from PIL import Image as Pillow
from PIL.Image import Image as Picture
from scipy.spatial.transform import Rotation

from solpi_visual.comparing.appearance import Appearance
from solpi_visual.comparing.by_pixel import ByPixel
from solpi_visual.comparing.findings import (
    CameraFinding,
    Comparison,
    LightFinding,
    ObjectFinding,
    Region,
    Status,
    Triple,
    triple,
)
from solpi_visual.comparing.overlay import box_around, overlay
from solpi_visual.imaging import drawing
from solpi_visual.imaging.arrays import Array
from solpi_visual.imaging.geometry import Box, overlap, union
from solpi_visual.mapping import tone
from solpi_visual.mapping.raster import Outline
from solpi_visual.matching.estimate import SURE, Estimate
from solpi_visual.matching.rig import GROW, STRETCH, TURN
from solpi_visual.matching.views import View

_UNSURE_PIXELS = 20
"""What an object that was not found adds to the error."""


class ByObject:
    def __init__(
        self, views: Sequence[View], estimate: Estimate, pixels: ByPixel, ignore: Sequence[Box] = ()
    ) -> None:
        self._views, self._rig, self.estimate = views, views[0].rig, estimate
        self._scale = pixels.result.size[0] / self._rig.sizes[0][0]
        changed = (n for n in estimate.placements if estimate.values[self._rig.of_body[n]].any())
        moved = {thing for n in changed for thing in self._rig.bodies[n].members}
        self.appearance = Appearance(views[0], estimate.values, moved, estimate.photograph)
        self._colours = {} if estimate.photograph else self.appearance.colours(estimate.offsets)
        self._found = {
            n: found
            for n in self._listed()
            if (found := self._finding(n)) and all(union(box, found.bbox) != box for box in ignore)
        }
        self.result = self._comparison(pixels.result)

    def picture(self) -> Picture:
        panels = []
        for view in self._views:
            outlines = {f.name: (self._outline(n, view), f.status) for n, f in self._found.items()}
            drawn = {name: own for name, own in outlines.items() if len(own[0])}
            name = self._rig.scene.cameras[view.index].name
            panels.append((name, overlay(Pillow.fromarray(view.reference.pixels), drawn)))
        return drawing.sheet(panels, 2) if panels[1:] else panels[0][1]

    def _listed(self) -> Iterator[int]:
        """The bodies to report. A group replaces its parts, unless a part has its own fault."""
        bodies, estimate = self._rig.bodies, self.estimate
        grouped = {thing for body in bodies if body.members[1:] for thing in body.members}
        for n, body in enumerate(bodies):
            wrong = estimate.values[self._rig.of_body[n]].any() or n in self._colours
            if wrong or (n not in grouped and (n in estimate.sure or not body.backdrop)):
                yield n

    def _outline(self, index: int, view: View) -> Outline:
        outline = view.initial_raster.outline
        return outline[np.isin(outline.owners, self._rig.bodies[index].members)]

    def _finding(self, index: int) -> ObjectFinding | None:
        rig, estimate, body = self._rig, self.estimate, self._rig.bodies[index]
        outline, own = self._outline(index, self._views[0]), estimate.values[rig.of_body[index]]
        placement, colour = estimate.placements.get(index), self._colours.get(index)
        if not (len(outline) or placement or colour is not None):
            return None  # It is out of the frame.
        confidence = placement.confidence if placement else 0
        if index in estimate.offsets:
            confidence = max(confidence, SURE)
        status: Status = "matches" if confidence >= SURE else "unsure"
        axes = 2 if rig.scene.flat else 3
        # Enough decimals to resolve a tenth of a pixel.
        digits = 1 - math.floor(math.log10(rig.pixel_at(index)))
        sizes = np.exp(own[GROW] + own[STRETCH])[:axes]
        return ObjectFinding(
            body.name,
            rig.scene.things[body.members[0]].line,
            "differs" if own.any() or colour is not None else status,
            round(confidence, 2),
            box_around(outline, self._scale) if len(outline) else (0, 0, 1, 1),
            round(estimate.offsets[index] * self._scale, 1) if index in estimate.offsets else None,
            _rounded(own[:axes], digits) if own[:3].any() else None,
            round(math.degrees(own[TURN[0]]), 1) or None,
            _rounded(sizes, 3) if (sizes != 1).any() else None,
            None if colour is None else self._written(colour),
            tuple(self._corners(index)),
        )

    def _written(self, colour: Array) -> str:
        if self._rig.scene.flat:
            return "#" + bytes(tone.levels(colour).round().astype(np.uint8)).hex()
        return triple(_rounded(colour, 2))

    def _corners(self, index: int) -> Iterator[tuple[int, int]]:
        rig, body = self._rig, self._rig.bodies[index]
        corners = body.corners[:4] if rig.scene.flat else body.corners
        pixels = rig.project(0, rig.rest[None], corners, np.full(len(corners), body.members[0]))
        yield from ((round(x), round(y)) for x, y in (pixels[0] * self._scale).tolist())

    def _cameras(self) -> Iterator[CameraFinding]:
        rig, values = self._rig, self.estimate.values
        for view, old, new in zip(
            self._views, rig.scene.cameras, rig.posed(values).cameras, strict=True
        ):
            if values[rig.of_camera[view.index]].any():
                angles = Rotation.from_matrix(new.pose[:3, :3]).as_euler(
                    "xyz", degrees=True, suppress_warnings=True
                )
                yield CameraFinding(
                    new.name,
                    round(view.camera_shift(values) * self._scale, 1),
                    _rounded(new.pose[:3, 3], 3),
                    _rounded(angles, 2),
                    new.lens and round(float(new.lens), 2),
                    round(float(new.projection[0, 0] / old.projection[0, 0]), 3),
                )

    def _light(self, shadows: bool) -> LightFinding | None:
        gain, shading = self.appearance.gain, self.appearance.shading or shadows
        brighter = np.abs(gain).max() > (0.25 if self.estimate.photograph else 0.04)
        lights = self._rig.scene.lights
        names = tuple(
            f"{each.name} line {each.line}" if each.line else each.name
            for each in lights
            if len(each.aim)
        )
        found = LightFinding(
            names or ("world",), _rounded(np.exp(gain), 2) if brighter else None, shading
        )
        return found if brighter or shading else None

    def _comparison(self, pixels: Comparison) -> Comparison:
        if not self._found:
            return pixels
        objects = tuple(sorted(self._found.values(), key=lambda found: -(found.pixels or 0)))
        cameras, wrong = tuple(self._cameras()), [f for f in objects if f.status == "differs"]
        light, photograph = self._light(shadows=False), self.estimate.photograph
        regions = (
            () if photograph else self._unexplained(pixels.regions, bool(cameras or wrong or light))
        )
        if len(regions) > 1 and self._rig.scene.lights and all(map(_is_shadow, regions)):
            light, regions = self._light(shadows=True), ()
        differs = cameras or wrong or regions or (light and not photograph)
        verdict: Literal["same", "different", "unaligned"] = "different" if differs else "same"
        if not photograph and not differs and pixels.verdict != "same":
            return replace(pixels, objects=objects if pixels.verdict == "different" else ())
        offsets = [_UNSURE_PIXELS if f.pixels is None else f.pixels for f in objects]
        return replace(
            pixels,
            verdict=verdict if self._is_aligned() else "unaligned",
            regions=regions,
            shift=None,
            exposure=None,
            error=round(float(np.mean(offsets or [0])), 1) if photograph else pixels.error,
            objects=objects,
            cameras=cameras,
            light=light,
            photograph=photograph,
        )

    def _is_aligned(self) -> bool:
        """Under a wrong camera a few objects are found by chance, but most are not."""
        unsure = sum(found.status == "unsure" for found in self._found.values())
        return bool(self._found) and 2 * unsure <= len(self._found)

    def _unexplained(self, regions: tuple[Region, ...], causes: bool) -> tuple[Region, ...]:
        """The regions that no finding explains. In a lit scene, any fault can explain them all."""
        if not self._rig.scene.flat:
            return () if causes else regions
        posed = self._rig.raster(0, self.estimate.values).outline
        boxes = []
        for n, found in self._found.items():
            own = posed[np.isin(posed.owners, self._rig.bodies[n].members)]
            if found.status == "differs":
                boxes += [found.bbox, *([box_around(own, self._scale)] if len(own) else [])]
        return tuple(r for r in regions if not any(overlap(r.bbox, box) for box in boxes))


def _is_shadow(region: Region) -> bool:
    return max(region.gain) < 1.25 * min(region.gain)


def _rounded(values: Array, digits: int) -> Triple:
    return tuple(round(value, digits) + 0.0 for value in values.tolist())
