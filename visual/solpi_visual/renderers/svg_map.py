"""The scene map of an SVG file: each shape is drawn alone, and its outline traced."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from xml.parsers import expat

import cv2
import mapbox_earcut
import numpy as np

from solpi.toolkit.images import decode
from solpi_visual.imaging.arrays import LINEAR, Array
from solpi_visual.imaging.geometry import Size
from solpi_visual.mapping.scene_map import Camera, SceneMap, SceneObject
from solpi_visual.renderers.svg import draw
from solpi_visual.renderers.svg_numbers import view_size

MAX_SHAPES = 200
_SHAPES = (
    "rect",
    "circle",
    "ellipse",
    "line",
    "polyline",
    "polygon",
    "path",
    "text",
    "use",
    "image",
)
_TAG = re.compile(rb"""<(?:[^>"']|"[^"]*"|'[^']*')*>""")
_UPSAMPLING = 4


@dataclass
class _Shape:
    name: str
    line: int
    group: str | None
    start: int
    stop: int = 0


def map_of(svg: str, folder: Path, size: Size) -> SceneMap | None:
    data = svg.encode()
    # Without a stated size, each shape drawn alone would get a frame of its own.
    if not (view := view_size(svg)) or len(shapes := _shapes(data)) > MAX_SHAPES:
        return None
    unit, things = max(view[0] / size[0], view[1] / size[1]), []
    for layer, shape in enumerate(shapes):
        if traced := _traced(_alone(data, shape, shapes), folder, size):
            landmarks, vertices = (
                np.column_stack([points * unit, np.full(len(points), layer * 1e-3)])
                for points in traced[:2]
            )
            triangles, colour = traced[2:]
            facts = shape.name, shape.line, landmarks, np.eye(3), colour, shape.group
            things.append(SceneObject(*facts, vertices, triangles))
    projection = np.diag([2 / (size[0] * unit), -2 / (size[1] * unit), -1, 1])
    projection[:2, 3] = -1, 1
    camera = Camera("view", np.eye(4), projection)
    return SceneMap(tuple(things), (camera,), flat=True) if things else None


def _shapes(data: bytes) -> list[_Shape]:
    """List the shapes in painting order, except those only defined for use elsewhere."""
    parser, counts = expat.ParserCreate("utf-8"), Counter[str]()
    shapes: list[_Shape] = []
    inside: list[tuple[str, str]] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        counts[tag] += 1
        name = attributes.get("id") or f"{tag}{counts[tag]}"
        if tag in _SHAPES and all(outer in ("svg", "g", "a") for outer, _ in inside):
            group = next((name for outer, name in inside[::-1] if outer == "g"), None)
            shapes.append(_Shape(name, parser.CurrentLineNumber, group, parser.CurrentByteIndex))
        inside.append((tag, name))

    def end(tag: str) -> None:
        _, name = inside.pop()
        if shapes and name == shapes[-1].name and not shapes[-1].stop:
            opening = _TAG.match(data, shapes[-1].start)
            empty = opening and opening[0].endswith(b"/>")
            last = opening if empty else _TAG.match(data, parser.CurrentByteIndex)
            shapes[-1].stop = last.end() if last else shapes[-1].start

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.Parse(data, True)
    return shapes


def _alone(data: bytes, shown: _Shape, shapes: list[_Shape]) -> str:
    """The SVG with only `shown` visible. Shapes that it refers to stay as definitions."""
    pieces, done = [], 0
    for shape in (shape for shape in shapes if shape is not shown):
        used = f"#{shape.name}".encode() in data[shown.start : shown.stop]
        pieces += [
            data[done : shape.start],
            b"<defs>%s</defs>" % data[shape.start : shape.stop] if used else b"",
        ]
        done = shape.stop
    return b"".join([*pieces, data[done:]]).decode()


@lru_cache(2 * MAX_SHAPES)
def _traced(svg: str, folder: Path, size: Size) -> tuple[Array, Array, Array, Array | None] | None:
    """Landmarks, vertices, triangles and colour, in pixels from the frame's corner."""
    pixels = np.asarray(decode(draw(svg, folder, size)).convert("RGBA"))
    left, top, width, height = cv2.boundingRect(pixels[..., 3].copy())
    if not width:
        return None
    pixels = pixels[top : top + height, left : left + width]
    cover = np.pad(pixels[..., 3] / np.float32(pixels[..., 3].max()), 1)
    fine = cv2.resize(cover, None, fx=_UPSAMPLING, fy=_UPSAMPLING) >= 0.5
    vertices, triangles = _triangulated(fine)
    moments = cv2.moments(cover)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + (left - 0.5, top - 0.5)
    reach = np.diag(
        np.sqrt(3 * np.array([moments["mu20"], moments["mu02"]]) / moments["m00"] + 0.25)
    )
    solid = pixels[pixels[..., 3] == 255, :3]
    usual = np.median(solid, axis=0).astype(int) if len(solid) else None
    plain = usual is not None and (solid == usual).all(axis=1).mean() > 0.6
    if not len(triangles):
        return None
    vertices = (vertices + 0.5) / _UPSAMPLING + (left - 1, top - 1)
    return (
        centre + np.vstack([reach, -reach]),
        vertices,
        triangles,
        LINEAR[usual] if plain else None,
    )


def _triangulated(mask: Array) -> tuple[Array, Array]:
    contours, tree = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    rings = [cv2.approxPolyDP(contour, 1, True)[:, 0].astype(float) for contour in contours]
    vertices, triangles = np.zeros((0, 2)), np.zeros((0, 3), int)
    parents = tree[0, :, 3] if contours else np.zeros(0)
    for outer in np.flatnonzero(parents < 0):
        own = [rings[outer], *(rings[hole] for hole in np.flatnonzero(parents == outer))]
        ends = np.cumsum([len(ring) for ring in own], dtype=np.uint32)
        found = mapbox_earcut.triangulate_float64(np.vstack(own), ends).astype(int).reshape(-1, 3)
        triangles = np.vstack([triangles, found + len(vertices)])
        vertices = np.vstack([vertices, *own])
    return vertices, triangles
