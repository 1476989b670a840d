"""pack and compact, through the planner."""

import json

import pytest
from hypothesis import given, settings, strategies as st

from helpers import exchange, flat, handle_in, pipeline_of
from sessions import check_session, history, turns
from solpi import Call, Notice, Part, Reply, Result, SolpiError, User
from solpi.agents import VOCABULARY
from solpi.config.loader import load
from solpi.core.content import raw_text, text_of
from solpi.core.errors import Overflow
from solpi.core.pricing import Prices, Tariff, Terms
from solpi.pipeline.planner import Policy
from solpi.session.records import Edited, Spent
from solpi.stage import Services
from solpi.stages.compact import Compact
from solpi.stages.pack import Pack
from solpi.testing import ScriptedModel, call


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def session(*stages, **options):
    clock = Clock()
    pipeline = pipeline_of(*stages, clock=clock, **options)
    pipeline.pause = lambda: setattr(clock, "now", clock.now + 99_999)
    return pipeline


def work(pipeline, count, size=200, start=0):
    for n in range(start, start + count):
        pipeline.request()
        exchange(
            pipeline, f"output {n:05} " * size, command=f"./step --number {n} --and-more-flags"
        )
    return text_of(pipeline.request().items)


def use(pipeline, name, text="ok", **args):
    pipeline.add(Reply(calls=(VOCABULARY.call(Call("c", name, args)),)))
    pipeline.add(Result("c", (Part(text),)))


def rewrites(pipeline):
    return [record for record in pipeline.session.records if isinstance(record, Edited)]


def after_a_pause(pipeline):
    work(pipeline, 12)
    pipeline.pause()
    return pipeline.request().items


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


def module(name, lines=40):
    return "".join(f"line {n} of the module {name}\n" for n in range(lines))


def held(pipeline, *texts):
    work(pipeline, 3, start=20)
    view = "\n".join(map(raw_text, after_a_pause(pipeline)))
    return [view.count(text) for text in texts]


def test_a_read_stays_but_not_one_that_a_later_read_repeats():
    pipeline = session(Pack(), Compact())
    for _ in range(2):
        use(pipeline, "read", module("a"), path="a.py")
    assert held(pipeline, module("a")) == [1]


def test_what_the_model_wrote_stays_before_what_it_only_read():
    pipeline = session(Pack(), Compact(), policy=Policy(working_set=600))
    use(pipeline, "write", path="a.py", content=module("a"))
    use(pipeline, "read", module("b"), path="b.py")
    assert held(pipeline, module("a"), module("b")) == [1, 0]


def test_a_read_goes_if_it_would_hold_a_long_reply_in_place():
    pipeline = session(Pack(), Compact())
    use(pipeline, "read", module("a"), path="a.py")
    use(pipeline, "read", module("b"), path="b.py", note="long " * 3000)
    assert held(pipeline, module("a"), module("b")) == [1, 0]


def test_a_digest_names_a_folder_once_and_leaves_out_what_only_announces_a_call():
    pipeline = session(Compact())
    steps = {"Now fix the parser:": "a/x.py", "It is off by one.": "a/x.py", "": "b/x.py"}
    for said, path in steps.items():
        edit = VOCABULARY.call(Call("c", "edit", {"path": path}))
        pipeline.add(Reply(said, (edit,)))
        pipeline.add(Result("c", (Part("ok"),)))
    work(pipeline, 3, start=20)
    text = text_of(after_a_pause(pipeline))
    assert "]\nchanged a/x.py\nsaid: It is off by one.\nchanged x.py, b/x.py\n" in text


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


def folded(act, stage=Compact):
    pipeline = session(stage(), policy=Policy(working_set=0))
    act(pipeline)
    work(pipeline, 10)
    return text_of(after_a_pause(pipeline))


def say_beside_a_call(pipeline, text):
    pipeline.add(Reply(text, calls=(Call("c", "look"),)))
    pipeline.add(Result("c", (Part("ok"),)))


def test_a_finding_beside_a_call_stays_and_its_announcement_goes():
    said = "Found it: 24 * 360 should be 24 * 3600. Now let me fix it."
    text = folded(lambda pipeline: say_beside_a_call(pipeline, said))
    assert "said: Found it: 24 * 360 should be 24 * 3600.\n" in text


