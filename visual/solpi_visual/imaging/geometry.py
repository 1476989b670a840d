"""Boxes and scales for crops. A bad box is never clamped: the error suggests a valid one."""

import math
from collections.abc import Sequence

from solpi import InputError

Box = tuple[int, int, int, int]
"""Left, top, right, bottom in displayed pixels; right and bottom are exclusive."""
Size = tuple[int, int]

MAX_SCALE = 8


def size_of(box: Box) -> Size:
    return box[2] - box[0], box[3] - box[1]


def union(*boxes: Box) -> Box:
    left, top, right, bottom = zip(*boxes, strict=True)
    return min(left), min(top), max(right), max(bottom)


def overlap(one: Box, other: Box) -> float:
    """Intersection over union."""
    spans = (min(one[i + 2], other[i + 2]) - max(one[i], other[i]) for i in (0, 1))
    shared = math.prod(max(0, span) for span in spans)
    return shared and shared / (math.prod(size_of(one)) + math.prod(size_of(other)) - shared)


def contains(outer: Box, inner: Box, slack: int = 0) -> bool:
    return all(
        outer[i] - slack <= inner[i] and inner[i + 2] <= outer[i + 2] + slack for i in (0, 1)
    )


def spacing(one: Box, other: Box) -> tuple[int, int]:
    """How far apart two boxes are in x and in y; negative where their spans overlap."""
    x, y = (max(one[i], other[i]) - min(one[i + 2], other[i + 2]) for i in (0, 1))
    return x, y


def area_of(box: Box) -> int:
    return math.prod(size_of(box))


def scaled(box: Box, factor: float) -> Box:
    left, top, right, bottom = (value * factor for value in box)
    return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)


def within(inner: Box, outer: Box) -> Box:
    """`inner`, measured from the top left corner of `outer`."""
    return inner[0] - outer[0], inner[1] - outer[1], inner[2] - outer[0], inner[3] - outer[1]


def padded(box: Box, margin: int, size: Size) -> Box:
    left, top, right, bottom = box
    return (
        max(0, left - margin),
        max(0, top - margin),
        min(size[0], right + margin),
        min(size[1], bottom + margin),
    )


def same_shape(one: Size, other: Size) -> bool:
    """Whether two sizes have the same aspect ratio, give or take rounding."""
    return math.isclose(one[0] / one[1], other[0] / other[1], rel_tol=0.01)


def as_box(values: Sequence[float], name: str) -> Box:
    if len(values) != 4 or not all(math.isfinite(v) and v == int(v) for v in values):
        raise InputError(
            f"{name} must be four whole pixels (left, top, right, bottom), or normalized"
        )
    left, top, right, bottom = map(int, values)
    return left, top, right, bottom


def as_fractions(values: Sequence[float], name: str) -> tuple[float, ...]:
    if len(values) != 4 or not all(0 <= value <= 1 for value in values):
        raise InputError(f"a normalized {name} must be four numbers from 0 to 1")
    return tuple(map(float, values))


def in_pixels(fractions: Sequence[float], size: Size) -> Box:
    left, top, right, bottom = (
        round(f * side, 6) for f, side in zip(fractions, size * 2, strict=True)
    )
    return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)


def region_box(regions: Sequence[Box], number: int, size: Size) -> Box:
    """The box of region `number`, counted from 1, with a margin for context."""
    if not 1 <= number <= len(regions):
        raise InputError(f"there is no region {number}: the comparison has {len(regions)}")
    return with_surroundings(regions[number - 1], size)


def with_surroundings(box: Box, size: Size) -> Box:
    return padded(box, max(8, max(size_of(box)) // 4), size)


def at_most(size: Size, side: int) -> Size:
    """`size`, scaled down if it is longer than `side`."""
    scale = min(1, side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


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
    """Return `scale` if a box with this longest `side` then fits, or else the largest that does."""
    room = max_side / side
    # A whole factor makes every source pixel the same size.
    fitted = float(min(MAX_SCALE, int(room))) if room >= 2 else room
    return fitted if scale is None else scale if round(side * scale) <= max_side else room


def corresponding(box: Box, size: Size, other: Size) -> Box:
    """The part of a frame of size `other` that `box` covers in one of `size`."""
    if not same_shape(size, other):
        raise InputError(
            f"the image is {size[0]}x{size[1]} and the reference {other[0]}x{other[1]}, so no box "
            f"corresponds; give reference_bbox, such as {[0, 0, *other]}"
        )
    left, top = box[0] * other[0] // size[0], box[1] * other[1] // size[1]
    return left, top, -(-box[2] * other[0] // size[0]), -(-box[3] * other[1] // size[1])
