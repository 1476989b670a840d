import pytest
from hypothesis import given, strategies as st

from solpi_visual.pages.notations import read, written

LIKE = [
    "rgb(1 2 3",
    "rgba(10%, 20%, 30%",
    "HSL(33deg, 17%, 80%",
    "hwb(33 10% 20%",
    "lab(50% 20 -30",
    "lab(50 20% 30%",
    "lch(50 30% 120",
    "oklab(0.5 0.1 -0.1",
    "oklch(62% 0.15 30",
    "oklch(0.62 40% 30deg",
]


@given(st.sampled_from(LIKE), st.tuples(*[st.integers(0, 255)] * 3))
def test_any_colour_can_be_written_in_any_notation(like, rgb):
    assert read(written(like, rgb)) == rgb


@pytest.mark.parametrize("text", ["hsl(210, 50%, 40%", "oklch(55% 0.15 30", "rgb(9 8 7"])
def test_round_numbers_come_back_round(text):
    assert written(text, read(text)) == text
