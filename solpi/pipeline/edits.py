"""Turn the proposals that the planner chose into checked edits."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from solpi.core.errors import InputError
from solpi.core.tokens import tokens_of
from solpi.history.history import History
from solpi.history.view import View
from solpi.pipeline.bound_stage import BoundStage
from solpi.pipeline.invariants import Rejected, checked_edit, drops_pin
from solpi.session.records import Edit
from solpi.stage import Proposal, Stage


@dataclass(frozen=True)
class Offer:
    """A proposal, and the stage that made it."""

    proposal: Proposal
    bound: BoundStage

    @property
    def span(self) -> range:
        return range(self.proposal.start, self.proposal.stop)

    def saving(self, history: History) -> float:
        return sum(history.sizes[self.proposal.start : self.proposal.stop]) - self.proposal.tokens


def offers_of(stages: Iterable[BoundStage], history: History) -> Iterator[Offer]:
    for bound in stages:
        if type(bound.stage).propose is Stage.propose:
            continue  # Then the view need not be built.
        with bound.isolated("propose"):
            for proposal in bound.stage.propose(history.view, bound.ctx) or ():
                if not 0 <= proposal.start < proposal.stop <= len(history.items):
                    raise InputError("a proposal's span is not in the view")
                yield Offer(proposal, bound)


def disjoint(history: History, offers: Iterable[Offer]) -> list[Offer]:
    """Of offers that overlap, the one that saves most."""
    taken: set[int] = set()
    chosen = []
    for offer in sorted(offers, key=lambda offer: -offer.saving(history)):
        if taken.isdisjoint(offer.span):
            taken.update(offer.span)
            chosen.append(offer)
    return chosen


def build(history: History, offers: Iterable[Offer], earlier: list[Edit]) -> list[Edit]:
    """Add each offer that overlaps no earlier one. One that fails leaves its span to the next."""
    edits = list(earlier)
    taken = {index for edit in edits for index in range(edit.start, edit.stop)}
    for offer in offers:
        if taken.isdisjoint(offer.span):
            with offer.bound.isolated("an edit"):
                edits.append(_edit(history.view, offer))
                taken.update(offer.span)
    return edits


def removed_by_stage(history: History, edits: list[Edit]) -> dict[str, int]:
    totals: Counter[str] = Counter()
    for edit in edits:
        before = sum(history.sizes[edit.start : edit.stop])
        totals[edit.stage] += round(before - tokens_of(edit.items))
    return dict(totals)


def _edit(view: View, offer: Offer) -> Edit:
    span, bound = offer.span, offer.bound
    items = checked_edit(view, span, offer.proposal.build(), bound.when, bound.ctx)
    if drops_pin(view, span, items):
        if not offer.proposal.forced:
            raise Rejected("it changes a pinned item")
        bound.note("a forced edit dropped a pinned item", kind="pin_dropped")
    return Edit(bound.id, span.start, span.stop, items)
