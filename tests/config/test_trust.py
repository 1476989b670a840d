import shutil

import pytest

STAGE = """\
    from __future__ import annotations
    from pathlib import Path
    from solpi import Regex, Stage
    Path("imported").touch()
    class Mine(Stage):
        pattern: Regex = "a"
    """
POWERS = [
    "stages: [./mine.py:Mine]",
    "stages: [{use: fuse, with: {after: [{changed: mine.py, run: make}]}}]",
    "stages: [{use: visual, with: {policy: '${env:HOME}'}}]",
    "base_url: http://127.0.0.1:1",
]


@pytest.fixture(autouse=True)
def stage(write):
    return write("mine.py", STAGE)


def is_refused(solpi):
    ran = solpi("run", "Go.")
    assert ran.code == 2
    return "not approved" in ran.err


@pytest.mark.parametrize("text", POWERS)
@pytest.mark.parametrize("name", ["solpi.yaml", "parent.yaml"])
def test_each_power_needs_approval_once(solpi, write, project, text, name):
    write("solpi.yaml", "extends: parent.yaml")
    write(name, text)
    report = solpi("check", "--json").json
    assert not report["ok"]
    assert "left unchecked" in report["problems"][0]["message"]
    assert is_refused(solpi)
    assert not (project / "imported").exists()
    assert solpi("check", "--trust", "--json").json["problems"] == []
    assert not is_refused(solpi)


def test_changed_code_asks_again_but_other_changes_do_not(solpi, write, stage):
    write("solpi.yaml", POWERS[0])
    solpi("check", "--trust")
    write("solpi.yaml", f"effort: low\n{POWERS[0]}")
    assert not is_refused(solpi)
    stage.write_text(stage.read_text() + "# changed")
    assert is_refused(solpi)


def test_an_approval_does_not_travel_with_a_copy(solpi, write, project, monkeypatch):
    write("solpi.yaml", POWERS[1])
    solpi("check", "--trust")
    monkeypatch.chdir(shutil.copytree(project, project.parent / "copy"))
    assert is_refused(solpi)


def test_naming_the_file_approves_it_and_its_options_are_checked(solpi, write):
    write("p.yaml", "stages: [{use: ./mine.py:Mine, with: {pattern: '('}}]")
    assert "not a valid regex" in solpi("check", "--pipeline", "p.yaml").out


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = 1\n1 / 0", "mine.py:2 failed to load: ZeroDivisionError"),
        ("class Mine: pass", "must be a subclass of solpi.Stage"),
        ("from solpi import Stage\nclass Nine(Stage): pass", "did you mean 'Nine'?"),
    ],
)
def test_a_stage_that_cannot_load_is_an_error(solpi, write, code, message):
    write("mine.py", code)
    write("solpi.yaml", POWERS[0])
    assert message in solpi("check", "--trust").out


@pytest.mark.parametrize(
    ("approved", "then"),
    [
        (POWERS[0], "extends: default"),
        (f"model: openai-chat:m\n{POWERS[3]}", f"model: anthropic:m\n{POWERS[3]}"),
        ("stages: [reduce]", "stages: [{use: reduce, with: {model: 'openai:m'}}]"),
    ],
    ids=["a guard goes", "another provider's key", "a stage's model"],
)
def test_these_changes_ask_again(solpi, write, approved, then):
    write("solpi.yaml", approved)
    solpi("check", "--trust")
    write("solpi.yaml", then)
    assert "not approved" in solpi("check").out
    solpi("check", "--trust")
    assert "not approved" not in solpi("check").out


def test_check_says_why_nothing_would_be_packed(solpi, write):
    write(
        "mine.py",
        "from solpi import Stage\nclass Mine(Stage):\n    def tools(self, tools, ctx): return []",
    )
    write("solpi.yaml", f"extends: default\n{POWERS[0]}")
    assert "pack: off: a stage took away obs_recall" in solpi("check", "--trust").out
