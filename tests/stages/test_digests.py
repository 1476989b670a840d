"""What is still said of history that has been folded or packed."""

import pytest

from helpers import exchange
from rewriting import after_a_pause, session, use, work
from solpi import Call, Notice, Part, Reply, Result, User
from solpi.agents import VOCABULARY
from solpi.core.content import text_of
from solpi.pipeline.planner import Policy
from solpi.stages.compact import Compact
from solpi.stages.pack import Pack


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
