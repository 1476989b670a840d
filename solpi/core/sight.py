"""How large an image a model sees. Its provider shrinks a larger one, and tells nobody."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Sight:
    """Bounds on an image's sides, and on the number of square patches that cover it."""

    long_side: int
    short_side: float = math.inf
    patches: float = math.inf
    patch_side: int = 28

    def patches_in(self, width: int, height: int) -> int:
        return math.ceil(width / self.patch_side) * math.ceil(height / self.patch_side)

    def takes(self, width: int, height: int) -> bool:
        within = max(width, height) <= self.long_side and min(width, height) <= self.short_side
        return within and self.patches_in(width, height) <= self.patches


def fitted(width: int, height: int, sights: Sequence[Sight]) -> tuple[int, int]:
    """The largest size of this shape, up to its own, that all of `sights` take."""
    longest = max(width, height, 1)

    def scaled(side: int) -> tuple[int, int]:
        return max(1, round(width * side / longest)), max(1, round(height * side / longest))

    def too_large(side: int) -> bool:
        return not all(sight.takes(*scaled(side)) for sight in sights)

    if not too_large(longest):
        return width, height
    return scaled(bisect_left(range(longest), True, key=too_large) - 1)
