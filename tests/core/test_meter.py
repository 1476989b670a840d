from solpi import User
from solpi.core.meter import Meter
from solpi.core.pricing import Terms

ITEMS = [User(f"{n:300}") for n in range(60)]
REWRITTEN = [*ITEMS[:10], *ITEMS[11:]]


def tokens_written_after_a_rewrite(breakpoints, wait=1):
    meter = Meter(Terms(write=1, read=0, ttl=300, bytes_per_token=3))
    meter.request(ITEMS, 0, breakpoints)
    return meter.request(REWRITTEN, wait, breakpoints)[1]


def test_an_unchanged_start_is_read_only_up_to_a_live_breakpoint():
    assert tokens_written_after_a_rewrite([]) == 5900
    assert tokens_written_after_a_rewrite([8]) == 5100
    assert tokens_written_after_a_rewrite([12]) == 5900
    assert tokens_written_after_a_rewrite([8], wait=301) == 5900
    assert tokens_written_after_a_rewrite(None) == 4900
