"""What a series of requests costs under an ideal prefix cache, in input tokens."""

import math
from collections.abc import Sequence

from solpi.core.content import images_of, shared_prefix
from solpi.core.pricing import Terms
from solpi.core.tokens import BYTES_PER_TOKEN, tokens, tokens_of
from solpi.core.transcript import Item, Reply


class Meter:
    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.prefix = 0.0
        """The system prompt and the tools."""
        self._time = -math.inf
        self._sent: list[Item] = []
        self._totals = [0.0]

    def size(self, items: Sequence[Item]) -> float:
        images = sum(tokens(image) for item in items for image in images_of(item))
        return (tokens_of(items) - images) * BYTES_PER_TOKEN / self.terms.bytes_per_token + images

    def request(self, items: Sequence[Item], time: float) -> tuple[float, float]:
        """The tokens and the cost of sending `items`."""
        same = shared_prefix(self._sent, items)
        del self._totals[same + 1 :]
        for item in items[same:]:
            self._totals.append(self._totals[-1] + self.size([item]))
        total = self.prefix + self._totals[-1]
        read = 0 if time - self._time > self.terms.ttl else self.prefix + self._totals[same]
        self._time, self._sent = time, list(items)
        return total, self.terms.request_price(total, read)

    def output(self, reply: Reply) -> float:
        """Recorded output counts are often too low, so the reply's own size is the least."""
        return max(reply.usage.output, self.size([reply])) * self.terms.output
