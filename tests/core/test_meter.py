import dataclasses

from solpi import User
from solpi.core.meter import Meter
from solpi.core.pricing import Terms
from solpi.providers.anthropic import Messages

ITEMS = [User(f"{n:300}") for n in range(60)]
REWRITTEN = [*ITEMS[:10], *ITEMS[11:]]


def tokens_written_after_a_rewrite(breakpoints, wait=1):
    meter = Meter(Terms(write=1, read=0, ttl=300, bytes_per_token=3))
    meter.request(ITEMS, 0, breakpoints)
    return meter.request(REWRITTEN, wait, breakpoints).cache_write


def test_an_unchanged_start_is_read_only_up_to_a_live_breakpoint():
    assert tokens_written_after_a_rewrite([]) == 5900
    assert tokens_written_after_a_rewrite([8]) == 5100
    assert tokens_written_after_a_rewrite([12]) == 5900
    assert tokens_written_after_a_rewrite([8], wait=301) == 5900
    assert tokens_written_after_a_rewrite(None) == 4900


def test_each_part_of_a_request_lasts_and_costs_as_its_lifetime_says():
    def after_ten_minutes(lasting):
        meter = Meter(dataclasses.replace(Messages.terms, bytes_per_token=3))
        meter.prefix = 1000
        first = meter.terms.price(meter.request(ITEMS, 0, (), lasting))
        return first, meter.ping(600).cache_read

    assert after_ten_minutes(None) == (7000 * 1.25, 0)
    assert after_ten_minutes("prompt") == (1000 * 2 + 6000 * 1.25, 1000)
    assert after_ten_minutes("all") == (7000 * 2, 7000)
