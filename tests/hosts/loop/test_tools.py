import os
import re
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from helpers import ROOT, flat, handle_in
from mocks.server import walk
from solpi.config.loader import load
from solpi.hosts.loop.edits import Replacement, apply
from solpi.hosts.loop.start import start_agent
from solpi.testing import ScriptedModel, call


def results(project, *calls):
    model = ScriptedModel(list(calls), "Done.")
    assert model.run("none", project).status == "done"
    return model.results


def edit(path, old, new):
    return call("edit", path=path, edits=[{"old": old, "new": new}])


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", b"a\r\nx\r\ny\r\nc\r\n"),
        (b"a\r\nb\r\n", "a\r\nb", "a\r\nc", b"a\r\nc\r\n"),
        (b"a\r\nb\r\n", "\nb", "\nc", b"a\r\nc\r\n"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nc\nD", b"A\r\nb\nc\r\nD\n"),
        (b"\xef\xbb\xbfa = 1\n", "a = 1", "a = 2", b"\xef\xbb\xbfa = 2\n"),
        (b"\xef\xbb\xbfa", "\ufeffa", "b", b"\xef\xbb\xbfb"),
        (b"caf\xe9\nx\n", "x", "y", b"caf\xe9\ny\n"),
        (b"caf\xe9 = 1", "caf\ufffd = 1", "caf\ufffd = 2", b"caf\xe9 = 2"),
        (b"cost", "cost", r"$1 \1 \g<0>", rb"$1 \1 \g<0>"),
    ],
)
def test_an_edit_leaves_other_bytes_as_they_were(project, write, before, old, new, after):
    path = write("f", before)
    results(project, edit("f", old, new))
    assert path.read_bytes() == after


TEXT = st.binary().map(lambda data: data.replace(b"\0", b""))


@given(TEXT, TEXT)
def test_any_bytes_around_an_edit_survive(head, tail):
    edits = [Replacement("<the old text>", "<new>")]
    assert apply(head + b"<the old text>" + tail, edits) == head + b"<new>" + tail


def test_a_link_and_a_mode_survive(project, write):
    target = write("run.sh", "a")
    target.chmod(0o755)
    (project / "link").symlink_to("run.sh")
    results(project, call("write", path="link", content="b"), edit("link", "b", "c"))
    assert (project / "link").is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("c", 0o755)


def test_two_edits_of_one_file_in_one_reply_both_land(project, write):
    path = write("f", "a b")
    results(project, edit("f", "a", "1"), edit("f", "b", "2"))
    assert path.read_text() == "1 2"


def test_a_failed_edit_changes_nothing_and_says_why(project, write):
    path = write("f", "a\nb\nb\n")
    both = call("edit", path="f", edits=[{"old": "a", "new": "1"}, {"old": "z", "new": "2"}])
    missing, twice = results(project, both, edit("f", "b", "c"))
    assert "edit 2: `old` is not in the file" in missing
    assert "lines 2 and 3" in twice
    assert path.read_text() == "a\nb\nb\n"


def test_read_shows_ranges_and_images_and_refuses_binaries(project, write):
    write("t", "1\n2\n3\n")
    write("i", flat().data)
    write("b", b"\0\1")
    reads = [call("read", path=path) for path in "ib"]
    shown = results(project, call("read", path="t", offset=2, limit=1), *reads)
    assert shown[:2] == ["[lines 2:2 of 3]\n2\n", "i, 40x30"]
    assert "neither UTF-8 text nor an image" in shown[2]


def test_bad_calls_tell_the_model_the_mend(project):
    unknown, wrong = results(project, call("bsh"), call("bash", comand="ls", timeout="soon"))
    assert "did you mean 'bash'?" in unknown
    assert "did you mean 'command'?" in wrong
    assert "'timeout' must be a number" in wrong


def test_a_long_output_is_recallable_and_its_stub_cannot_be_written(project):
    def shown(request):
        return request.items[2].parts[0].text

    model = ScriptedModel(
        call("bash", command="seq -f 'this is output line %g' 3000"),
        lambda request: call("obs_recall", handle=handle_in(shown(request)), lines="1500:1501"),
        lambda request: call("write", path="out", content=shown(request)),
        "Done.",
    )
    model.run("none", project)
    assert "line 1500\n" not in model.results[0]
    assert model.results[1] == "this is output line 1500\nthis is output line 1501\n"
    assert "Nothing was written" in model.results[2]
    assert not (project / "out").exists()


def test_tool_schemas_suit_small_servers(project):
    model = ScriptedModel("Done.")
    model.run("scene", project)
    schemas = list(walk([tool.schema for tool in model.requests[0].tools]))
    assert len(schemas) > 20
    assert not [s for s in schemas if {"maxLength", "$ref", "anyOf"} & s.keys()]


