"""Turn the proposals that the planner chose into checked edits."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from solpi.core.transcript import tokens_of
from solpi.history.view import View
from solpi.pipeline.bound_stage import BoundStage
from solpi.pipeline.invariants import Rejected, checked_edit, drops_pin
from solpi.session.records import Edit
from solpi.stage import Context, Proposal


@dataclass(frozen=True)
class Offer:
    proposal: Proposal
    step: BoundStage
    ctx: Context

    @property
    def span(self) -> range:
        return range(self.proposal.start, self.proposal.stop)


def saving(view: View, offer: Offer) -> float:
    proposal = offer.proposal
    return sum(view.sizes[proposal.start : proposal.stop]) - proposal.tokens


def removed(view: View, edits: list[Edit]) -> dict[str, int]:
    """Tokens by stage."""
    totals: Counter[str] = Counter()
    for edit in edits:
        totals[edit.stage] += round(sum(view.sizes[edit.start : edit.stop]) - tokens_of(edit.items))
    return dict(totals)


def disjoint(view: View, offers: Iterable[Offer]) -> list[Offer]:
    """Of offers that overlap, the one that saves most."""
    taken: set[int] = set()
    chosen = []
    for offer in sorted(offers, key=lambda offer: -saving(view, offer)):
        if taken.isdisjoint(offer.span):
            taken.update(offer.span)
            chosen.append(offer)
    return chosen


def build(view: View, offers: Iterable[Offer], earlier: list[Edit]) -> list[Edit]:
    """Add each offer that overlaps no earlier one. One that fails leaves its span to the next."""
    edits = list(earlier)
    taken = {index for edit in edits for index in range(edit.start, edit.stop)}
    for offer in offers:
        if taken.isdisjoint(offer.span):
            with offer.step.isolated("an edit", offer.ctx):
                edits.append(_edit(view, offer))
                taken.update(offer.span)
    return edits


def _edit(view: View, offer: Offer) -> Edit:
    span = offer.span
    items = checked_edit(view, span, offer.proposal.build(), offer.step.when, offer.ctx)
    if drops_pin(view, span, items):
        if not offer.proposal.forced:
            raise Rejected("it changes a pinned item")
        offer.ctx.note("a pin yielded to a forced edit")
    return Edit(offer.step.id, span.start, span.stop, items)
