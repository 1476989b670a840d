"""tighten: fewer tokens, with nothing lost."""

import json

import pytest
from hypothesis import given, strategies as st

from helpers import handle_in, pipeline_of
from solpi import Call, Part, Reply, Result
from solpi.agents import VOCABULARY
from solpi.core.content import text_of
from solpi.stages.compact import Compact
from solpi.stages.tighten import Tighten, layout

CODE = [f"    value_{n} = compute_something(argument_{n})" for n in range(1, 61)]


def numbered(lines, form="{:6}\t{}", first=1):
    return "\n".join(form.format(n, line) for n, line in enumerate(lines, first))


def sent(pipeline, name, text, **args):
    call = VOCABULARY.call(Call(f"c{len(pipeline.history.items)}", name, args))
    pipeline.add(Reply(calls=(call,)))
    pipeline.add(VOCABULARY.result(call, Result(call.id, (Part(text),))))
    return pipeline.history.items[-1].parts[0].text


@pytest.fixture
def pipeline():
    return pipeline_of(Tighten())


@pytest.mark.parametrize("form", ["{:6}\t{}", "{:6}→{}", "{}\t{}"])
def test_a_read_keeps_every_tenth_number_and_all_its_text(pipeline, form):
    lines = ["\tindented with a tab", "", *CODE[:22]]
    reminder = "\n\n<system-reminder>  1\tMind this.</system-reminder>"
    text = sent(pipeline, "Read", numbered(lines, form, 5) + reminder, file_path="a.go")
    rows = [row.partition(form[-3]) for row in text.removesuffix(reminder).split("\n")]
    assert [number.strip() for number, _, _ in rows if number] == ["5", "10", "20", "28"]
    assert [rest for _, _, rest in rows] == lines


@given(st.lists(st.integers(1, 40), max_size=30))
def test_each_lines_number_can_be_counted_back(numbers):
    counted = []
    for line in layout.with_fewer_numbers([f"{n:6}\tx" for n in numbers]):
        counted.append(int(line[:-2]) if line[:-2] else counted[-1] + 1)
    assert counted == numbers


@pytest.mark.parametrize(
    ("tool", "args", "text"),
    [
        ("read", {"path": "ids.txt"}, numbered(CODE, "{}\t{}")),
        ("read", {"path": "a"}, json.dumps(CODE, indent=4)),
        ("bash", {"command": "jq . package.json"}, json.dumps(CODE, indent=4)),
        ("bash", {"command": "git show HEAD:list"}, "source/folder/file.py\n" * 30),
        ("fetch_anything", {}, json.dumps(CODE, indent=4)),
    ],
    ids=["table", "read", "jq", "show", "unknown"],
)
def test_what_may_be_a_files_own_text_is_left_alone(pipeline, tool, args, text):
    assert sent(pipeline, tool, text, **args) == text


def test_a_search_names_each_file_and_folder_once(pipeline):
    matches = [f"src/my-app/main.py{s}{n}{s}  x: {n}" for n, s in enumerate(":-:" * 5, 1)]
    files = [f"src/my-app/{name}.py" for name in "abc"]
    text = sent(pipeline, "bash", "\n".join([*matches, *files]), command="rg -n x")
    assert text.startswith("src/my-app/main.py:\n 1:  x: 1\n 2-  x: 2\n")
    assert text.endswith("\nsrc/my-app/:\n a.py\n b.py\n c.py")


def test_a_path_may_hold_a_number_between_dashes(pipeline):
    path = "mod/a-long-name-for-a-library@v6.0.0-alpha.1-2026-abc/plumbing/protocol/x.go"
    matches = "\n".join(f"{path}:{n}:found" for n in range(5))
    assert sent(pipeline, "bash", matches, command="rg -n x").startswith(f"{path}:\n 0:found\n")


def test_colours_and_json_padding_go_and_numbers_keep_their_spelling(pipeline):
    text = "\x1b[1m[\x1b[0m\n" + '    {"a  b": 1.50},\n' * 30 + "    1e3\n]"
    assert sent(pipeline, "bash", text, command="gh api x") == "[" + '{"a  b":1.50},' * 30 + "1e3]"


def test_a_second_read_shows_what_changed_and_refers_to_the_rest(pipeline):
    sent(pipeline, "Read", numbered(CODE), file_path="src/a.py")
    again = numbered([*CODE[:30], "    new = 1", *CODE[30:]])
    text = sent(pipeline, "Read", again, file_path="src/a.py")
    assert text.count("26 lines, the same as above in the result of Read a.py") == 2
    assert f"30\t{CODE[29]}\n\t    new = 1\n" in text
    assert pipeline.session.blobs.get(handle_in(text)).decode() == again


def test_what_the_model_wrote_is_not_sent_back(pipeline):
    sent(pipeline, "write", "ok", path="a.py", content="\n".join(CODE))
    assert "as above in your write a.py" in sent(pipeline, "read", "\n".join(CODE), path="a.py")


def test_rows_that_differ_only_in_their_first_column_are_no_repeat(pipeline):
    sent(pipeline, "read", numbered(CODE, "{}\t{}"), path="a.tsv")
    other = numbered(CODE, "{}\t{}", 100)
    assert sent(pipeline, "read", other, path="b.tsv") == other


def with_an_old_report():
    now = [0]
    pipeline = pipeline_of(Tighten(), Compact(), clock=lambda: now[0])
    sent(pipeline, "bash", "\n".join(CODE), command="./report")
    for n in range(30):
        sent(pipeline, "bash", f"output {n} " * 300, command=f"./step {n}")
    return pipeline, now


def test_a_source_stays_while_a_recent_result_refers_to_it():
    pipeline, now = with_an_old_report()
    assert "the same as above" in sent(pipeline, "bash", "\n".join(CODE), command="./report")
    now[0] = 99_999
    view = text_of(pipeline.request().items)
    assert ("steps folded" in view, CODE[30] in view) == (True, True)


def test_what_was_folded_is_not_referred_to():
    pipeline, now = with_an_old_report()
    now[0] = 99_999
    pipeline.request()
    assert sent(pipeline, "bash", "\n".join(CODE), command="./report") == "\n".join(CODE)


def test_nothing_refers_to_a_call_whose_id_came_twice(pipeline):
    for _ in range(2):
        pipeline.add(Reply(calls=(Call("call_0", "look"),)))
        pipeline.add(Result("call_0", (Part("\n".join(CODE)),)))
    assert pipeline.history.items[-1].parts[0].text == "\n".join(CODE)
