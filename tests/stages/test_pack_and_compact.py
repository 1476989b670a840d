"""pack and compact, through the planner."""

import json

import pytest
from hypothesis import given, settings, strategies as st

from helpers import exchange, flat, handle_in, pipeline_of
from rewriting import after_a_pause, rewrites, session, use, work
from sessions import check_session, history, turns
from solpi import Call, Notice, Part, Reply, Result, SolpiError, User
from solpi.config.loader import load
from solpi.core.content import text_of
from solpi.core.errors import Overflow
from solpi.core.pricing import Prices, Tariff, Terms
from solpi.session.records import Spent
from solpi.stage import Services
from solpi.stages.compact import Compact
from solpi.stages.pack import Pack
from solpi.testing import ScriptedModel, call


def test_an_11_kb_result_in_a_short_cached_session_is_left_alone():
    pipeline = session(Pack(), Compact())
    exchange(pipeline, "x" * 11_000)
    work(pipeline, 10, size=300)
    assert not rewrites(pipeline)


def test_a_long_session_is_rewritten_rarely_and_each_decision_has_its_numbers():
    pipeline = session(Pack(), Compact())
    work(pipeline, 200)
    assert 2 <= len(rewrites(pipeline)) <= 8
    assert all(
        r.numbers["spent_on_reads"] >= r.numbers["cost"] > 0 < r.numbers["gain"]
        for r in rewrites(pipeline)
    )


def test_a_request_that_is_retried_does_not_count_as_sent():
    pipeline = session(Pack(), Compact())
    work(pipeline, 20)
    assert len({len(text_of(pipeline.request().items)) for _ in range(200)}) == 1
    assert pipeline.history.totals.requests == 20


def test_one_long_line_keeps_an_excerpt_and_recall_pages_through_it():
    pipeline, line = (
        session(Pack()),
        json.dumps({f"é{n}": n for n in range(1800)}, ensure_ascii=False),
    )
    exchange(pipeline, line)
    stub = after_a_pause(pipeline)[2].parts[0].text
    assert stub.startswith(line[:80])
    assert len(stub) < 300
    pages = [
        next(pipeline.tools["obs_recall"].invoke({"handle": handle_in(stub), "page": n}))
        for n in (1, 2, 3)
    ]
    assert "".join(page.text for page in pages if not page.failed) == line


@pytest.mark.parametrize("id", ["", "same", "x" * 2000], ids=len)
def test_odd_call_ids_get_distinct_handles_that_outlast_a_restart(id):
    pipeline = session(Pack())
    pipeline.add(Reply(calls=(Call(id, "t"), Call(id, "t"))))
    for text in "ab":
        pipeline.add(Result(id, (Part(text * 9000),)))
    after_a_pause(pipeline)
    items = pipeline_of(session=pipeline.session).request().items
    assert [pipeline.session.blobs.get(i.parts[0].handle) for i in items[2:4]] == [
        b"a" * 9000,
        b"b" * 9000,
    ]


def test_a_recalled_page_is_not_packed_straight_back():
    pipeline = session(Pack(), Compact())
    work(pipeline, 30)
    use(pipeline, "obs_recall", "the recalled page\n" * 500)
    pipeline.pause()
    assert "the recalled page\n" * 500 in work(pipeline, 4)


def test_reads_writes_and_images_become_stubs_and_no_stub_is_an_argument():
    pipeline = session(Pack())
    use(pipeline, "read", "an old line of text\n" * 900, path="old.py")
    use(pipeline, "write", path="new.py", content="a new line of text\n" * 900)
    exchange(pipeline, Part(image=flat(900, 900)))
    work(pipeline, 15)
    items = after_a_pause(pipeline)
    assert "read the file again before editing it" in items[2].parts[0].text
    assert "changed new.py" in items[3].text
    assert b"a new line of text" in pipeline.session.blobs.get(handle_in(items[3].text))
    assert pipeline.session.blobs.get(items[5].parts[0].handle) == flat(900, 900).data
    assert "solpi" not in str([item.calls for item in items if isinstance(item, Reply)])


def test_nothing_is_packed_if_the_model_cannot_recall():
    pipeline = session(Pack(), Compact(), services=Services(recall=None))
    work(pipeline, 100)
    assert not rewrites(pipeline)
    assert pipeline.activity()["pack"] == ["off: this host offers no recall"]


