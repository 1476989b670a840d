import json
import random
import re
import signal
import subprocess

import pytest
from hypothesis import given, strategies as st

from helpers import COMMAND, ROOT, eventually, exchange, handle_in, pipeline_of, stored_bytes
from mocks import Chat, Turn
from solpi import Part, Reply, SolpiError
from solpi.stage import Services
from solpi.stages.reduce import Patterns, Reduce
from solpi.stages.reduce.line_kinds import built_in, line_kinds_with
from solpi.stages.reduce.log import GAP, Log, clean
from solpi.stages.reduce.reading import Reading
from solpi.stages.reduce.receipt import build_receipt
from solpi.testing import ScriptedModel, call

CHATTER = "".join(f"step {n} of the work is under way\n" for n in range(1500))


def shown(text, code=1, command="make", stage=None, **options):
    part = Part(text, exit_code=code, failed=bool(code))
    return exchange(pipeline_of(stage or Reduce(), **options), part, command=command)[0].text


@pytest.mark.parametrize("code", [0, 1])
@pytest.mark.parametrize(
    "line",
    [
        "fatal: missing symbol x",
        "ERROR collecting tests/test_a.py",
        "FAIL\texample.com/pkg [build failed]",
        "Segmentation fault (core dumped)",
        "panic: runtime error: index out of range",
        "not ok 3",
        "[fail] adds up",
        "• [FAILED] [0.001 seconds]",
        "cart.c:55:adds_up:FAIL: Expected 1 Was 2",
        "[ 50%] a.c:3:1: error: expected 2 errors, got 3 (warning: none)",
        "Checking the schema ... FAILED",
        "  Failed Cart.Total [3 ms]",
        "Can't call method on an undefined value at b.pl line 1.",
        "terminate called after throwing an instance of 'std::out_of_range'",
        "File 's.pov' line 4: Parse Error: No matching }",
    ],
)
def test_a_fault_in_the_middle_is_quoted_whatever_the_exit_code(line, code):
    receipt = shown(f"{CHATTER}0 errors reported\n{line}\n{CHATTER}" + "5 passed\n" * 20, code)
    assert f"\n1502: {line}\n" in receipt
    assert len(receipt) < 10_000


@pytest.mark.parametrize("ending", ["", "timed out after 120 s"])
def test_a_failure_with_no_known_cause_says_so_and_gives_its_ending(ending):
    part = Part(CHATTER * 2, exit_code=7, failed=True, ending=ending)
    text = exchange(pipeline_of(Reduce()), part)[0].text
    assert text.startswith(f"[solpi: {part.status}, and no cause was recognised")
    assert "step 1499 " in text
    assert handle_in(text)


def test_a_log_that_is_all_errors_comes_whole_and_says_so():
    log = "".join(f"FAILED tests/test_a.py::test_number_{n}\n" for n in range(100))
    assert shown(log).endswith(f"would be little smaller, so this is the whole log]\n{log}")


def test_faults_past_the_limit_are_counted_and_both_ends_stay():
    receipt = shown("".join(f"FAILED tests/test_a.py::test_{n}\n" for n in range(5000)))
    left = int(re.search(r"([\d,]+) MORE", receipt)[1].replace(",", ""))
    assert left + receipt.count("FAILED") == pytest.approx(5000, abs=40)
    assert all(name in receipt for name in ("test_0\n", "test_4999"))


@pytest.mark.parametrize(
    "form", ["a.c:{0}: error: no name_{0}\n", "A.hs:{0}: error: [GHC-1]\n    no name_{0}\n"]
)
def test_errors_that_look_alike_are_each_quoted(form):
    receipt = shown(CHATTER + "".join(map(form.format, range(60))) + CHATTER)
    assert all(f"name_{n}\n" in receipt for n in range(60))


def test_only_identical_lines_are_counted_as_repeats():
    assert "1501: error: no type [x500]\n" in shown(CHATTER + "error: no type\n" * 500 + CHATTER)


