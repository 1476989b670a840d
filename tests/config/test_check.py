import re

import jsonschema
import pytest
import yaml

from helpers import ROOT
from solpi.config.loader import load
from solpi.config.locate import presets


@pytest.fixture
def check(solpi, write):
    def check(text, *options):
        write("solpi.yaml", text)
        report = solpi("check", "--json", *options).json
        return [f"{p['line']}:{p['column']} {p['message']}" for p in report["problems"]]

    return check


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("stages: [fuse\nmodel: x", "1:9 syntax"),
        ("stages:\n\t- fuse", "2:1 syntax: YAML does not allow a tab"),
        (
            "keep:\n  - path: *.py",
            '2:11 syntax: a value that starts with * needs quotes, as in "*.py"',
        ),
        ("version: 1\nversion: 1", "2:1 duplicate key 'version'; it is also on line 1"),
        ("stage: []", "1:1 unknown key 'stage'; did you mean 'stages'?"),
        ("on: push", "1:1 unknown key 'on'"),
        ("version: 2", "1:10 'version' must be at most 1"),
        ("stages: fuse", "1:9 'stages' must be a list"),
        ("stages: [3]", "1:10 an item of 'stages' must be text or a mapping"),
        ("- fuse", "1:1 the value must be a mapping"),
        ("stages: [fuze]", "1:10 unknown stage 'fuze'; did you mean 'fuse'?"),
        ("stages: [fuse, fuse]", "1:16 two stages have the id 'fuse'"),
        ("stages: [{with: {}}]", "1:10 'use' is a required property"),
        ("stages: [{use: fuse, with: {then_run: no}}]", "1:39 'then_run' must be true or false"),
        ("stages: [{use: fuse, with: {thenrun: true}}]", "1:29 unknown key 'thenrun'; did you"),
        ("stages: [{use: fuse, when: {role: shel}}]", "1:35 'role' cannot be 'shel'; did you mean"),
        ("stages: [{use: visual, with: {max_side: 9}}]", "1:41 'max_side' must be at least 64"),
        ("stages: [./absent.py:A]", "1:10 cannot read"),
        ("keep: [{path: '[a.py'}]", "1:15 '[a.py' is not a valid glob"),
        ("keep: [{min_size: 2 lots}]", "1:19 '2 lots' is not a valid size"),
        ("model: gpt-5", "1:8 'gpt-5' is not a valid model"),
        ("prices: {input: 1}", "1:9 prices need both"),
        ("extends: scen", "1:10 no preset 'scen'; did you mean 'scene'?"),
        ("extends: ./solpi.yaml", "1:10 'extends' goes round in a cycle"),
        ("stages: [visual, fuse]", "1:10 this order cannot work: visual acts on what fuse"),
        ("stages: [{use: fuse, before: fuse}]", "1:30 this order cannot work"),
        ("stages: [visual, {use: fuse, before: visul}]", "did you mean 'visual'?"),
        (
            "tests: [{name: a, given: {output: b}, expect: {matches: '('}}]",
            "1:57 '(' is not a valid regex",
        ),
        ("tests: [{name: a, given: {output: b}, expect: {}}]", "1:47 this test expects nothing"),
        ("a: &a [*a]", "levels, with aliases expanded"),
        (
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
            "50,000 values",
        ),
        ("a: " + "[" * 5000, "nested more than"),
        (b"model: caf\xe9 x", "1:1 this is not UTF-8"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_each_fault_is_located(check, text, expected):
    assert any(expected in problem for problem in check(text))


def test_all_problems_come_at_once_with_their_source_lines(solpi, write):
    write("base.yaml", "limts: {}\n")
    write(
        "solpi.yaml",
        "extends: base.yaml\nstages:\n  - fuze\n  - {use: visual, with: {policy: 3}}\n",
    )
    ran = solpi("check")
    assert ran.code == 1
    assert "base.yaml:1:1: error: unknown key 'limts'" in ran.out
    assert "solpi.yaml:3:5: error: unknown stage" in ran.out
    assert "  3 |   - fuze\n    |     ^\n" in ran.out
    assert ran.out.endswith("3 errors\n")
    assert "limts" in solpi("run", "Go.").err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them_are_read_as_meant(write, encoding):
    text = "stages:  \r\n- use: visual\r\n  with:\r\n    policy: no\r\n"
    text += "- use: fuse\r\n  before: visual\r\n  with:\r\n"
    slots = load(write("p.yaml", text.encode(encoding))).slots
    assert [slot.id for slot in slots] == ["fuse", "visual"]
    assert slots[1].bound().stage.policy == "no"


def test_the_environment_fills_values_only_and_is_never_printed(solpi, write, check, monkeypatch):
    monkeypatch.setenv("TEXT", "a: [secret]")
    monkeypatch.setenv("SIDE", "512")
    text = (
        "stages:\n- use: visual\n  with:\n    policy: $1 ${env:TEXT}\n    max_side: ${env:SIDE}\n"
    )
    stage = load(write("solpi.yaml", text)).slots[0].bound().stage
    assert (stage.policy, stage.max_side) == ("$1 a: [secret]", 512)
    assert "secret" not in solpi("check", "--explain").out
    assert check("effort: ${env:TEXT}", "--trust") == [
        "1:9 the value of ${env:TEXT} is not valid here"
    ]
    assert check("effort: ${env:NONE}", "--trust") == ["1:9 environment variable NONE is not set"]


def test_a_child_merges_into_its_parent_and_explain_shows_the_result(solpi, write):
    write("sub/base.yaml", "stages: [fuse, {use: visual, with: {policy: A, max_side: 99}}]")
    child = "stages: [{id: visual, with: {policy: B}}, {use: fuse, enabled: false}]"
    write("solpi.yaml", f"extends: sub/base.yaml\n{child}")
    explained = solpi("check", "--explain").out
    [stage] = yaml.safe_load(explained)["stages"]
    assert stage["with"].items() >= {"policy": "B", "max_side": 99, "local_edits": True}.items()
    assert solpi("check", write("again.yaml", explained)).code == 0


def test_a_files_tests_run_through_the_pipeline(check, write):
    write("big.log", "noise\n" * 9000 + "FAILED\n")
    problems = check("""\
        stages: []
        limits: {result_size: 2KiB}
        tests:
          - name: cut
            given: {command: pytest, exit_code: 1, output_file: big.log}
            expect: {contains: [FAILED, exit code 1], max_size: 2KiB, unchanged: false}
          - name: whole
            given: [{user: Hi}, {output: text, repeat: 3}, {reply: Bye}]
            expect: {unchanged: true, not_contains: Bye}
        """)
    assert problems == ["9:45 test 'whole' failed: the model would see 'Bye' (there are no stages)"]


@pytest.mark.parametrize("preset", presets())
def test_init_writes_a_file_that_passes_check_and_the_schema(solpi, project, preset):
    assert solpi("init", "--preset", preset).code == 0
    assert solpi("check", "--json").json["problems"] == []
    jsonschema.validate(yaml.safe_load((project / "solpi.yaml").read_text()), solpi("schema").json)
    assert solpi("init").code == 2


@pytest.mark.parametrize(
    "text",
    [
        "extends: scene\nmodel: null\nlimits: {cost: null}\neffort: null",
        "extends: [default, scene]\nkeep+: [{tool: a}]\nlimits:\n  requests: ${env:N:-3}",
        "extends: default\nstages: [{id: reduce, with: {min_size: null}}, {use: pack, with: null}]",
        "stages: [{use: fuse, with: {after+: [{changed: '*', run: x}]}}]",
        "stages: [{use: fuse, with: {after: [{changed: '*'}]}}]",
        "stages: [{use: fuse, with: {x: 1}}]",
        "stages: [{use: fuze}]",
        "stages: [fuze]",
        "stages: [{when: {}}]",
        "stages+: [fuse]",
        "roles: {a: shel}",
    ],
)
def test_the_editor_schema_agrees_with_check(solpi, write, text):
    valid = jsonschema.Draft202012Validator(solpi("schema").json).is_valid(yaml.safe_load(text))
    assert valid is solpi("check", "--trust", "--json", write("p.yaml", text)).json["ok"]


def test_it_takes_many_files_and_fails_if_one_does(solpi, write):
    good, bad = write("a/solpi.yaml", "stages: []"), write("b/solpi.yaml", "stages: [fuze]")
    ran = solpi("check", bad, good, "--json")
    assert (ran.code, [report["ok"] for report in ran.json["files"]]) == (1, [False, True])
    assert solpi("check", good, "scene").code == 0
    assert "a/solpi.yaml: ok" in solpi("check", "absent.yaml", good).out


def test_it_is_not_ok_while_anything_is_unchecked(solpi, write):
    write("mine.py", "from solpi import Stage\nclass Mine(Stage): pass")
    write("solpi.yaml", "stages: [./mine.py:Mine]")
    ran = solpi("check")
    assert (ran.code, "not checked in full" in ran.out, ": ok" in ran.out) == (1, True, False)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("model: anthropic:claude-sonet-5-6", "no model 'anthropic:claude-sonet-5-6' is known"),
        ("model: anthropic:claude-sonnet-5-66", "no model"),
        ("model: anthropic:claude-sonnet-5-6", None),
        ("model: openai-chat:mine\nbase_url: http://127.0.0.1:1", None),
        (
            "stages: [{use: fuse, with: {after: [{changed: scr/*.py, run: x}]}}]",
            "matches 'scr/*.py'",
        ),
        ("stages: [{use: fuse, with: {after: [{changed: src/*.py, run: x}]}}]", None),
        ("keep: [{path: docs/spec.md}]", "no file of the project matches"),
        ("stages: [{use: fuse, when: {role: shell}}]", "fuse looks at none"),
        ("stages: [{use: compact, guard: true}]", "guards nothing"),
        ("permissions: {allow: {commands: rm -r x}, deny: {commands: rm *}}", "will never run"),
    ],
)
def test_dead_configuration_gets_a_warning(solpi, check, write, text, warning):
    write("src/a.py", "")
    assert [warning in problem for problem in check(text, "--trust")] == [True] * bool(warning)
    assert (solpi("check").code, solpi("check", "--strict").code) == (0, int(bool(warning)))


def test_the_pre_commit_hook_checks_pipeline_files(solpi, write):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    write("a/solpi.yaml", "stages: [fuze]")
    names = [name for name in ("a/solpi.yaml", "a/other.yaml") if re.search(hook["files"], name)]
    assert "unknown stage" in solpi(*hook["entry"].split()[1:], *names).out


def test_the_project_file_comes_before_the_users_and_the_preset(solpi, write, state, monkeypatch):
    assert solpi("check").out.startswith("preset default")
    write(state / "solpi.yaml", "stages: []")
    assert solpi("check", "--json").json["file"] == str(state / "solpi.yaml")
    own = write("solpi.yaml", "stages: []")
    write(".git/HEAD", "")
    monkeypatch.chdir(write("deep/er/file", "").parent)
    assert solpi("check", "--json").json["file"] == str(own)
