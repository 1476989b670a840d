"""What requests cost under a prefix cache, in input tokens."""

import dataclasses
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from solpi.agents.recording import Recording
from solpi.core.errors import InputError, suggest
from solpi.core.pricing import Terms
from solpi.core.transcript import (
    BYTES_PER_TOKEN,
    Item,
    Reply,
    images_of,
    shared_prefix,
    tokens,
    tokens_of,
)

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


def terms_of(recording: Recording, prices: Mapping[str, float]) -> Terms:
    if recording.long_cache:
        terms = Terms(write=2, ttl=3600, lost_thinking=500)
    else:
        terms = Terms(ttl=300, lost_thinking=500) if recording.claude else Terms(ttl=1800)
    return dataclasses.replace(terms, **prices)


class Point(NamedTuple):
    tokens: float
    cost: float


@dataclass
class Tally:
    """The totals of one transcript under one pipeline."""

    cost: float = 0
    tokens: float = 0
    requests: int = 0
    rewrites: int = 0
    quoting_edits: int = 0
    misses: int = 0
    name_misses: int = 0
    pin_losses: int = 0
    fusable: int = 0
    recorded_tokens: float = 0
    estimated_tokens: float = 0
    """For the requests whose usage was recorded."""
    points: list[Point] = field(default_factory=list)
    """One for each recorded request, with its recalls."""
    spared: Counter[str] = field(default_factory=Counter)
    """Tokens that each stage kept out of requests."""
    problems: Counter[str] = field(default_factory=Counter)


class Meter:
    def __init__(self, terms: Terms, claude: bool) -> None:
        self.terms = terms
        self.bytes_per_token = 2.6 if claude else 3.4
        self.prefix = 0.0
        """The system prompt and the tools."""
        self._time = -math.inf
        self._sent: list[Item] = []
        self._totals = [0.0]

    def size(self, items: Sequence[Item]) -> float:
        images = sum(tokens(image) for item in items for image in images_of(item))
        return (tokens_of(items) - images) * BYTES_PER_TOKEN / self.bytes_per_token + images

    def request(self, items: Sequence[Item], time: float) -> tuple[float, float]:
        """The tokens and the cost of sending `items`."""
        same = shared_prefix(self._sent, items)
        del self._totals[same + 1 :]
        for item in items[same:]:
            self._totals.append(self._totals[-1] + self.size([item]))
        total = self.prefix + self._totals[-1]
        read = 0 if time - self._time > self.terms.ttl else self.prefix + self._totals[same]
        self._time, self._sent = time, list(items)
        return total, read * self.terms.read + (total - read) * self.terms.write

    def output(self, reply: Reply) -> float:
        """Recorded output counts are often too low, so the reply's own size is the least."""
        return max(reply.usage.output, self.size([reply])) * self.terms.output
