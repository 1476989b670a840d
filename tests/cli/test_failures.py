"""Exit code 1 is a verdict, so no failure may end with it."""

import io
import os
import subprocess

import cv2
import pytest

from helpers import COMMAND, flat


class Panic(BaseException):
    """As a library in Rust raises."""


def failing(error):
    def fail(*args, **options):
        raise error

    return fail


@pytest.fixture
def same(write):
    return "compare", write("a.png", flat().data), "a.png"


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (MemoryError(), "ran out of memory"),
        (cv2.error("no memory"), "no memory"),
        (KeyError("x"), "failed unexpectedly at"),
        (Panic("index"), "Panic: index"),
    ],
)
def test_a_crash_exits_2_with_one_line(solpi, monkeypatch, same, error, message):
    monkeypatch.setattr("solpi_visual.comparing.comparison.compare_views", failing(error))
    ran = solpi(*same, "--json")
    assert (ran.code, ran.json["ok"], ran.err.count("\n")) == (2, False, 1)
    assert message in ran.err


def test_an_output_that_cannot_be_written_exits_2(solpi, same):
    assert solpi(*same, "-o", "absent/out.png").code == 2


def test_a_closed_pipe_exits_2_quietly(same):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as closed:
        ran = subprocess.run([*COMMAND, *same], stdout=closed, stderr=subprocess.PIPE)
    assert (ran.returncode, ran.stderr) == (2, b"")


def test_a_crash_in_the_hook_does_not_block_the_prompt(solpi, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("{}"))
    monkeypatch.setattr("solpi.hosts.handoff.hook.context_for", failing(KeyError("x")))
    ran = solpi("hook")
    assert (ran.code, "hook failed" in ran.out) == (0, True)
