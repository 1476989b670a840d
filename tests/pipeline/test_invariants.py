"""Whatever a stage proposes, the view obeys the design's rules."""

from hypothesis import given, settings, strategies as st

from helpers import exchange, pipeline_of
from sessions import check_session, history, turns
from solpi import Notice, Part, Proposal, Result, Stage
from solpi.core.content import text_of
from solpi.core.pricing import Prices, Tariff
from solpi.core.tokens import tokens_of


class Reckless(Stage):
    """Proposes arbitrary edits, most of them illegal."""

    moves: list

    def propose(self, view, ctx):
        if not self.moves:
            return
        start, length, kind, forced = self.moves.pop()
        start %= len(view.items)
        old = view.items[start : start + length]
        hollow = [i.replace(parts=(Part("gone"),)) if isinstance(i, Result) else i for i in old]
        new = [[Notice("folded")], [], old[1:], old * 2, hollow, [Notice("x" * 99_999)]][kind]
        yield Proposal(start, start + length, tokens_of(new), lambda: new, forced)


moves = st.tuples(st.integers(0, 99), st.integers(1, 6), st.integers(0, 5), st.booleans())


@settings(max_examples=150)
@given(turns, st.lists(moves, min_size=30, max_size=30), st.sampled_from([None, 20_000]))
def test_no_proposal_can_break_the_view(kinds, moves, window):
    tariff = Tariff(overrides=Prices(window=window))
    forcing = ["reckless"] if any(forced for *_, forced in moves) else []
    check_session(pipeline_of(Reckless(moves=moves), tariff=tariff), history(kinds), forcing)


class Hides(Stage):
    def propose(self, view, ctx):
        for index, part in view.old_parts():
            if not part.handle:
                yield Proposal.swap(view, index, part, "hidden")


def test_pins_stay_whole_while_the_rest_makes_room():
    pipeline = pipeline_of(Hides(), tariff=Tariff(overrides=Prices(window=20_000)))
    exchange(pipeline, "skill " * 300, command="sed -n 1,99p skills/a/SKILL.md")
    exchange(pipeline, Part("refusal " * 300, from_user=True))
    for n in range(100):
        exchange(pipeline, f"output {n} " * 300)
        text = text_of(pipeline.request().items)
    assert all(word * 300 in text for word in ("skill ", "refusal ", "output 96 "))
    assert "output 50 " not in text
