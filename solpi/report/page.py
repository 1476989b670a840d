"""Lay a timeline out as HTML. Everything from a model or a tool is escaped."""

import base64
import hashlib
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import TypeVar

import jinja2

from solpi.core.errors import InputError
from solpi.hosts.replay.bill import Point
from solpi.report.timeline import Timeline
from solpi.system import images

MOST = 150
"""Of each kind of entry, so that a long session still opens at once."""
_SCRIPT = (
    "addEventListener('input', e => "
    "e.target.closest('figure').style.setProperty('--cut', e.target.value + '%'))"
)
T = TypeVar("T")


@dataclass(frozen=True)
class Chart:
    title: str
    top: float
    lines: tuple[str, str]
    """SVG points in a box of 1000 x 200: with the pipeline, and without."""


def render(
    title: str,
    facts: Mapping[str, str],
    timeline: Timeline,
    series: Sequence[Sequence[Point]],
    caveat: str,
) -> str:
    """`series` holds the requests with the pipeline, and without it."""
    charts = [
        _chart("Context size, in tokens", [[p.tokens for p in points] for points in series]),
        _chart(
            "Cost of each request, in input tokens", [[p.cost for p in points] for points in series]
        ),
        _chart(
            "Cost so far, in input tokens",
            [list(accumulate(p.cost for p in points)) for points in series],
        ),
    ]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters.update(thumbnail=cache(_thumbnail), spread=_spread)
    references = dict.fromkeys(p.reference for p in timeline.pictures if p.reference)
    return environment.get_template("page.html").render(
        title=title,
        facts=facts,
        timeline=timeline,
        charts=charts,
        caveat=caveat,
        references=list(references),
        most=MOST,
        script=_SCRIPT,
        script_hash=base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode(),
    )


def is_replaceable(data: bytes) -> bool:
    """Whether a file is empty, or a page that `render` made."""
    return not data or (_SCRIPT.encode() in data and b"<title>solpi: " in data[:2000])


def _chart(title: str, series: list[list[float]]) -> Chart:
    top = max((value for values in series for value in values), default=0) or 1
    ours, theirs = (
        " ".join(
            f"{1000 * n / max(1, len(values) - 1):.1f},{200 - 200 * v / top:.1f}"
            for n, v in enumerate(values)
        )
        for values in series
    )
    return Chart(title, top, (ours, theirs))


def _spread(entries: Sequence[T]) -> list[T]:
    count = min(len(entries), MOST)
    return [entries[n * (len(entries) - 1) // max(1, count - 1)] for n in range(count)]


def _thumbnail(data: bytes) -> str:
    try:
        picture = images.flatten(images.in_srgb(images.decode(data)))
    except InputError:
        return "data:,"
    picture.thumbnail((1024, 640))
    picture.save(buffer := io.BytesIO(), "JPEG", quality=85, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