def test_what_the_user_relies_on_is_whole_300_requests_later():
    pipeline = session(Pack(), Compact(digests=1000))
    exchange(pipeline, "skill " * 400, command="sed -n 1,200p skills/x/SKILL.md")
    exchange(pipeline, Part("The user refused.", from_user=True), args={"command": "rm -r data"})
    use(pipeline, "TaskCreate", "Task #1 created", subject="the open task " * 20)
    use(pipeline, "TaskCreate", "Task #2 created", subject="the closed task " * 20)
    use(pipeline, "TaskUpdate", taskId="2", status="completed")
    use(pipeline, "edit", path="early.py", edits=[])
    pipeline.add(Reply("1. One thing. 2. Another. " * 200))
    pipeline.add(User("Do 1 and 2, and never touch main."))
    text = work(pipeline, 300)
    kept = [
        "skill " * 400,
        "The user refused.",
        "rm -r data",
        "the open task " * 20,
        "1. One thing. 2. Another. " * 200,
    ]
    assert all(
        piece in text for piece in [*kept, "never touch main", "changed early.py", "summed up"]
    )
    assert "the closed task " * 20 not in text


def test_a_summary_keeps_the_facts_of_digests_whatever_their_lines_look_like():
    pipeline = session(Compact(digests=1000))
    use(pipeline, "edit", path="a, b -> c.py", edits=[])
    use(pipeline, "changed", "progress: none", command="x")
    work(pipeline, 300)
    pipeline.request(overflowed=True)
    [first, *_] = (item for item in pipeline.history.items if isinstance(item, Notice))
    assert "summed up" in first.text
    assert (first.digest.changed, first.digest.progress) == (("a, b -> c.py",), ())


def plan(pipeline, *statuses, **more):
    steps = [{"id": str(n), "goal": "g", "status": status} for n, status in enumerate(statuses)]
    use(pipeline, "update_plan", steps=steps, **more)


def test_a_finished_step_is_a_boundary_once():
    pipeline = session(Compact(only_at_steps=True))
    plan(pipeline, "in_progress")
    work(pipeline, 80)
    assert not rewrites(pipeline)
    for _ in range(2):
        plan(pipeline, "completed")
        work(pipeline, 80)
        assert len(rewrites(pipeline)) == 1


@pytest.mark.parametrize(
    "answer",
    [
        Reply("<summary>The schema is migrated and tested.</summary>"),
        Reply(""),
        Reply("Error: overloaded"),
        Reply("<summary>The schema is migrated and", cut_off=True),
        SolpiError("down"),
    ],
    ids=["good", "empty", "error", "cut off", "raises"],
)
def test_a_summary_is_stored_only_if_whole_and_progress_survives_either_way(answer):
    asked = []

    def model(question):
        asked.append(question.message)
        if isinstance(answer, Exception):
            raise answer
        return answer

    pipeline = session(Compact(), services=Services(model=model))
    plan(pipeline, "completed", progress={"decisions": ["use sqlite"]})
    text = work(pipeline, 700, size=60)
    good = "tested" in str(answer)
    assert "use sqlite" in asked[0]
    assert "use sqlite" in text
    assert ("The schema is migrated" in text, "overloaded" in text) == (good, False)
    assert not good or "The schema is migrated" in asked[-1]
    assert isinstance(answer, Exception) or any(
        isinstance(r, Spent) for r in pipeline.session.records
    )


@pytest.mark.parametrize("preset", ["default", "append-only", "sol-pi"])
@pytest.mark.parametrize("window", [6_000, 30_000])
def test_one_giant_turn_fits_the_window(preset, window):
    pipeline = load(preset).start(tariff=Tariff(overrides=Prices(window=window)))
    pipeline.add(User("Go."))
    work(pipeline, 300)
    assert pipeline.history.tokens <= window


def overflow(request):
    raise Overflow("too long")


@pytest.mark.parametrize(("ending", "status"), [("Done.", "done"), (overflow, "failed")])
def test_an_overflow_gets_one_compaction_and_a_retry(project, ending, status):
    model = ScriptedModel(
        *(call("bash", command=f"seq {n}000 {n}999 | cat -n") for n in range(1, 6)),
        overflow,
        ending,
        "Unused.",
    )
    assert model.run("default", project).status == status
    assert len(text_of(model.requests[-1].items)) < len(text_of(model.requests[-2].items)) / 3


@settings(max_examples=40)
@given(turns, turns, st.sampled_from(["default", "append-only"]), st.sampled_from([None, 25_000]))
def test_the_presets_obey_the_invariants(first, second, preset, window):
    tariff = Tariff(overrides=Prices(window=window), fixed_terms=Terms(1, 1))
    pipeline = load(preset).start(tariff=tariff)
    check_session(pipeline, history(first + second))
