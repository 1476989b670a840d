import os
import signal
import threading

import pytest

from helpers import eventually, is_running
from solpi.core.content import to_bytes
from solpi.core.errors import Refused
from solpi.system.permissions import Permissions
from solpi.system.shell import Interrupted, Shell


@pytest.fixture
def shell(project):
    shell = Shell(project, Permissions(allow_all=True))
    yield shell
    shell.close()


def test_a_signal_is_a_failure_with_exit_128_plus_n(shell):
    part = shell.run("kill -SEGV $$")
    assert (part.exit_code, part.failed) == (139, True)
    assert "signal 11" in part.shown


def test_a_child_that_holds_the_pipe_does_not_hold_the_call(shell):
    part = shell.run("sleep 600 & echo $!")
    assert (part.exit_code, part.failed) == (0, False)
    assert is_running(int(part.text))
    shell.close()
    eventually(lambda: not is_running(int(part.text)))


def test_a_server_can_go_on_printing(shell, project):
    shell.run("(sleep 0.5; seq 100000 && touch finished) &")
    eventually((project / "finished").exists)


def test_a_timeout_keeps_the_output_and_leaves_no_orphan(shell):
    part = shell.run("trap '' TERM; sleep 600 & echo $!; wait", timeout=0.5)
    assert part.failed
    assert "timed out after 0.5 s" in part.shown
    eventually(lambda: not is_running(int(part.text)))


def test_ctrl_c_ends_the_command_and_keeps_its_output(shell, project):
    def interrupt():
        eventually((project / "up").exists)
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(Interrupted) as caught:
        shell.run("echo $$; sleep 0.2; touch up; sleep 600")
    signal.signal(signal.SIGINT, previous)
    assert not is_running(int(caught.value.part.text))


def test_output_is_exact_and_input_is_closed(shell):
    part = shell.run(r"cat; printf 'a\xff\0'; echo b >/dev/stderr; echo c >/dev/stdout")
    assert to_bytes(part.text) == b"a\xff\0b\nc\n"


def test_keys_are_not_in_the_environment_under_any_name(shell, monkeypatch):
    for name in ("OPENAI_API_KEY", "COPY"):
        monkeypatch.setenv(name, "sk-0123456789abcdef")
    monkeypatch.setenv("KEPT", "yes")
    printed = shell.run("env").text
    assert "KEPT=yes" in printed
    assert "sk-0123" not in printed


def test_without_anyone_to_ask_only_approved_commands_run(project):
    shell = Shell(project, Permissions(commands={"echo fine"}))
    assert shell.run("echo fine").text == "fine\n"
    with pytest.raises(Refused, match="--yes"):
        shell.run("echo fine; touch more")
