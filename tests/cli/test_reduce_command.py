"""`solpi reduce`."""

import signal
import subprocess

import pytest

from helpers import COMMAND, ROOT, eventually, handle_in, stored_bytes
from reducing import CHATTER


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