def test_a_finding_outlasts_a_summary_with_no_model():
    pipeline = session(Compact(digests=1000))
    say_beside_a_call(pipeline, "I'll use a lock, because the cache is shared.")
    work(pipeline, 150)
    text = text_of(after_a_pause(pipeline))
    assert "summed up" in text
    assert "because the cache is shared" in text


@pytest.mark.parametrize(
    ("tool", "args", "text", "shown"),
    [
        ("read", {"path": "a.py"}, "x = 1\n" * 330, "read a.py\n"),
        ("read", {"path": "a.py", "offset": 1300}, "x = 1\n" * 330, "read a.py:1300-1629\n"),
        ("Read", {"file_path": "a.py", "limit": 2}, "   1→x\n   2→y\n\nA note.", "a.py:1-2\n"),
        ("bash", {"command": "sed -n '5,80p' a.py"}, "x = 1\n" * 76, "read a.py:5-80\n"),
        ("bash", {"command": "tail -n 30 a.py"}, "x = 1\n" * 30, "read a.py (tail 30)\n"),
    ],
)
def test_a_folded_read_keeps_its_range(tool, args, text, shown):
    assert shown in folded(lambda pipeline: use(pipeline, tool, text, **args))


def test_a_folded_report_keeps_its_content_and_not_its_ids():
    report = (
        f"<task-notification>\n<task-id>b112f65</task-id>\n<output-file>/{'t/' * 99}</output-file>"
        "\n<summary>The lock is taken twice</summary>\n</task-notification>"
    )
    text = folded(lambda pipeline: pipeline.add(Notice(report)))
    assert "notice: The lock is taken twice obs_" in text


def test_a_stub_starts_with_the_output_and_not_the_agents_wrapper():
    wrapper = "Chunk ID: 1\nWall time: 2 s\nOutput:\n"

    def run(pipeline):
        pipeline.add(Reply(calls=(Call("c", "exec"),)))
        pipeline.add(Result("c", (Part(wrapper + "own words " * 900, preamble=wrapper),)))

    text = folded(run, Pack)
    assert ("Chunk ID" in text, "own words" in text) == (False, True)


def test_instructions_that_were_read_in_two_parts_stay_whole():
    def read_twice(pipeline):
        use(pipeline, "read", "first half\n" * 200, path="SKILL.md", limit=200)
        use(pipeline, "read", "second half\n" * 200, path="SKILL.md", offset=201)

    assert folded(read_twice).count(" half") == 400


@pytest.mark.parametrize("stage", [Compact, Pack])
@pytest.mark.parametrize(
    "ending", ["FAILED tests/a.py::test_login\n1 failed, 80 passed in 2s", "81 passed in 2s"]
)
def test_a_test_run_leaves_its_failures_and_its_summary(stage, ending):
    log = "tests/a.py::test_other PASSED\n" * 80 + ending + "\n" + "cleaning up a folder\n" * 20
    text = folded(lambda pipeline: exchange(pipeline, log, command="pytest -v"), stage)
    assert (ending.replace("\n", " | ") in text, text.count("PASSED") < 9) == (True, True)


def test_more_is_kept_for_an_agent_whose_edits_quote_old_text():
    def kept(reads_again):
        pipeline = session(Pack(), Compact())
        for n in range(8):
            if reads_again:
                use(pipeline, "read", module(n, 1), path="a.py")
            use(pipeline, "edit", path="a.py", old=module(n, 1), new="")
        use(pipeline, "read", module("b" * 50, 90), path="b.py")
        return held(pipeline, module("b" * 50, 90))

    assert (kept(reads_again=True), kept(reads_again=False)) == ([0], [1])


@pytest.mark.parametrize(
    "report",
    [
        "<system-reminder>\n<new-diagnostics>a.go: unused</new-diagnostics>\n</system-reminder>",
        "<system-reminder>\nNote: a.go was modified by a linter:\n1\tpackage a\n</system-reminder>",
    ],
)
def test_a_hosts_report_on_a_file_may_be_folded_unless_more_is_joined_to_it(report):
    joined = f"{report}\n<system-reminder>\nThe user sent a new message: stop</system-reminder>"
    assert [type(VOCABULARY.message([text])) for text in (report, joined)] == [Notice, User]
