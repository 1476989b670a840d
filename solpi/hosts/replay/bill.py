"""The prices that a user may set for a replay, and the totals that it comes to."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from solpi.core.errors import InputError, suggest

_PRICES = ("write", "read", "output", "ttl")


def parse_prices(text: str) -> dict[str, float]:
    prices = {}
    for name, _, value in (pair.strip().partition("=") for pair in text.split(",") if pair.strip()):
        if name not in _PRICES:
            raise InputError(f"--prices has no {name!r}; {suggest(name, _PRICES)}")
        try:
            prices[name] = float(value)
        except ValueError:
            prices[name] = math.nan
        if not 0 <= prices[name] < math.inf:
            raise InputError(f"--prices needs a number of 0 or more for {name}, as in {name}=1.25")
    return prices


class Point(NamedTuple):
    tokens: float
    cost: float


@dataclass
class Tally:
    """The totals of one transcript under one pipeline."""

    cost: float = 0
    cost_usd: float = 0
    """Stays 0 if the model has no published price."""
    tokens: float = 0
    requests: int = 0
    polls: int = 0
    """The recorded requests that were answered without the model."""
    pings: int = 0
    rewrites: int = 0
    quoting_edits: int = 0
    misses: int = 0
    name_misses: int = 0
    pin_losses: int = 0
    fusable: int = 0
    recorded_tokens: float = 0
    estimated_tokens: float = 0
    recorded_cost: float = 0
    estimated_cost: float = 0
    """These four are of the prompts whose usage was recorded."""
    recorded_usd: float = 0
    points: list[Point] = field(default_factory=list)
    """One for each recorded request, with its recalls."""
    spared: Counter[str] = field(default_factory=Counter)
    """Tokens that each stage kept out of requests."""
    unknown_tools: set[str] = field(default_factory=set)
    problems: Counter[str] = field(default_factory=Counter)