def test_a_guarded_file_is_guarded_by_any_name_and_its_mask_cannot_be_saved(project, write):
    secret = write(".env", "ghp_" + "a" * 30)
    (project / "link").symlink_to(".env")
    guard = f"{{use: '{ROOT}/examples/redact/redact.py:Redact', when: {{path: ./.env}}}}"
    definition = load(write("p.yaml", f"stages: [{guard}]"))
    model = ScriptedModel(
        [call("read", path=str(secret)), call("read", path="link")],
        lambda request: call("write", path=".env", content=request.items[-1].parts[0].text),
        call("write", path="p.yaml", content=""),
        "Done.",
    )
    start_agent(definition, model, project).run("Go.")
    assert "ghp_" not in str(model.results)
    assert "not allowed to change settings" in model.results[-1]
    assert secret.read_text().startswith("ghp_")


@pytest.mark.parametrize(
    "data", ["café\nend=1\n".encode("latin-1"), "表示\nend=1\n".encode("shift-jis")]
)
@pytest.mark.parametrize(
    "change",
    [call("write", path="f", content="caf\ufffd\nend=2\n"), edit("f", "end=1", "漬物\nend=1")],
)
def test_a_file_in_another_encoding_is_never_destroyed_or_mixed(project, write, data, change):
    path = write("f", data)
    assert ("not UTF-8" in results(project, change)[0], path.read_bytes()) == (True, data)


@pytest.mark.parametrize(
    ("data", "old", "new"),
    [
        ("café naïve".encode("latin-1"), "caf\ufffd na\ufffdve", "na\ufffdve caf\ufffd"),
        ("a = 1".encode("utf-16"), "1", "22"),
    ],
)
def test_an_edit_does_not_move_bytes_that_the_model_cannot_see(project, write, data, old, new):
    path = write("f", data)
    assert (results(project, edit("f", old, new))[0][:5], path.read_bytes()) == ("Error", data)


def test_an_edit_cannot_start_inside_a_two_byte_character(project, write):
    path = write("f", data := "表".encode("shift-jis"))
    assert (
        "inside a character" in results(project, edit("f", "\\", "/"))[0],
        path.read_bytes(),
    ) == (True, data)


def test_write_keeps_a_files_line_endings_and_byte_order_mark(project, write):
    path = write("f", b"\xef\xbb\xbfa\r\n")
    results(project, call("write", path="f", content="b\nc\n"))
    assert path.read_bytes() == b"\xef\xbb\xbfb\r\nc\r\n"


@pytest.mark.parametrize(
    "change", [edit("f", "old text", "new"), call("write", path="f", content="new")]
)
@pytest.mark.parametrize(
    ("mark", "read"),
    [
        (lambda: os.link("f", "twin"), lambda: Path("twin").read_text() == "new"),
        (lambda: os.chown("f", 1234, 1234), lambda: Path("f").stat().st_uid == 1234),
        (lambda: os.setxattr("f", "user.a", b"b"), lambda: os.getxattr("f", "user.a") == b"b"),
    ],
    ids=["hard link", "owner", "attribute"],
)
def test_what_else_belongs_to_a_file_is_kept(project, write, change, mark, read):
    path = write("f", "old text")
    try:
        mark()
    except OSError:
        pytest.skip("this user or file system cannot set it")
    results(project, change)
    assert (path.read_text(), read()) == ("new", True)


@pytest.mark.parametrize(
    "args",
    [
        {"path": "f", "edits": '[{"old": "a", "new": "b"}]', "then_run": "touch ran"},
        {"path": "f", "edits": {"old": "a", "new": "b"}, "then_run": '{"command": "touch ran"}'},
        {
            "file_path": "f",
            "old_string": "a",
            "replace_all": False,
            "new_string": "b",
            "then_run": "touch ran",
        },
        {
            "path": "f",
            "edits": [{"oldText": "a", "newText": "b"}],
            "then_run": {"command": "touch ran", "timeout": "9"},
        },
    ],
)
def test_calls_are_taken_as_models_send_them(project, write, args):
    path = write("f", "a")
    ScriptedModel(call("edit", **args), "Done.").run("default", project)
    assert (path.read_text(), (project / "ran").exists()) == ("b", True)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("it\u2019s 3 days", "U+2019 right single"),
        ("it's 3\u00a0days", "no-break space"),
        ("it's\t3 days", "spacing"),
    ],
)
def test_a_near_match_is_named(project, write, text, named):
    write("f", f"Notes\nSo {text}.\n")
    [error] = results(project, edit("f", "it's 3 days", "x"))
    assert ("line 2" in error, named in error) == (True, True)


def test_a_screenshot_is_found_by_the_name_that_a_model_types(project, write):
    write("Shot at 9.41\u202fPM.png", flat().data)
    assert results(project, call("read", path="Shot at 9.41 PM.png"))[0].endswith("40x30")


@pytest.mark.parametrize(
    ("names", "read"), [(["CLAUDE"], "CLAUDE"), (["CLAUDE", "AGENTS"], "AGENTS")]
)
def test_claude_md_is_read_where_there_is_no_agents_md(project, write, names, read):
    for name in names:
        write(f"{name}.md", f"rules of {name}")
    (model := ScriptedModel("Done.")).run("none", project)
    assert re.findall(r"rules of (\w+)", model.requests[0].system) == [read]