@pytest.mark.parametrize("form", ["a.py:{}: error: no type\n", "error: request {} was lost\n"])
def test_lines_that_are_alike_are_each_quoted_or_counted(form):
    receipt = shown("".join(map(form.format, range(2000))))
    left = int(re.search(r"\[\+(\d+) like it\]", receipt)[1])
    assert (receipt.count("error:") + left, re.findall(r"\[x\d", receipt)) == (2000, [])


def test_symbols_that_differ_in_a_digit_are_different():
    errors = "".join(f"ld: undefined reference to `sym_{n}'\n" for n in range(150))
    receipt = shown(CHATTER + errors)
    assert all(f"sym_{n}'" in receipt for n in range(150))


def test_one_error_at_three_places_is_quoted_at_each():
    crash = 'Traceback (most recent call last):\n  File "{}.py", line 7\nAssertionError\n'
    receipt = shown(CHATTER.join(["", *map(crash.format, "abc"), ""]))
    assert all(f'"{name}.py", line 7' in receipt for name in "abc")
    assert (receipt.count("AssertionError"), re.findall(r"\[x\d", receipt)) == (3, [])


@pytest.fixture
def no_patterns(monkeypatch):
    monkeypatch.setitem(built_in(), "lines", [])
    line_kinds_with.cache_clear()
    yield
    line_kinds_with.cache_clear()


def named(form, count):
    """Lines that differ in words, and not only in digits."""
    rng = random.Random(count)
    return "".join(form.format("".join(rng.choices("abcdefgh", k=9))) for _ in range(count))


@pytest.mark.parametrize("code", [0, 1])
@pytest.mark.parametrize(
    ("usual", "unusual"),
    [
        ("[gut] {}\n", "[kaputt] Summe\n    erwartet 4, war 5\n"),
        ("check {} ... fine\n", "check total ... broke\n"),
        ("☀ case {} ran\n", "☂ case total ran\n"),
        ("INFO worker served page {}\n", "INFO worker lost its lease\n"),
        ('{{"verdict":"good","case":"{}"}}\n', '{"verdict":"poor","case":"total"}\n'),
    ],
)
def test_what_is_unusual_is_kept_without_any_pattern(no_patterns, usual, unusual, code):
    receipt = shown(named(usual, 500) + unusual + named(usual, 600), code)
    assert all(line.strip("{}") in receipt for line in unusual.splitlines())
    assert len(receipt) < 1000


def test_many_failures_with_an_unknown_marker_are_kept():
    failures = named("[kaputt] {}\n", 30).splitlines()
    receipt = shown("".join(f"{line}\n" + named("[gut] {}\n", 50) for line in failures))
    assert all(line in receipt for line in failures)


def test_failures_under_one_heading_each_come_with_their_block():
    names = named("{} ", 8).split()
    receipt = shown(CHATTER.join(f"• [FAILED] [0.1 s]\nCart {name}\n" for name in names) + CHATTER)
    assert all(name in receipt for name in names)


def test_tests_that_differ_in_a_parameter_are_different():
    failures = [f"FAILED a.py::test[{case}] - no" for case in ("5s", "9s", "a - 1", "a - 2")]
    receipt = shown(CHATTER + "\n".join([*failures, CHATTER]))
    assert all(failure in receipt for failure in failures)


def test_an_error_has_its_details_though_the_exit_code_is_hidden():
    errors = "Error compiling:\n" + named("a.pyx:3:1: no name {}\n", 9)
    assert all(line in shown(CHATTER + errors + CHATTER, 0) for line in errors.splitlines())


def test_a_rule_does_not_part_a_failure_from_its_name():
    names = named("{} ", 20).split()
    blocks = (f"Cart {name}\n......\na.cpp:{n}: FAILED:\nok \n" for n, name in enumerate(names))
    receipt = shown(CHATTER + "".join(blocks) + CHATTER)
    assert all(name in receipt for name in names)


def test_a_failure_comes_with_its_whole_block():
    block = [f"    step {word} of the call" for word in named("{} ", 12).split()]
    receipt = shown(CHATTER + "\n".join(["FAIL pays", "E", *block, CHATTER]))
    assert all(line in receipt for line in block)
    assert len(receipt) < 2000


