from hypothesis import given, strategies as st

from solpi_visual.imaging.sources import seconds, suffix
from solpi_visual.imaging.video_timeline import Timeline


@given(st.sets(st.integers(0, 900), min_size=1), st.integers(1, 10**10))
def test_a_printed_time_names_the_same_frame(ticks, offset):
    starts = [0, *((offset + tick) / 90_000 for tick in sorted(ticks))]
    timeline = Timeline(starts, starts[-1])
    for number in range(len(starts)):
        assert timeline.number_at(seconds(suffix(timeline.time_of(number))[1:])) == number


def test_a_time_cut_to_six_digits_names_the_same_frame():
    timeline = Timeline([n / 30 for n in range(31_000)], 31_000 / 30)
    for number in range(29_900, 30_100):
        assert timeline.number_at(float(f"{round(number / 30, 3):g}")) == number
