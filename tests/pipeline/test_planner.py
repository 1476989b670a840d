"""Each test holds one of the planner's rules, and fails without it."""

import dataclasses

import pytest

from helpers import exchange, pipeline_of
from solpi import Call, Notice, Part, Proposal, Reply, Result, Stage, Usage, User
from solpi.core.pricing import Prices, Tariff, Terms, Tier, TieredTerms
from solpi.pipeline.limits import Limits
from solpi.pipeline.planner import Policy
from solpi.session.records import Edited

CACHED = Terms(write=1.25, read=0.1)
UNCACHED = Terms(write=1, read=1)


class Hides(Stage):
    """Offers to hide each old result whose text starts with one of the `letters`."""

    letters: str = "x"
    cost: float = 0

    def propose(self, view, ctx):
        ctx.remember({"asked": ctx.state.get("asked", 0) + 1})
        for index, part in view.old_parts():
            if part.text[0] in self.letters:
                swap = Proposal.swap(view, index, part, "hidden")
                yield dataclasses.replace(swap, cost=self.cost)


class Run:
    def __init__(self, terms=CACHED, stage=None, window=None, **policy):
        self.now = 0.0
        self.pipeline = pipeline_of(
            stage or Hides(),
            tariff=Tariff(overrides=Prices(window=window), fixed_terms=terms),
            policy=Policy(**policy),
            limits=Limits(result_size="9MB"),
            clock=lambda: self.now,
        )

    def add(self, tokens, letter="y", times=1):
        for _ in range(times):
            self.pipeline.request()
            exchange(self.pipeline, letter * 3 * tokens)
        return self

    def add_old(self, tokens):
        """A result that may be hidden, and just enough after it to make it old."""
        return self.add(tokens, "x").add(2_200, times=4)

    def pause(self):
        self.now += 99_999
        return self

    @property
    def rewrites(self):
        self.pipeline.request()
        return [record for record in self.pipeline.session.records if isinstance(record, Edited)]

    def requests_until_a_rewrite(self, most=150):
        count = len(self.rewrites)
        return next((n for n in range(most) if len(self.add(2_200, "x").rewrites) > count), None)


def test_it_waits_until_the_reads_have_cost_its_patience_times_the_price():
    waits = [Run(patience=p).add_old(20_000).requests_until_a_rewrite() for p in (2, 8)]
    assert 0 < waits[0] < waits[1]


def test_an_expired_cache_makes_a_rewrite_free_at_once():
    run = Run().add_old(5_000)
    assert not run.rewrites
    assert [rewrite.reason for rewrite in run.pause().rewrites] == ["the cache is cold"]


def test_a_small_saving_hides_nothing_even_when_it_is_free():
    assert not Run().add_old(1_900).pause().rewrites
    assert Run().add_old(2_200).pause().rewrites


def test_a_nearly_full_window_is_cleared_whatever_it_costs():
    run = Run(window=16_000, rewrite="when-full").add_old(3_000)
    assert not run.pause().rewrites
    assert [r.reason for r in run.add(2_000).rewrites] == ["the window is nearly full"]


@pytest.mark.parametrize(
    ("spared", "rewrite_cost", "rewrites"),
    [(0, 0, False), (900_000, 0, True), (900_000, 90_000, False)],
)
def test_it_risks_little_of_the_bill_beyond_what_rewrites_have_saved(
    spared, rewrite_cost, rewrites
):
    run = Run(patience=0.001).add(50_000, "x").add(30_000).add(2_200, times=3)
    totals = run.pipeline.history.totals
    totals.requests, totals.spared, totals.rewrite_cost = 20, spared, rewrite_cost
    run.add(2_200)
    assert bool(run.rewrites) is rewrites


def test_a_rewrite_must_gain_something_if_the_session_lasts_as_long_again():
    dear_reasoning = Terms(write=1.25, read=0.1, lost_reasoning=1_000)
    assert not Run(dear_reasoning).add_old(2_500).pause().rewrites
    assert Run(dear_reasoning).add_old(9_000).pause().rewrites


def test_lost_reasoning_is_paid_inside_a_tool_round_but_not_at_a_new_message():
    run = Run(Terms(lost_reasoning=9_000)).add_old(5_000).pause()
    run.pipeline.add(Notice("A report from the host."))
    assert not run.rewrites
    run.pipeline.add(User("Go on."))
    assert run.pause().rewrites