@pytest.mark.parametrize("row", ["src/{}.go\n", "| {} | high | 1.2.3 |\n"])
def test_what_the_last_step_printed_before_the_exit_is_kept(row):
    earlier, listed = (
        named("{0} {0}x, cannot cache {0}y\n", 15) + named("{}\n", 900),
        named(row, 60),
    )
    ending = "##[error]Process completed with exit code 1.\n" + named("tidy {}\n", 200)
    receipt = shown(f"{earlier}error: retrying\n{CHATTER}$ ./audit\n{listed}{ending}")
    assert all(line in receipt for line in listed.splitlines())


def test_json_lines_are_judged_by_their_values_and_quoted_without_times():
    def record(level, message):
        fields = {"time": "2026-01-02T03:04:05Z", "level": level, "error": None, "msg": message}
        return json.dumps(fields) + "\n"

    usual = "".join(record("info", f"served {n}") for n in range(200))
    receipt = shown(usual + record("error", "no disk\n  at a.js:3") + usual)
    assert f'201: "level": "error"{GAP}"msg": "no disk\\n  at a.js:3"\n' in receipt
    assert len(receipt) < 1500


def test_a_users_pattern_may_name_a_json_key():
    log = "".join(f'{{"level":{50 if n == 99 else 30},"id":{n}}}\n' for n in range(900))
    assert '"level":50,"id":99' in shown(
        log, stage=Reduce(patterns=Patterns(error=('"level":50',)))
    )


def test_colours_progress_bars_and_timestamps_do_not_get_in_the_way():
    bar = "10%|#|\r" * 900 + "\x1b[31mfatal\x1b[0m: disk gone\r" + "99%|###|\r" * 900 + "100%|###|"
    assert "\n2: fatal: disk gone\n" in shown(f"start\r\n2026-01-02T03:04:05.678Z {bar}\r\nend")


@pytest.mark.parametrize("ending", ["", "\n"])
def test_carriage_returns_hide_no_fault(ending):
    receipt = shown(f"{CHATTER}error: one\n{CHATTER}error: two\nend".replace("\n", "\r") + ending)
    assert ("error: one" in receipt, "error: two" in receipt) == (True, True)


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


@pytest.mark.parametrize(
    "path", sorted((ROOT / "benchmarks" / "logs").glob("*.log")), ids=lambda p: p.stem
)
def test_real_tools_keep_their_facts(path):
    truth = json.loads(path.with_suffix(".json").read_text())
    receipt = shown(path.read_text(), truth["exit_code"], truth["command"])
    assert sum(fact not in receipt for fact in truth["must_keep"]) <= len(truth["must_keep"]) // 5


WORDS = [
    b"error: ",
    b"FAIL ",
    b"a.py:1: ",
    b" --> b.rs:2",
    b"Traceback (",
    b"\x1b[1m",
    b"\r",
    b"\n",
    b"\n",
    b" ",
    b"\xff",
    b"x" * 500,
    b"Expected:",
    b'{"a":"',
    b'","t":"","b":"',
    b'"}\n',
    b"  1:2 error ",
]


@given(st.lists(st.sampled_from(WORDS) | st.binary(max_size=9), max_size=80), st.booleans())
def test_every_quote_is_in_its_line_of_the_log(pieces, failed):
    data = b"".join(pieces) + b"\n"
    lines = clean(data).decode(errors="replace").split("\n")
    reading = Reading(Log(data), line_kinds_with(()), failed)
    for number, quote in build_receipt(reading, 9999).quotes.items():
        assert all(piece in lines[number - 1] for piece in quote.split(GAP))


def consulted(log, answer):
    questions = []

    def model(question):
        questions.append(question)
        if isinstance(answer, Exception):
            raise answer
        return Reply(answer)

    receipt = shown(log, stage=Reduce(model="openai-chat:m"), services=Services(model=model))
    return receipt, questions[0].message


