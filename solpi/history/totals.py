"""A session's running totals, from which the planner judges what an edit is worth."""

import math
from dataclasses import dataclass, field


@dataclass
class Totals:
    """Sizes are estimated tokens, before calibration."""

    requests: int = 0
    last_request: float | None = None
    last_ping: float = -math.inf
    pauses: list[float] = field(default_factory=list)
    """The seconds for which the cache lay unused, each time that it was over a minute."""
    cached: int = 0
    """How many leading items the provider has seen as they now are."""
    sent: float = 0
    """The sizes of all requests, added up."""
    added: float = 0
    """The sizes of all items, as they were first sent."""
    replied: float = 0
    """The part of that which the model wrote."""
    removed: float = 0
    """What edits have taken out of the history."""
    spared: float = 0
    """What edits have kept out of requests, added up."""
    rewrite_cost: float = 0
    """What edits have cost, in input tokens."""
    reach: float = 0
    """A fading count of the model's edits that quoted old text."""

    def idle(self, now: float) -> float:
        """Seconds since the cache was last used."""
        return (
            math.inf if self.last_request is None else now - max(self.last_request, self.last_ping)
        )

    def count_use(self, time: float, items: int) -> None:
        """A request was accepted. One that is tried again, or only pings, gets no further."""
        if 60 < (idle := self.idle(time)) < math.inf:
            self.pauses.append(idle)
        self.last_request, self.cached = max(time, self.last_request or time), items

    def count_request(self, time: float, size: float, items: int) -> None:
        self.count_use(time, items)
        self.requests += 1
        self.sent += size
        self.spared += self.removed
