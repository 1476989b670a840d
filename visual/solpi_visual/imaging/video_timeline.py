"""Which frame of a video is on display at a time, and which time names a frame."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Timeline:
    starts: Sequence[float]
    """When each frame appears, in seconds from the first."""
    duration: float

    def number_at(self, time: float) -> int | None:
        """The frame on display, unless `time` is the next one's start, rounded down."""
        # Containers and people round to a millisecond, and six digits hold less from 1,000 s on.
        rounding = 0.0011 if time < 1000 else 0.0061
        number = bisect_right(self.starts, time) - 1
        if number + 1 == len(self.starts):
            return number if time <= self.duration + rounding else None
        early = self.starts[number + 1] - time
        return number + 1 if early < min(rounding, time - self.starts[number]) else number

    def time_of(self, number: int) -> float:
        """A frame's start, to as many decimals as it takes to name that frame."""
        start = self.starts[number]
        rounded = (round(start, decimals) for decimals in range(3, 10))
        return next((time for time in rounded if self.number_at(time) == number), start)

    def held_longer_than(self, seconds: float) -> list[int]:
        spans = zip(self.starts, [*self.starts[1:], self.duration], strict=True)
        return [number for number, (start, end) in enumerate(spans) if end - start > seconds]
