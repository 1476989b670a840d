"""Boxes and scales for crops. Nothing is clamped: an error gives a value that works."""

import math
from collections.abc import Sequence

from solpi.errors import InputError

Box = tuple[int, int, int, int]
"""Left, top, right, bottom in displayed pixels; right and bottom are exclusive."""
Size = tuple[int, int]

MAX_SCALE = 8


def size_of(box: Box) -> Size:
    return box[2] - box[0], box[3] - box[1]


def union(*boxes: Box) -> Box:
    left, top, right, bottom = zip(*boxes, strict=True)
    return min(left), min(top), max(right), max(bottom)


def padded(box: Box, margin: int, size: Size) -> Box:
    left, top, right, bottom = box
    return (
        max(0, left - margin),
        max(0, top - margin),
        min(size[0], right + margin),
        min(size[1], bottom + margin),
    )


def same_shape(one: Size, other: Size) -> bool:
    """Whether two frames differ in resolution only, give or take rounding."""
    return math.isclose(one[0] / one[1], other[0] / other[1], rel_tol=0.01)


def as_box(values: Sequence[float], name: str) -> Box:
    if len(values) != 4 or not all(math.isfinite(v) and v == int(v) for v in values):
        raise InputError(f"{name} must be four whole numbers of pixels: left, top, right, bottom")
    left, top, right, bottom = map(int, values)
    return left, top, right, bottom


def check_inside(box: Box, size: Size, name: str) -> None:
    left, top, right, bottom = box
    if 0 <= left < right <= size[0] and 0 <= top < bottom <= size[1]:
        return
    (left, right), (top, bottom) = _nearest(left, right, size[0]), _nearest(top, bottom, size[1])
    fault = "is empty or reversed" if min(size_of(box)) <= 0 else "is not inside the image"
    raise InputError(
        f"{name} {list(box)} {fault}: the image is {size[0]}x{size[1]}, and a box is "
        f"[left, top, right, bottom]. {[left, top, right, bottom]} would work."
    )


def _nearest(one: int, other: int, length: int) -> tuple[int, int]:
    start = min(max(0, min(one, other)), length - 1)
    return start, min(max(start + 1, one, other), length)


def choose_scale(side: int, scale: float | None, max_side: int) -> float:
    """`scale` if a box of this `side` then fits, or without one, the largest that does."""
    room = max_side / side
    # A whole factor makes every source pixel the same size.
    fitted = float(min(MAX_SCALE, int(room))) if room >= 2 else room
    if scale is not None and round(side * scale) > max_side:
        raise InputError(
            f"at scale {scale:g} the crop's longer side would be {round(side * scale)} px, over "
            f"max_side {max_side}. Scale {math.floor(fitted * 1000) / 1000:g} would work, "
            "or leave it out."
        )
    return scale or fitted


def corresponding(box: Box, size: Size, other: Size) -> Box:
    """The part of a frame of size `other` that `box` covers in one of `size`."""
    if not same_shape(size, other):
        raise InputError(
            f"the image is {size[0]}x{size[1]} and the reference {other[0]}x{other[1]}, so no box "
            f"corresponds; give reference_bbox, such as {[0, 0, *other]}"
        )
    left, top = box[0] * other[0] // size[0], box[1] * other[1] // size[1]
    return left, top, -(-box[2] * other[0] // size[0]), -(-box[3] * other[1] // size[1])
