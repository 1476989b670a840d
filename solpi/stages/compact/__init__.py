"""Fold old turns into exact digests, and old digests into a summary."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Literal

from solpi import (
    Context,
    Item,
    Options,
    Proposal,
    Reply,
    Result,
    Stage,
    Tool,
    View,
    doc,
)
from solpi.stages.compact import digest, folding, summary


class PlanStep(Options, frozen=True):
    id: str
    goal: str
    status: Literal["pending", "in_progress", "completed"]


class Progress(Options, frozen=True):
    """What must outlast a compaction."""

    files_changed: tuple[str, ...] = ()
    verification: tuple[str, ...] = ()
    decisions: tuple[str, ...] = ()


def update_plan(steps: list[PlanStep], progress: Progress | None = None) -> str:
    """For a long task: record the whole plan, again whenever a step is completed."""
    return f"{sum(step.status == 'completed' for step in steps)} of {len(steps)} steps are done."


class Compact(Stage):
    """Offer to fold old turns into an exact digest, and old digests into a summary."""

    answers: Annotated[int, doc("Tokens of older answers and reports to keep whole.", ge=0)] = 1_500
    digests: Annotated[
        int, doc("Tokens of digests, beyond which old ones are summed up.", ge=1000)
    ] = 4_000
    summarise: Annotated[bool, doc("Let the session's model write that summary.")] = True
    only_at_steps: Annotated[bool, doc("Wait for a completed plan step or a full window.")] = False

    needs = ("recall",)
    patient = True
    idle = "no rewrite would have paid for the cache that it costs"

    def __post_init__(self) -> None:
        self._sizes: dict[int, tuple[Item, float]] = {}

    def tools(self, tools: list[Tool], ctx: Context) -> list[Tool]:
        has_plan = any(tool.role == "plan" for tool in tools)
        return tools if has_plan else [*tools, Tool.of(update_plan, "plan")]

    def propose(self, view: View, ctx: Context) -> Iterator[Proposal]:
        if self.only_at_steps and not (view.step_completed or view.must_shrink):
            return
        rounds = self._without_newest_answers(list(folding.rounds(view, ctx)), view)
        sizes = self._digest_sizes(rounds, view)
        for span, size in _runs(rounds, sizes):
            if sum(view.sizes[span.start : span.stop]) > size + 100:
                yield folding.fold(view, span, size, ctx)
        yield from self._summaries(rounds, sizes, view, ctx)

    def _without_newest_answers(self, rounds: list[range], view: View) -> list[range]:
        """Answers and reports are folded last: the newest stay while their budget lasts."""
        budget, foldable = 0.0 if view.must_shrink else float(self.answers), []
        for span in reversed(rounds):
            size = sum(view.sizes[span.start : span.stop])
            if size <= budget and _tells_findings(view.items[span[-1]]):
                budget -= size
            else:
                foldable.append(span)
        return foldable[::-1]

    def _digest_sizes(self, rounds: list[range], view: View) -> list[float]:
        """Kept from one request to the next, so that each round is measured once."""
        known, self._sizes = self._sizes, {}
        for span in rounds:
            last = view.items[span[-1]]
            self._sizes[id(last)] = known.get(id(last)) or (
                last,
                folding.digest_tokens(view.items[span.start : span.stop]),
            )
        return [self._sizes[id(view.items[span[-1]])][1] for span in rounds]

    def _summaries(
        self, rounds: list[range], sizes: list[float], view: View, ctx: Context
    ) -> Iterator[Proposal]:
        """Sum up all but the newest digests, with the rounds that would become digests."""
        old = [
            (range(i, i + 1), view.sizes[i])
            for i in range(view.recent)
            if digest.is_digest(view.items[i])
        ]
        spans = sorted([*old, *zip(rounds, sizes, strict=True)], key=lambda pair: pair[0].start)
        if not spans or (sum(size for _, size in spans) <= self.digests and not view.must_shrink):
            return
        spare = 0 if view.must_shrink else self.digests / 2
        while len(spans) > 1 and (spare := spare - spans[-1][1]) > 0:
            spans.pop()
        gone = [span for span, _ in spans]
        if gone == [span for span, _ in old[:1]] and not view.must_shrink:
            return  # One digest alone may be a summary already.
        start, stop = gone[0].start, gone[-1].stop
        staying = sum(view.sizes[start:stop]) - sum(sum(view.sizes[s.start : s.stop]) for s in gone)
        record = sum(size for _, size in spans)
        left = staying + min(record, summary.MODEL_TOKENS)
        build = partial(summary.summed_up, gone, view, ctx)
        if self.summarise and ctx.offers("model") and record > 2 * summary.MODEL_TOKENS:
            cost = record + summary.MODEL_TOKENS * ctx.terms.output
            yield Proposal(start, stop, left, partial(build, by_model=True), cost=cost)
        yield Proposal(start, stop, left, partial(build, by_model=False))


def _tells_findings(item: Item) -> bool:
    if isinstance(item, Result):
        return any(part.from_sub_agent for part in item.parts)
    return isinstance(item, Reply)


def _runs(rounds: list[range], sizes: list[float]) -> list[tuple[range, float]]:
    """Rounds that follow one another, joined."""
    runs: list[tuple[range, float]] = []
    for span, size in zip(rounds, sizes, strict=True):
        if runs and runs[-1][0].stop == span.start:
            earlier, earlier_size = runs.pop()
            span, size = range(earlier.start, span.stop), size + earlier_size
        runs.append((span, size))
    return runs
