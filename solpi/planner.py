"""Stages propose; the planner alone decides which edits of old history are committed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from solpi.invariants import Rejected, checked_edit, drops_pin
from solpi.session.records import Edit, Edited
from solpi.stage import Context, Proposal
from solpi.step import Step
from solpi.transcript import tokens_of
from solpi.view import View

_FULL = 0.9
"""The share of the window at which room is made. The rest is for the reply."""


@dataclass(frozen=True)
class Offer:
    proposal: Proposal
    step: Step
    ctx: Context

    @property
    def span(self) -> range:
        return range(self.proposal.start, self.proposal.stop)


def plan(view: View, offers: Sequence[Offer], window: int | None) -> Edited | None:
    """One batch: the forced offers, and the others too if the window is nearly full.

    An edit throws away the provider's cache from its position on, so none is made without need.
    """
    edits = _build(view, (offer for offer in offers if offer.proposal.forced), [])
    freed = view.scale * sum(_saving(view, edit) for edit in edits)
    reason = "forced"
    if window and view.tokens - freed > window * _FULL:
        reason = f"about {view.tokens:,} tokens in a window of {window:,}"
        optional = [offer for offer in offers if not offer.proposal.forced]
        optional.sort(key=lambda o: o.proposal.tokens - sum(view.sizes[o.span.start : o.span.stop]))
        edits = _build(view, optional, edits)
    return Edited(tuple(edits), reason) if edits else None


def _saving(view: View, edit: Edit) -> float:
    return sum(view.sizes[edit.start : edit.stop]) - tokens_of(edit.items)


def _build(view: View, offers: Iterable[Offer], edits: list[Edit]) -> list[Edit]:
    """Add each offer that overlaps no earlier one. One that fails leaves its span to the next."""
    taken = {index for edit in edits for index in range(edit.start, edit.stop)}
    for offer in offers:
        if taken.isdisjoint(offer.span):
            with offer.step.isolated("an edit", offer.ctx):
                edits.append(_edit(view, offer))
                taken.update(offer.span)
    return edits


def _edit(view: View, offer: Offer) -> Edit:
    span = offer.span
    if not 0 <= span.start < span.stop <= len(view.items):
        raise Rejected("its span is not in the view")
    items = checked_edit(view, span, offer.proposal.build(), offer.step.when, offer.ctx)
    if drops_pin(view, span, items):
        if not offer.proposal.forced:
            raise Rejected("it changes a pinned item")
        offer.ctx.note("a pin yielded to a forced edit")
    return Edit(offer.step.id, span.start, span.stop, items)
