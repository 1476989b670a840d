"""Find the lengths, positions and colours of an SVG file, in attributes and in styles."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress

from PIL import ImageColor

from solpi_visual.renderers.numbers import NUMBER, Number, colour_at

_PLACES = "x|y|x1|y1|x2|y2|cx|cy|dx|dy|points|d|transform"
_SIZES = "r|rx|ry|width|height|stroke-width|font-size|letter-spacing"
_SHARES = r"(?:\w+-)?opacity|offset"
_COLOURS = "fill|stroke|color|stop-color"
_VALUE = re.compile(
    r"<!--.*?-->|<svg\b[^>]*>|"
    rf"(?<![\w:-])(?P<name>{_PLACES}|{_SIZES}|{_SHARES}|{_COLOURS})\s*(?:=\s*[\"']|:)\s*"
    r"(?P<value>[^\"';}<]*[^\"';}<\s])",
    re.DOTALL,
)


def view_size(svg: str) -> tuple[float, float] | None:
    """The frame in the scene's own units, if it says what that is."""
    root = "".join(re.findall(r"<svg\b[^>]*>", svg)[:1])
    box = re.findall(
        rf"viewBox\s*=\s*.\s*(?:[-+]?{NUMBER}[\s,]+){{2}}({NUMBER})[\s,]+({NUMBER})", root
    )
    stated = dict(re.findall(rf"\s(width|height)\s*=\s*.({NUMBER})(?:px)?[\"']", root))
    width, height = box[0] if box else (stated.get("width", 0), stated.get("height", 0))
    return (float(width), float(height)) if float(width) and float(height) else None


def numbers_in(svg: str) -> Iterator[Number]:
    step, line, counted = max(view_size(svg) or (640,)) / 500, 1, 0
    for found in _VALUE.finditer(svg):
        line, counted = line + svg.count("\n", counted, found.start()), found.start()
        if not (name := found["name"]):
            continue
        if re.fullmatch(_COLOURS, name):
            with suppress(ValueError):  # Such as `none` or a gradient.
                if len(levels := ImageColor.getrgb(found["value"])) == 3:
                    yield from colour_at(*found.span("value"), levels, line, name)
            continue
        for number in re.compile(rf"-?{NUMBER}").finditer(svg, *found.span("value")):
            before, percent = svg[found.start() : number.start()], svg[number.end()] == "%"
            share = bool(re.fullmatch(_SHARES, name))
            factor = share or re.search(r"(scale|matrix)\([^)]*$", before[-120:])
            yield Number(
                *number.span(),
                float(number[0]),
                line,
                name,
                0.5 if percent else 0.03 if factor else step,
                0 if share else float(number[0]) / 10 if re.fullmatch(_SIZES, name) else -math.inf,
                (100 if percent else 1) if share else math.inf,
            )
