"""An agent's own pings, which keep the cache alive while a command runs."""

import pytest

from mocks import Anthropic, Chat, Responses
from mocks.anthropic import lifetimes
from proxying import history, outputs, proxied
from solpi.session.log import LogReader
from solpi.session.records import Measured, Pinged


class Expiring(Anthropic):
    """Forgets its cache after a pause, and keeps a bill in input tokens."""

    now = used = cost = 0

    def bill(self, body):
        hour = lifetimes(body)[-1] == "1h"
        if self.now - self.used > (3600 if hour else 300):
            self.cached.clear()
        usage, self.used = super().bill(body), self.now
        self.cost += usage["input_tokens"] + usage["cache_read_input_tokens"] / 10
        self.cost += usage["cache_creation_input_tokens"] * (2 if hour else 1.25)
        return usage


def cost_with_pings(pipeline, rounds, every=2):
    """Every few commands take ten minutes, in which the agent pings twice."""
    with Expiring(*["ok"] * 999) as api, proxied(api, pipeline, clock=lambda: api.now) as client:
        for count in range(rounds):
            client.ask(body := history(api, outputs(count)))
            for _ in range(2 * (count % every == 0)):
                api.now += 270
                client.ask(body | {"max_tokens": 1})
                assert api.bodies[-1] == api.bodies[-2] | {"max_tokens": 1}
            api.now += 60
    return api.cost, client.proxy.conversations.cost_change


@pytest.mark.parametrize("rounds", [12, 50])
def test_with_pings_the_pipeline_costs_no_more_than_none_and_says_so(rounds):
    (cost, estimate), (plain, nothing) = (cost_with_pings(p, rounds) for p in ("default", "none"))
    # The estimate also charges for the reasoning that a rewrite drops, which the mock does not.
    assert cost / plain - 1 <= estimate <= nothing == 0


@pytest.mark.parametrize(
    ("Api", "limit"),
    [
        (Anthropic, {"max_tokens": 1}),
        (Responses, {"max_output_tokens": 16}),
        (Chat, {"max_completion_tokens": 1}),
    ],
)
def test_even_a_late_ping_gets_the_last_view_and_is_logged_as_a_ping(Api, limit, state):
    now = [0]
    with Api(*["ok"] * 99) as api, proxied(api, clock=lambda: now[0]) as client:
        for count in range(12):
            client.ask(body := history(api, outputs(count)))
        now[0] += 99_999
        client.ask(body | limit)
    assert api.bodies[-1] == api.bodies[-2] | limit
    kinds = [type(record) for record in LogReader(next(state.glob("sessions/*"))).records()]
    assert (kinds.count(Measured), kinds.count(Pinged), client.proxy.counts.pings) == (12, 1, 1)


def test_a_request_that_is_sent_again_keeps_the_cache_warm_too():
    with Expiring(*["ok"] * 99) as api, proxied(api, clock=lambda: api.now) as client:
        for count in (*range(12), 11, 11, 12):
            api.now += 200
            client.ask(history(api, outputs(count)))
    assert "steps folded" not in str(api.bodies)
