"""A point correspondence between the render and the reference, as a caller gives it."""

from typing import Annotated

from msgspec import Meta

from solpi import Options

Point = Annotated[list[float], Meta(min_length=2, max_length=2)]


class Pair(Options, frozen=True):
    render: Point
    reference: Point
    object: str | None = None
    edge: bool | None = None
    camera: str | None = None
