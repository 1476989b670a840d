"""A session's running totals, from which the planner judges what an edit is worth."""

from dataclasses import dataclass


@dataclass
class Totals:
    """Sizes are estimated tokens, before calibration."""

    requests: int = 0
    last_request: float | None = None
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

    def count_request(self, time: float, size: float, items: int) -> None:
        self.requests += 1
        self.last_request, self.cached = time, items
        self.sent += size
        self.spared += self.removed
