"""A recording with all that pricing it needs, whichever pipeline is then driven through it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from solpi.agents.recording import Recording
from solpi.core.meter import Meter
from solpi.core.pricing import Prices, Tariff
from solpi.core.transcript import Reply, Role, Usage
from solpi.hosts.replay.sizing import Sizes, sizes_of
from solpi.hosts.replay.ways import USUAL, Way
from solpi.providers.tariffs import tariff_by_name


class Priced:
    def __init__(
        self, recording: Recording, prices: Mapping[str, Any] | None = None, way: Way = USUAL
    ) -> None:
        self.recording, self.way = recording, way
        self._published, self._unit = published(recording.model)
        terms = replace(way.terms(recording.terms), **prices or {})
        if {"ttl", "write"} & set(prices or ()):
            terms = replace(terms, lifetimes=())
        self.terms = self._published.with_tiers(terms)
        self.sight = self._published.sight
        plain = Meter(self.terms)
        self.prefix = _host_prefix(recording, plain)
        self.sizes = [
            sizes_of(s, plain) if recording.as_sent else Sizes() for s in recording.stretches
        ]

        replies = (e.item for s in recording.stretches for e in s if isinstance(e.item, Reply))
        plans = any(call.role == "plan" for reply in replies for call in reply.calls)
        self.plan_role: tuple[Role, ...] = ("plan",) if plans else ()
        """An agent that has a to-do list of its own is offered none."""

    def dollars(self, usage: Usage) -> float | None:
        """At the model's own published prices, if it has any."""
        return self._unit and self._unit * self._published.terms.price(usage)


@cache
def published(model: str) -> tuple[Tariff, float | None]:
    """With the dollars of one input token."""
    if not model:
        return Tariff(), None
    tariff = tariff_by_name(model, Prices())
    thousand = tariff.cost(Usage(1000))
    return tariff, thousand and thousand / 1000


def _host_prefix(recording: Recording, meter: Meter) -> float:
    """Transcripts leave out the prompt and the tools, so the first usage sizes them."""
    for stretch in recording.stretches:
        for index, event in enumerate(stretch):
            if event.sent and isinstance(event.item, Reply) and event.item.usage.prompt:
                known = meter.size([earlier.item for earlier in stretch[:index]])
                known += recording.own_setup_bytes / meter.terms.bytes_per_token
                return max(0, event.item.usage.prompt - known)
    return 0
