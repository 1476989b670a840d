"""Whatever a stage proposes, the view obeys the design's rules."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import exchange, pipeline_of
from solpi import Call, Notice, Part, Proposal, Reply, Result, SolpiError, Stage, User
from solpi.pricing import Prices, Tariff
from solpi.session.records import Edited
from solpi.transcript import contents, text_of, tokens_of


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
turns = st.lists(st.sampled_from(["user", "call", "call", "calls", "refusal"]), max_size=30)


def history(kinds):
    yield User("The task.")
    for n, kind in enumerate(kinds):
        if kind == "user":
            yield from (Reply(f"Answer {n}. " * 40), User(f"Message {n}."))
            continue
        ids = ["", ""] if kind == "calls" else [f"c{n}"]
        yield Reply(calls=tuple(Call(id, "tool", {"n": n}) for id in ids))
        for index, id in enumerate(ids):
            yield Result(id, (Part(f"Output {n}.{index} " * 300, from_user=kind == "refusal"),))


def reachable(text, blobs):
    handles = set(re.findall(r"obs_[0-9a-f]{16}", text))
    return text + "".join(reachable(blobs.get(handle).decode(), blobs) for handle in handles)


def check_pairs(items):
    waiting = []
    for item in items:
        if isinstance(item, Result):
            assert item.call_id == waiting.pop(0)
        else:
            assert not waiting
            waiting = [call.id for call in getattr(item, "calls", ())]
    assert not waiting


def check_session(pipeline, items):
    """Drive `pipeline` through `items`, and check every invariant at every request."""
    previous, added = pipeline.request(), []
    for item in items:
        pipeline.add(item)
        added.append(item)
        if pipeline.view.unanswered or isinstance(item, Reply):
            continue
        before, count = list(pipeline.view.items), len(pipeline.session.records)
        pinned = [before[index] for index in pipeline.view.pinned]
        try:
            request = pipeline.request()
        except SolpiError:
            return
        edits = [r for r in pipeline.session.records[count:] if isinstance(r, Edited)]
        text = text_of(request.items)
        assert (request.system, request.tools) == (previous.system, previous.tools)
        if edits:
            assert tokens_of(request.items) < tokens_of(before)
            yielded = "pin yielded" in str(pipeline.session.records[count:])
            assert yielded or all(piece in text for piece in contents(pinned))
            everything = reachable(text, pipeline.session.blobs)
            assert all(piece in everything for piece in contents(added))
        else:
            assert request.items[: len(previous.items)] == previous.items
        check_pairs(request.items)
        said = [
            i
            for i in added
            if isinstance(i, User) or (isinstance(i, Result) and i.parts[0].from_user)
        ]
        assert all(piece in text for piece in contents(said))
        previous = request
    assert pipeline_of(session=pipeline.session).view.items == pipeline.view.items


@settings(max_examples=150)
@given(turns, st.lists(moves, min_size=30, max_size=30), st.sampled_from([None, 20_000]))
def test_no_proposal_can_break_the_view(kinds, moves, window):
    tariff = Tariff(overrides=Prices(window=window))
    check_session(pipeline_of(Reckless(moves=moves), tariff=tariff), history(kinds))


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