def test_an_edit_is_not_built_if_building_costs_more_than_it_saves():
    [rewrite] = Run(stage=Hides(cost=1_000)).add_old(9_000).pause().rewrites
    assert rewrite.numbers["cost"] == 1_000
    assert not Run(stage=Hides(cost=9_000)).add_old(9_000).pause().rewrites


def test_a_later_rewrite_starts_behind_the_last_and_leaves_that_much_cached():
    run = Run().add(50_000).add_old(5_000)
    [first] = run.pause().rewrites
    assert first.anchors[-1] in run.pipeline.request().breakpoints
    assert run.add_old(30_000).requests_until_a_rewrite() is not None
    second = run.rewrites[1]
    assert (second.anchors, second.numbers["cost"] < 30_000) == (first.anchors, True)


def test_a_rewrite_from_the_top_asks_for_one_breakpoint_at_its_end():
    run = Run().add_old(5_000)
    [first] = run.pause().rewrites
    assert run.pipeline.request().breakpoints == first.anchors == (3,)


def test_it_waits_longer_during_a_run_of_edits():
    def wait(role):
        run = Run(patience=8).add_old(20_000)
        for count in range(99):
            exchange(run.pipeline, "x" * 6_600, role)
            if run.rewrites:
                return count
        return None

    assert wait("shell") < wait("edit")


@pytest.mark.parametrize(("lost_reasoning", "left"), [(0, 900), (1, 0)])
def test_thinking_that_a_rewrite_makes_stale_no_longer_counts(lost_reasoning, left):
    run = Run(Terms(lost_reasoning=lost_reasoning)).add_old(5_000)
    run.pipeline.add(Reply("Done.", thinking_bytes=900))
    run.pipeline.add(User("Go on."))
    assert run.pause().rewrites
    assert run.pipeline.request().items[-2].thinking_bytes == left


def test_of_the_starts_that_are_due_it_takes_the_one_that_gains_most():
    run = Run(stage=(stage := Hides())).add(5_000, "w").add_old(5_000)
    assert run.pause().rewrites
    run.add_old(5_000).pause()
    stage.letters = "wx"
    assert len(run.rewrites[-1].edits) == 2


def test_reported_usage_corrects_the_estimate_of_how_full_the_window_is():
    def rewrites(tokens_for_each_estimated):
        run = Run(window=24_000, rewrite="when-full")
        for letter in "xyyyyy":
            size = round(sum(run.pipeline.history.sizes) * tokens_for_each_estimated) + 1
            run.pipeline.add(Reply(calls=(Call("c", "tool"),), usage=Usage(size)))
            run.pipeline.add(Result("c", (Part(letter * 7_200),)))
        return bool(run.rewrites), round(run.pipeline.history.scale, 1)

    assert (rewrites(1), rewrites(1.5)) == ((False, 1), (True, 1.5))


def test_a_patient_stage_is_asked_only_when_an_edit_could_pay():
    class Patient(Hides):
        patient = True

    run = Run(stage=Patient()).add_old(5_000)
    assert not run.rewrites
    assert "patient" not in run.pipeline.history.states
    assert run.pause().rewrites


def test_without_a_cache_discount_it_rewrites_at_once():
    assert Run(UNCACHED).add_old(5_000).rewrites


def tiered(start):
    return TieredTerms(write=1.25, read=0.1, tiers=(Tier(start, 5, 5),))


def long_run(terms, **options):
    """60,000 tokens that must stay, behind 40,000 that have only just become removable."""
    return Run(terms, **options).add(10, times=40).add(40_000, "x").add(15_000, times=4)


@pytest.mark.parametrize("patient", [False, True])
def test_it_gets_back_under_a_price_tier_at_once(patient):
    stage = type("Hides", (Hides,), {"patient": patient})()
    assert not long_run(CACHED, stage=stage).rewrites
    [rewrite] = long_run(tiered(95_000), stage=stage).rewrites
    assert rewrite.numbers["tier_saving"] > 2 * rewrite.numbers["cost"]


@pytest.mark.parametrize("start", [50_000, 200_000])
def test_a_tier_that_an_edit_would_not_cross_changes_nothing(start):
    assert not long_run(tiered(start)).rewrites


def test_it_does_not_duck_under_a_tier_that_the_next_request_would_be_in_again():
    assert not long_run(tiered(61_500)).rewrites
    assert long_run(tiered(85_000)).rewrites


def test_surcharges_count_towards_the_gain_of_a_rewrite():
    def rewrites(terms):
        terms = dataclasses.replace(terms, lost_reasoning=1_000)
        return Run(terms).add_old(2_500).pause().rewrites

    assert rewrites(tiered(11_000))
    assert not rewrites(CACHED)