def test_a_models_quotes_are_verified_and_added():
    quotes = [{"line": 700, "text": "step 699 of the work"}, {"line": 701, "text": "invented"}]
    receipt, _ = consulted(CHATTER + "error: x", f"```json\n{json.dumps({'quotes': quotes})}\n```")
    assert "\n700: step 699 of the work\n" in receipt
    assert "invented" not in receipt


@pytest.mark.parametrize("answer", ["I cannot.", '{"quotes": 3}', SolpiError("timed out")])
def test_any_failure_of_the_model_leaves_the_local_receipt(answer):
    assert consulted(CHATTER + "error: x", answer)[0] == shown(CHATTER + "error: x")


def test_no_secret_reaches_the_model():
    secrets = [
        "password=hunter2",
        "-----BEGIN RSA PRIVATE KEY-----\nhunter2\n-----END RSA PRIVATE KEY-----",
        "GITHUB_\x1b[1mTOKEN=hunter2",
        "postgres://u:hunter2@db",
        '{"api_key": "a hunter2"}',
        "curl -H 'Authorization: Bearer hunter2' --password hunter2",
        "ghp_hunter2hunter2hunter2",
        "Authorization: Token hunter2\nDB_PASS=hunter2\ncurl -u admin:hunter2\nmysql -phunter2",
        "postgres://u:a/hunter2@db",
    ]
    _, message = consulted("\n".join([*secrets, "FAILED test_secrets.py::test_a", CHATTER]), "")
    assert "hunter2" not in message
    assert "FAILED test_secrets.py::test_a" in message


def test_the_models_cost_is_counted_and_it_may_time_out(solpi, write):
    fails = Turn(calls=[("bash", {"command": "seq 9000; echo error: x; false"})])
    with (
        Chat(fails, "Done.", fails, "Done.") as main,
        Chat('{"quotes": []}', Turn("Slow.", pause=3)) as reader,
    ):
        options = f"{{model: '{reader.model}', base_url: '{reader.url}', timeout: 2}}"
        path = write("p.yaml", f"stages: [{{use: reduce, with: {options}}}]")
        args = "Go.", "--model", main.model, "--base-url", main.url, "--pipeline", path, "--yes"
        counted, slow = (solpi("run", *args, "--json").json for _ in range(2))
    assert counted["cost_usd"] > slow["cost_usd"] * 2
    assert "the local receipt stands" in str(slow["stages"])


def test_the_command_archives_any_bytes(solpi):
    data = CHATTER.encode() + b"\xff\0 error: \xc3\n"
    receipt = subprocess.check_output([*COMMAND, "reduce", "--exit-code", "2"], input=data).decode()
    assert receipt.startswith("[solpi: exit code 2; receipt of 1,501 lines")
    assert solpi("recall", handle_in(receipt), "--all").data == data


@pytest.mark.parametrize(("ending", "code"), [("exit 0", 0), ("exit 7", 7), ("kill -KILL $$", 137)])
def test_the_command_passes_on_the_exit_code(solpi, ending, code):
    ran = solpi("reduce", "--", "sh", "-c", f"seq 9000; echo error: x; {ending}")
    assert (ran.code, f"exit code {code}" in ran.out) == (code, True)
    assert solpi("reduce", "--", "no-such-program").code == 127


def test_the_command_passes_on_signals(project):
    script = "trap 'echo got it; exit 5' TERM; sleep 0.3; touch up; while :; do sleep 0.05; done"
    with subprocess.Popen(
        [*COMMAND, "reduce", "--", "sh", "-c", script], stdout=subprocess.PIPE
    ) as run:
        eventually((project / "up").exists)
        run.send_signal(signal.SIGTERM)
        assert (run.stdout.read(), run.wait()) == (b"got it\n", 5)


def test_the_command_applies_the_pipelines_guards(solpi, state):
    script = "seq 9000; echo error: PASSWORD=hunter2"
    ran = solpi("reduce", "--pipeline", ROOT / "examples" / "redact", "--", "sh", "-c", script)
    assert "PASSWORD=[solpi: secret withheld]" in ran.out
    assert b"hunter2" not in stored_bytes(state)
