"""Which cache lifetime a session gets, and how long pings keep it."""

import pytest

from helpers import exchange, pipeline_of
from solpi.core.pricing import Prices, Tariff, Terms
from solpi.pipeline.planner import Policy
from solpi.providers.anthropic import Messages
from solpi.providers.claude_cache import HOUR
from solpi.providers.tariffs import tariff_of
from solpi.stages.compact import Compact

SHORT, LONG = Messages.terms, Messages.terms.under(HOUR)


def lifetimes(terms, pauses, *stages, **policy):
    """What lasts, at the first request and after each of these pauses of so many seconds."""
    now = [0]
    pipeline = pipeline_of(
        *stages,
        tariff=Tariff(fixed_terms=terms),
        policy=Policy(**{"lifetimes": True} | policy),
        clock=lambda: now[0],
    )
    chosen = [pipeline.request().lasting]
    for pause in pauses:
        for wait in (1, 1, 1, pause):
            pipeline.request()
            now[0] += wait
            exchange(pipeline, "x" * 3000)
        chosen.append(pipeline.request().lasting)
    return chosen


def test_a_short_cache_is_lengthened_as_pauses_turn_out_to_be_a_habit():
    assert lifetimes(SHORT, [10, 600, 600, 600, 600]) == [None, None, *["prompt"] * 2, "all", "all"]


def test_pauses_that_outlast_both_lifetimes_change_nothing():
    assert set(lifetimes(SHORT, [9999] * 5)) == {None}


def test_under_a_long_cache_history_is_written_cheaply_if_a_pause_can_fold_it():
    assert lifetimes(LONG, [], Compact()) == ["prompt"]
    assert lifetimes(LONG, []) == lifetimes(LONG, [], Compact(), rewrite="when-full") == [None]


@pytest.mark.parametrize(("terms", "policy"), [(Terms(), {}), (SHORT, {"lifetimes": False})])
def test_the_hosts_lifetime_stays_if_there_is_no_choice_or_none_is_wanted(terms, policy):
    assert set(lifetimes(terms, [600] * 5, Compact(), **policy)) == {None}


@pytest.mark.parametrize(
    ("name", "prices"), [("claude-sonnet-5-6", Prices(ttl=900)), ("kimi-k2", Prices())]
)
def test_a_users_own_terms_and_other_makers_models_offer_no_choice(name, prices):
    assert not tariff_of(Messages(), name, prices).terms.lifetimes


@pytest.mark.parametrize(("seconds", "count"), [(0, 0), (600, 2), (10**9, 11)])
def test_pings_end_at_the_users_limit_or_when_a_new_write_would_be_cheaper(seconds, count):
    tariff = Tariff(fixed_terms=Terms(write=1.25, read=0.1, ttl=300))
    delays = pipeline_of(tariff=tariff, policy=Policy(keep_alive=seconds)).ping_delays()
    assert delays == [270 * n for n in range(1, count + 1)]
