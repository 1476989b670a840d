"""A session's running totals, from which the planner judges what an edit is worth."""

from dataclasses import dataclass, field


@dataclass
class Totals:
    """Sizes are estimated tokens, before calibration."""

    requests: int = 0
    last_request: float | None = None
    gaps: list[float] = field(default_factory=list)
    """Pauses between requests, of a minute or more."""
    cached: int = 0
    """How many leading items the provider has seen as they now are."""
    sent: float = 0
    """The sizes of all requests, added up."""
    added: float = 0
    replied: float = 0
    removed: float = 0
    spared: float = 0
    """What edits have kept out of requests, added up."""
    staked: float = 0
    """What edits have cost, in input tokens."""

    def count_request(self, time: float, size: float, items: int) -> None:
        if self.last_request is not None and time - self.last_request >= 60:
            self.gaps.append(time - self.last_request)
        self.requests += 1
        self.last_request, self.cached = time, items
        self.sent += size
        self.spared += self.removed
