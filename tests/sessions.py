"""Arbitrary conversations, and the check of every invariant along one."""

import math
import re

from hypothesis import strategies as st

from helpers import pipeline_of
from solpi import Call, Part, Reply, Result, User
from solpi.core.content import contents, text_of
from solpi.core.errors import Overflow
from solpi.core.tokens import tokens_of
from solpi.session.records import Edited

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
    seen = set()
    while handles := set(re.findall(r"obs_[0-9a-f]{16}", text)) - seen:
        seen |= handles
        text += "".join(blobs.get(handle).decode() for handle in handles)
    return text


def check_pairs(items):
    waiting = []
    for item in items:
        if isinstance(item, Result):
            assert item.call_id == waiting.pop(0)
        else:
            assert not waiting
            waiting = [call.id for call in getattr(item, "calls", ())]
    assert not waiting


def check_session(pipeline, items, forcing=()):
    """Check every invariant at every request. Only the stages in `forcing` may drop a pin."""
    previous, added, window = pipeline.request(), [], pipeline.tariff.window or math.inf
    for item in items:
        pipeline.add(item)
        added.append(item)
        history = pipeline.history
        if history.unanswered or isinstance(item, Reply):
            continue
        before, count = list(history.items), len(pipeline.session.records)
        pinned = [before[index] for index in history.pinned]
        was_full = history.tokens > window * 0.85
        try:
            request = pipeline.request()
        except Overflow:
            assert history.tokens > window
            break
        assert history.tokens <= window
        records, text = pipeline.session.records[count:], text_of(request.items)
        assert (request.system, request.tools) == (previous.system, previous.tools)
        if any(isinstance(record, Edited) for record in records):
            assert tokens_of(request.items) < tokens_of(before)
            if not all(piece in text for piece in contents(pinned)):
                [dropper, *_] = (
                    r.stage for r in records if getattr(r, "kind", "") == "pin_dropped"
                )
                assert was_full if dropper == "solpi" else dropper in forcing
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
    assert pipeline_of(session=pipeline.session).history.items == pipeline.history.items
