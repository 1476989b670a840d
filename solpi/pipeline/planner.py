"""Stages propose; the planner alone decides which edits of old history are committed.

An edit throws away the provider's cache from its position on, so what is kept behind it is paid for
again. What it takes out stops paying rent on every later request. All prices are in input tokens.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, Literal

from solpi.core.options import Options, doc
from solpi.core.pricing import Terms
from solpi.core.transcript import Reply, Result, User
from solpi.history.view import View
from solpi.pipeline.edits import Offer, build, disjoint, removed, saving
from solpi.session.records import Edit, Edited

FULL = 0.85
"""The share of the window at which room is made. The rest is for the reply."""
STAKE = 0.08
"""The share of the bill so far that a rewrite may put at risk."""
AT_BOUNDARY, WHILE_EDITING = 0.75, 2
"""Factors on patience. In a run of edits, what is hidden is soonest missed."""
_LEAST_TOKENS = 2_000


class Policy(Options, frozen=True):
    """How old history is rewritten."""

    rewrite: Annotated[
        Literal["when-it-pays", "when-full"], doc("`when-full` waits until the window forces it.")
    ] = "when-it-pays"
    working_set: Annotated[
        int, doc("Tokens of old reads and edits to keep for files that are in use.", ge=0)
    ] = 16_000
    patience: Annotated[
        float, doc("Rewrite once the rent paid is this many times the rewrite's price.", gt=0)
    ] = 2


@dataclass(frozen=True)
class Quote:
    """The numbers behind one decision."""

    removed: float
    cost: float
    """Of writing again what stays behind the edit, and of what building it takes."""
    rent_paid: float
    """On the removable tokens, since they could first have gone."""
    gain: float
    """Over the horizon, less the cost."""


@dataclass(frozen=True)
class Planner:
    view: View
    policy: Policy
    terms: Terms
    window: int | None
    now: float

    @property
    def full(self) -> bool:
        return self.view.squeezed or bool(self.window and self.view.tokens > self.window * FULL)

    @property
    def cold(self) -> bool:
        last = self.view.totals.last_request
        return last is None or self.now - last > self.terms.ttl

    def is_listening(self) -> bool:
        """False if no edit could pay now, even one that took out every old reply and result."""
        view = self.view
        if self.full or self.policy.rewrite == "when-full":
            return self.full
        old = [i for i in range(view.recent) if isinstance(view.items[i], Reply | Result)]
        if sum(view.sizes[: view.recent]) < _LEAST_TOKENS:
            return False
        rent = sum(view.sizes[i] * self._waited(i) for i in old)
        return self.cold or rent * self.terms.read >= self._patience() * self._rewriting(
            view.recent, 0
        )

    def plan(self, offers: Sequence[Offer]) -> Edited | None:
        """One batch: what is forced, and with it whatever the window needs or pays for itself."""
        forced = build(self.view, [offer for offer in offers if offer.proposal.forced], [])
        optional = [offer for offer in offers if not offer.proposal.forced]
        start, reason = (
            (0, "the window is nearly full") if self.full else self._best_start(optional)
        )
        chosen = [offer for offer in optional if reason and offer.span.start >= start]
        if not self.full:
            chosen = [offer for offer in chosen if self._repays_its_making(offer)]
        edits = build(self.view, sorted(chosen, key=lambda o: -saving(self.view, o)), forced)
        if len(edits) == len(forced):
            return (
                Edited(tuple(edits), "forced", removed=removed(self.view, edits)) if edits else None
            )
        numbers = asdict(self._quote(start, disjoint(self.view, chosen))) | {
            "horizon": self._horizon()
        }
        rounded = {name: round(value) for name, value in numbers.items()}
        return Edited(
            tuple(edits),
            reason,
            rounded,
            self._anchors(start, edits),
            start,
            removed(self.view, edits),
        )

    def _best_start(self, offers: list[Offer]) -> tuple[int, str]:
        """Where to rewrite from, and why; no reason means not now."""
        if not offers or self.policy.rewrite == "when-full":
            return 0, ""
        offers = [offer for offer in offers if self._repays_its_making(offer)]
        starts = {0, *(self.view.last_edit.anchors if self.view.last_edit else ())}
        quotes = {
            s: self._quote(s, disjoint(self.view, [o for o in offers if o.span.start >= s]))
            for s in starts
        }
        due = [start for start, quote in sorted(quotes.items()) if self._is_due(quote)]
        if not due:
            return 0, ""
        return max(
            due, key=lambda s: quotes[s].gain
        ), "the cache is cold" if self.cold else "it pays"

    def _is_due(self, quote: Quote) -> bool:
        if quote.removed < _LEAST_TOKENS or quote.gain <= 0:
            return False
        # Waiting makes a batch larger, until the rent outgrows the price: the ski-rental rule.
        # Patience is above 1 because a rewrite also causes recalls, which the price leaves out.
        ripe = quote.rent_paid >= self._patience() * quote.cost
        return self.cold or (ripe and quote.cost <= self._affordable())

    def _quote(self, start: int, offers: list[Offer]) -> Quote:
        view, terms = self.view, self.terms
        removed = sum(saving(view, offer) for offer in offers)
        rent = sum(
            saving(view, o) * self._waited((o.span.start + o.span.stop) // 2) for o in offers
        )
        cost = self._rewriting(start, removed) + sum(offer.proposal.cost for offer in offers)
        gain = removed * (terms.read * self._horizon() + terms.write * self.cold) - cost
        return Quote(removed, cost, rent * terms.read, gain)

    def _rewriting(self, start: int, removed: float) -> float:
        view, terms = self.view, self.terms
        in_round = not isinstance(view.items[-1], User)
        thinking = terms.lost_thinking * terms.output * in_round / view.scale
        again = 0 if self.cold else max(0, sum(view.sizes[start : view.totals.cached]) - removed)
        return again * (terms.write - terms.read) + thinking

    def _repays_its_making(self, offer: Offer) -> bool:
        return offer.proposal.cost <= saving(self.view, offer) * self.terms.read * self._horizon()

    def _waited(self, index: int) -> int:
        born = self.view.born
        return max(0, born[min(self.view.recent, len(born) - 1)] - born[index])

    def _patience(self) -> float:
        """A finished step and a new message are good moments, but not needed."""
        view = self.view
        boundary = view.plan.last_boundary == view.totals.requests or isinstance(
            view.items[-1], User
        )
        last = next((item for item in reversed(view.items) if isinstance(item, Reply)), Reply())
        editing = any(call.role == "edit" for call in last.calls)
        return self.policy.patience * (AT_BOUNDARY if boundary else WHILE_EDITING if editing else 1)

    def _horizon(self) -> float:
        """Requests still to come before the end, or before a cold cache makes an edit free."""
        totals = self.view.totals
        stretches = 1 + sum(gap > self.terms.ttl for gap in totals.gaps)
        by_plan = self.view.plan.requests_left(totals.requests) or 0
        return max(by_plan, totals.requests / stretches)

    def _affordable(self) -> float:
        """The session may end at once, so risk little of its bill beyond what is already saved."""
        totals, terms = self.view.totals, self.terms
        bill = (
            totals.sent / self.view.scale * terms.read
            + totals.added * terms.write
            + totals.replied * terms.output
        )
        return STAKE * bill + totals.spared * terms.read - totals.staked

    def _anchors(self, start: int, edits: list[Edit]) -> tuple[int, ...]:
        """Where later rewrites may start: behind what is settled, and behind this batch."""
        items = list(self.view.items)
        for edit in sorted(edits, key=lambda edit: -edit.start):
            items[edit.start : edit.stop] = edit.items
        end = max(edit.stop for edit in edits) - len(self.view.items) + len(items)
        settled = next((i for i, item in enumerate(items) if isinstance(item, Reply)), end)
        if start and self.view.last_edit and self.view.last_edit.anchors:
            settled = max(min(settled, end), min(start, self.view.last_edit.anchors[0]))
        return min(settled, end), end
