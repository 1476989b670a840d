"""Which output counts as a log."""

import json

import pytest

from reducing import CHATTER, shown
from solpi.stages.reduce import Patterns, Reduce
from solpi.testing import ScriptedModel, call


@pytest.mark.parametrize(
    "command",
    [
        "npm run test",
        "npm run test:unit",
        ".venv/bin/pytest",
        "cd x && make 2>&1 | tee y",
        "CI=1 timeout 60 uv run python -m pytest -k 'cat or grep' | tail -n 2000",
        "cat > t.py <<'END'\ngrep x\nEND\npytest t.py",
        "bash -lc 'go test ./...'",
        "make -C build -j 4 all V=1",
        "./gradlew :app:compileJava test",
        "cargo test parser",
    ],
)
def test_a_log_is_reduced(command):
    assert len(shown(CHATTER, 0, command)) < 2000


@pytest.mark.parametrize("code", [0, 1])
@pytest.mark.parametrize(
    "command",
    [
        "grep -rn pytest .",
        "cat build.py",
        "git diff",
        "git -C x log",
        "make && cat out",
        "pytest | grep E",
        "sudo tail make",
        "pytest --help",
        "gcc -E a.c",
        "make -n",
        "pytest --collect-only -q",
    ],
)
def test_content_is_never_reduced(command, code):
    text = CHATTER[:9000] + "error: x\n3 passed\n"
    assert shown(text, code, command) == text


@pytest.mark.parametrize(
    "command",
    [
        "make help",
        "make plan",
        "./gradlew dependencies",
        "tsc --showConfig",
        "go test -run '^$' -bench .",
        "cargo test -- --list",
        "dotnet app.dll",
        "blender -b -P list.py",
    ],
)
def test_what_a_build_tool_was_asked_to_print_stays_whole(command):
    text = CHATTER[:9000] + "\nBUILD SUCCESSFUL in 1s\n"
    assert shown(text, 0, command) == text


def test_measurements_stay_whole_though_a_test_summary_ends_them():
    text = CHATTER[:9000] + "\ntest result: ok. 0 passed; 0 failed; 9 measured\n"
    assert shown(text, 0, "cargo bench") == text


def test_a_short_report_whose_exit_code_is_its_verdict_stays_whole():
    assert shown(CHATTER[:9000], 1, "npm outdated") == CHATTER[:9000]


def test_a_report_in_json_stays_whole():
    report = json.dumps([{"message": f"error: no name_{n}"} for n in range(200)], indent=1)
    assert shown(report, 1, "eslint -f json .") == report


def test_data_before_a_traceback_stays_whole():
    crash = '\nTraceback (most recent call last):\n  File "a.py", line 7\nKeyError: 3\n'
    assert shown(CHATTER[:9000] + crash, 1, "python a.py") == CHATTER[:9000] + crash


def test_progress_is_a_log_whatever_printed_it():
    frames = "".join(f"Fra:1 Mem:9M | Sample {n}/900\n" for n in range(900))
    assert "receipt of" in shown(frames, 0, "blender -b scene.blend -f 1")


def test_an_unknown_program_is_judged_by_its_output():
    assert shown(CHATTER[:9000], 0, "./export") == CHATTER[:9000]
    assert shown(CHATTER[:9000], 0, "cargo run -- test") == CHATTER[:9000]
    assert "receipt of" in shown(CHATTER + "12 passed\n", 0, "./export")


def test_users_can_teach_it_their_tools(solpi, write):
    stage = Reduce(patterns=Patterns(error=("^BURNT ",)), logs=("./bake",), content=("make dump",))
    assert "1501: BURNT toast" in shown(f"{CHATTER}BURNT toast\n{CHATTER}", 0, "./bake", stage)
    assert shown(CHATTER[:9000], 0, "make dump", stage) == CHATTER[:9000]
    write("solpi.yaml", "stages: [{use: reduce, with: {patterns: {error: ['(?<=a)b']}}}]")
    assert "not valid in RE2" in solpi("check").out


def test_it_covers_then_run(project):
    then = {"command": "seq 9000; echo 'error: broken'; exit 2"}
    model = ScriptedModel(call("write", path="a", content="", then_run=then), "Done.")
    model.run("default", project)
    assert "9001: error: broken" in model.results[0]
    assert len(model.results[0]) < 3000
