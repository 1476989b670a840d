"""Decide which of the stages' proposals to commit, and when.

An edit throws away the provider's cache from its position on, so all that stays behind it is paid
for again. What it takes out is no longer read by any later request. Prices are in input tokens.
A price tier raises both sides of that sum alike, so it counts only if an edit gets back under it.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Annotated, Literal

from solpi.core.options import Options, doc
from solpi.core.pricing import Terms
from solpi.core.transcript import Reply, Result
from solpi.history.history import History
from solpi.pipeline.cache import Cache
from solpi.pipeline.edits import Offer, build, disjoint, removed_by_stage
from solpi.session.records import Edit, Edited

FULL = 0.85
"""The share of the window at which room is made. The rest is for the reply."""
AT_RISK = 0.08
"""The share of the bill so far that a rewrite may cost, beyond what earlier ones have saved."""
MID_EDIT = 2
"""Edits come in runs that quote old reads, so during one the planner waits this much longer."""
LEAST_TOKENS = 2_000
"""A smaller saving is not worth hiding anything, even if the rewrite is free."""


class Policy(Options, frozen=True):
    """How old history is rewritten, and how the cache is used."""

    rewrite: Annotated[
        Literal["when-it-pays", "when-full"], doc("`when-full` waits until the window forces it.")
    ] = "when-it-pays"
    working_set: Annotated[
        int, doc("Tokens of old reads and edits to keep for files that are in use.", ge=0)
    ] = 10_000
    patience: Annotated[
        float,
        doc(
            "Rewrite once the removable tokens have cost this many times the rewrite's price "
            "in cache reads.",
            gt=0,
        ),
    ] = 2
    lifetimes: Annotated[
        bool, doc("Choose between a short and a long cache lifetime by how the session pauses.")
    ] = False
    keep_alive: Annotated[
        float, doc("Seconds of a pause for which the proxy pays to keep the cache warm.", ge=0)
    ] = 0
    polls: Annotated[
        int, doc("Times in a row that the proxy repeats a poll of a silent command.", ge=0)
    ] = 0


@dataclass(frozen=True)
class Estimate:
    """The numbers behind one decision."""

    removed: float
    cost: float
    """Of caching again what stays behind the edit, of lost reasoning, and of building the edit."""
    spent_on_reads: float
    """What the removable tokens have cost in cache reads since they could first have gone."""
    tier_saving: float
    """The surcharges that it avoids until the history has grown back into the price tier."""
    gain: float
    """The saving, less the cost, if the session lasts as long again."""


@dataclass(frozen=True)
class Planner:
    history: History
    policy: Policy
    cache: Cache
    window: int | None
    sets_anchors: bool

    @property
    def terms(self) -> Terms:
        return self.cache.terms

    @property
    def full(self) -> bool:
        nearly = bool(self.window and self.history.tokens > self.window * FULL)
        return nearly or self.history.squeezed

    def could_pay(self) -> bool:
        """False if no edit could pay now, even one that took out every old reply and result."""
        history = self.history
        if self.full or self.policy.rewrite == "when-full":
            return self.full
        if (most := sum(history.sizes[: history.recent])) < LEAST_TOKENS:
            return False
        old = (i for i in range(history.recent) if isinstance(history.items[i], Reply | Result))
        spent = sum(history.sizes[i] * self._waited(i) for i in old) * self.terms.read
        least_price = self._price(history.recent, 0)
        return (
            self.cache.cold or spent + self._tier_saving(most) >= self.policy.patience * least_price
        )

    def plan(self, offers: Sequence[Offer]) -> Edited | None:
        """One batch: what is forced, and with it whatever the window needs or pays for itself."""
        history = self.history
        forced = build(history, [offer for offer in offers if offer.proposal.forced], [])
        start, chosen, reason = self._choose([o for o in offers if not o.proposal.forced])
        edits = build(history, sorted(chosen, key=lambda offer: -offer.saving(history)), forced)
        if not edits:
            return None
        removed, bound = removed_by_stage(history, edits), bool(self.terms.lost_reasoning)
        batch = Edited(tuple(edits), "forced", removed=removed, drops_thinking=bound)
        if len(edits) == len(forced):
            return batch
        numbers = {
            key: round(value) for key, value in asdict(self._estimate(start, chosen)).items()
        }
        anchors = (start or self._end_of(edits),) if self.sets_anchors else ()
        return batch.replace(reason=reason, numbers=numbers, anchors=anchors)

    def _choose(self, offers: list[Offer]) -> tuple[int, list[Offer], str]:
        """Where to rewrite from, with which offers, and why."""
        if self.full:
            return 0, offers, "the window is nearly full"
        if not offers or self.policy.rewrite == "when-full":
            return 0, [], ""
        offers = [o for o in offers if o.proposal.cost <= self._reads_saved(o.saving(self.history))]
        # Only at the top and at the anchor is the history before an edit still cached.
        starts = (0, *self.history.breakpoints)
        behind = {start: [o for o in offers if o.span.start >= start] for start in starts}
        estimates = {start: self._estimate(start, behind[start]) for start in starts}
        if not (due := [start for start in starts if self._is_due(estimates[start])]):
            return 0, [], ""
        best = max(due, key=lambda start: estimates[start].gain)
        return best, behind[best], "the cache is cold" if self.cache.cold else "it pays"

    def _is_due(self, estimate: Estimate) -> bool:
        if estimate.removed < LEAST_TOKENS or estimate.gain <= 0:
            return False
        # Waiting makes a batch larger, until the reads outgrow the price: the ski-rental rule.
        # Patience is above 1 because a rewrite also causes recalls, which the price leaves out.
        at_stake = estimate.spent_on_reads + estimate.tier_saving
        patience = self.policy.patience * (MID_EDIT if self._is_editing() else 1)
        ripe = at_stake >= patience * estimate.cost
        at_risk = estimate.cost - self._surcharge(estimate.removed)
        return self.cache.cold or (ripe and at_risk <= self._affordable())

    def _is_editing(self) -> bool:
        replies = (item for item in reversed(self.history.items) if isinstance(item, Reply))
        return any(call.role == "edit" for reply in islice(replies, 2) for call in reply.calls)

    def _estimate(self, start: int, offers: list[Offer]) -> Estimate:
        offers = disjoint(self.history, offers)
        savings = [(offer.saving(self.history), offer.span) for offer in offers]
        removed = sum(saving for saving, _ in savings)
        reads = sum(
            saving * self._waited((span.start + span.stop) // 2) for saving, span in savings
        )
        cost = self._price(start, removed) + sum(offer.proposal.cost for offer in offers)
        write_saved = removed * self.terms.write if self.cache.cold else 0
        tier_saving = self._tier_saving(removed)
        gain = self._reads_saved(removed) + write_saved + tier_saving - cost
        return Estimate(removed, cost, reads * self.terms.read, tier_saving, gain)

    def _price(self, start: int, removed: float) -> float:
        history, terms = self.history, self.terms
        behind = sum(history.sizes[start : history.totals.cached])
        again = 0 if self.cache.cold else max(0, behind - removed)
        reasoning = terms.lost_reasoning_price(history.items) / history.scale
        return again * (terms.write - terms.read) + reasoning

    def _reads_saved(self, removed: float) -> float:
        """A session is expected to last as many requests again as it has had."""
        return removed * self.terms.read * self.history.totals.requests

    def _tier_saving(self, removed: float) -> float:
        if not (surcharge := self._surcharge(removed)):
            return 0
        history, totals = self.history, self.history.totals
        room = removed - (history.tokens - self.terms.tier(history.tokens).start) / history.scale
        return surcharge * max(1, totals.requests * min(1, room / totals.added))

    def _surcharge(self, removed: float) -> float:
        """What an average request pays for being in a price tier that an edit would get under."""
        history, totals, terms = self.history, self.history.totals, self.terms
        now, after = (terms.tier(history.tokens - gone * history.scale) for gone in (0, removed))
        new, reply = (total / max(1, totals.requests) for total in (totals.added, totals.replied))
        prompt = history.tokens / history.scale * terms.read + new * (terms.write - terms.read)
        output = reply * terms.output
        return prompt * (now.input / after.input - 1) + output * (now.output / after.output - 1)

    def _waited(self, index: int) -> int:
        """The requests that have held an item since it stopped being recent."""
        born = self.history.born
        return max(0, born[min(self.history.recent, len(born) - 1)] - born[index])

    def _affordable(self) -> float:
        """The session may end at once, so risk little of its bill beyond what is already saved."""
        totals, terms = self.history.totals, self.terms
        bill = (
            totals.sent / self.history.scale * terms.read
            + totals.added * terms.write
            + totals.replied * terms.output
        )
        return AT_RISK * bill + totals.spared * terms.read - totals.rewrite_cost

    def _end_of(self, edits: list[Edit]) -> int:
        """Where the batch ends in the edited view."""
        growth = sum(len(edit.items) - (edit.stop - edit.start) for edit in edits)
        return max(edit.stop for edit in edits) + growth
