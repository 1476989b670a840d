"""Choose the lines to quote: all that are essential, then others while the budget lasts."""

from heapq import heapify, heappop, heappush

from solpi.stages.reduce.candidates import candidates
from solpi.stages.reduce.json_lines import RECORD_BYTES
from solpi.stages.reduce.ranks import Rank
from solpi.stages.reduce.reading import Reading

QUOTE_BYTES = 420
_NUMBER_BYTES = 6
_MAX_SHARE = 0.65
"""Lines that are not essential never fill a receipt past this share of its log."""


def choose(reading: Reading, budget: int, limit: int) -> set[int]:
    """Essential lines take up to `limit` bytes, and the others `budget` more within that."""
    queue = [(candidate, False) for candidate in candidates(reading)]
    heapify(queue)
    chosen: set[int] = set()
    spent = 0
    said: set[bytes] = set()
    while queue and limit - spent > 3 * _NUMBER_BYTES:
        (rank, number, lead), put_off = candidate, _ = heappop(queue)
        text = reading.line(number).text.strip()
        if number in chosen:
            continue
        if text in said and not put_off:
            if lead:  # Each failure has its own values, even if another has the same.
                heappush(queue, (candidate._replace(rank=rank + Rank.SAID_BEFORE), True))
            continue
        new = {number, lead or number} - chosen
        cost = sum(_cost(reading.line(n).text) for n in new)
        if rank >= Rank.ESSENTIAL:
            limit = min(limit, spent + budget, int(reading.log.size * _MAX_SHARE))
        if spent + cost <= limit:
            chosen |= new
            said.add(text)
            spent += cost
    return chosen


def quote_bytes(text: bytes) -> int:
    """A JSON record holds what other logs spread over many lines."""
    return RECORD_BYTES if text.startswith(b'"') else QUOTE_BYTES


def _cost(text: bytes) -> int:
    return min(len(text), quote_bytes(text)) + _NUMBER_BYTES
