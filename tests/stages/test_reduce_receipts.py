"""What a receipt quotes."""

import json
import random
import re

import pytest
from hypothesis import given, strategies as st

from helpers import ROOT, exchange, handle_in, pipeline_of
from reducing import CHATTER, shown
from solpi import Part
from solpi.stages.reduce import Patterns, Reduce
from solpi.stages.reduce.line_kinds import built_in, line_kinds_with
from solpi.stages.reduce.log import GAP, Log, clean
from solpi.stages.reduce.reading import Reading
from solpi.stages.reduce.receipt import build_receipt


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
