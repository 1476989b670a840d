"""What the provider has cached of a session, and for how long to keep it.

The long lifetime is an insurance against pauses, paid on every token that is written.
"""

import math
from dataclasses import dataclass
from functools import cached_property

from solpi.core.pricing import Terms
from solpi.core.transcript import Extent
from solpi.history.history import History

QUIET_REQUESTS = 20
"""Counted on top of a session's own, so that one early pause does not pass for a habit."""
RARE_ENOUGH = 2
"""A pause is also a chance to fold for nothing, so insurance must pay this many times over."""
MARGIN = 0.9
"""The share of a lifetime after which a ping is sent."""


@dataclass(frozen=True)
class Cache:
    history: History
    hosts_terms: Terms
    now: float

    @cached_property
    def terms(self) -> Terms:
        """Those under which the items are cached."""
        terms, lasting = self.hosts_terms, self.history.lasting
        return (
            terms.under(terms.lifetimes[lasting == "all"]) if lasting and terms.lifetimes else terms
        )

    @property
    def cold(self) -> bool:
        """Whether the items have expired, so that an edit throws nothing away."""
        return self.history.totals.idle(self.now) > self.terms.ttl

    def ping_delays(self, seconds: float) -> list[float]:
        """How long after a request to send it again, to keep its cache for that many seconds."""
        terms, step = self.terms, MARGIN * self.terms.ttl
        # Beyond this, the pings would have cost more than writing it all again.
        most = min((terms.write - terms.read) / (terms.read or 1), seconds / (step or math.inf))
        return [step * count for count in range(1, int(most) + 1)]

    @property
    def can_wait(self) -> bool:
        """Whether a request may be put off, with no risk to the cache."""
        return self.history.totals.idle(self.now) < self.terms.ttl / 2

    def lasting(self, folds: bool) -> Extent | None:
        """What to insure from this request on. It changes only when all is written anyway."""
        history, terms = self.history, self.hosts_terms
        if not (terms.lifetimes and self.cold):
            return history.lasting
        short, long = terms.lifetimes
        idle = (*history.totals.pauses, history.totals.idle(self.now))
        pauses = sum(short.ttl < seconds <= long.ttl for seconds in idle)
        if history.lasting == "all" or self._insurance_pays(pauses / (RARE_ENOUGH if folds else 1)):
            return "all"
        if terms.ttl == long.ttl:
            # History that only grows would lose more to the first pause than it had saved.
            return "prompt" if folds else None
        return "prompt" if pauses else None

    def _insurance_pays(self, pauses: float) -> bool:
        """For an average request, if the session lasts as long again."""
        (short, long), totals = self.hosts_terms.lifetimes, self.history.totals
        size = sum(self.history.sizes)
        rewritten = pauses * size * (short.write - self.terms.read)
        premium = (totals.added + size) * (long.write - short.write)
        return rewritten * totals.requests / (totals.requests + QUIET_REQUESTS) > premium
