"""`solpi run` on a real pseudo-terminal."""

import os
import pty
import re
import select
import subprocess

import pytest

from helpers import COMMAND, eventually
from mocks import Chat, Turn

UP, LEFT, ALT_ENTER = "\x1b[A", "\x1b[D", "\x1b\r"


class Terminal:
    def __init__(self, api, *args, term="xterm-256color"):
        self.ours, self.theirs = pty.openpty()
        command = [*COMMAND, "run", *args, "--model", api.model, "--base-url", api.url]
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], self.theirs)
        self.process = subprocess.Popen(command, env=os.environ | {"TERM": term}, **streams)
        self.raw, self.seen = b"", 0

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill(), self.process.wait()
        os.close(self.ours), os.close(self.theirs)

    @property
    def screen(self):
        while select.select([self.ours], [], [], 0)[0]:
            self.raw += os.read(self.ours, 1 << 16)
        return re.sub(r"\x1b\[[?\d;]*[a-zA-Z]", "", self.raw.decode(errors="replace"))

    def type(self, keys, after=""):
        eventually(lambda: after in self.screen[self.seen :])
        self.seen = self.screen.index(after, self.seen) + len(after)
        os.write(self.ours, keys.encode())

    def finish(self, after="follow-up >"):
        self.type("\r", after)
        self.ended()

    def ended(self):
        eventually(lambda: self.screen and self.process.poll() is not None)


def said(api):
    return [m["content"] for m in api.bodies[-1]["messages"] if m["role"] == "user"]


def shell(*commands):
    return Turn(calls=[("bash", {"command": command}) for command in commands])


@pytest.mark.parametrize("term", ["xterm-256color", "dumb"])
@pytest.mark.parametrize("paste", ["one\ny\ntouch x\n", "\x1b[200~one\ry\rtouch x\x1b[201~\r"])
def test_pasted_lines_are_one_message_and_approve_nothing(project, term, paste):
    with Chat("Hi.", shell("touch a"), "Done.") as api, Terminal(api, "Go.", term=term) as terminal:
        terminal.type(paste, "follow-up >")
        terminal.type("leave it\r", "instead:")
        terminal.finish()
    assert (said(api), list(project.iterdir())) == (["Go.", "one\ny\ntouch x"], [])
    assert "The user says: leave it" in str(api.bodies[-1])


def test_only_a_fresh_key_press_approves_and_nothing_is_left_for_the_shell(project):
    def later(turn):
        return lambda body: os.write(terminal.ours, b"y\ntouch x\npartial") and turn

    with (
        Chat(later(shell("touch a")), later("Done.")) as api,
        Terminal(api, "Go.", "--once") as terminal,
    ):
        terminal.type("n\r", "instead:")
        terminal.ended()
        os.write(terminal.ours, b"next\n")
        assert os.read(terminal.theirs, 999) == b"next\n"
    assert not list(project.iterdir())


def test_messages_can_be_edited_recalled_and_run_over_several_lines():
    with Chat("A.", "B.") as api, Terminal(api) as terminal:
        terminal.type("/help\r", "task, or /help >")
        terminal.type(f"ac{LEFT}b\x05{ALT_ENTER}d", "Alt-Enter")
        terminal.type("\r", "d")
        terminal.type(UP, "follow-up >")
        terminal.type("e\r", "abc")
        terminal.type("/exit\r", "B.")
        terminal.ended()
    assert said(api) == ["abc\nd", "abc\nde"]


def test_always_is_remembered_for_that_command_in_that_project(project):
    once, other = "echo x >> count", "touch other"
    with Chat(shell(once, once), "Done.", shell(once, other), "Done.") as api:
        for answer in ("a\r", "n\r"):
            with Terminal(api, "Go.") as terminal:
                terminal.type(answer, "instead:")
                terminal.finish()
    assert [path.read_text() for path in project.iterdir()] == ["x\n" * 3]


def test_it_shows_diffs_live_output_and_markdown_and_text_stays_text(write, project):
    write("f.py", "keep\nold\n")
    edit = Turn(calls=[("edit", {"path": "f.py", "edits": [{"old": "old", "new": "new"}]})])
    waits = shell("echo $((6 * 7))!; until [ -e seen ]; do sleep 0.05; done # \x1b[2K")
    answer = "# Title\n\n**Bold** <tag> [bold] \x1b]0;x\x07\n\n- item"
    with Chat(edit, waits, answer) as api, Terminal(api, "Go.") as terminal:
        terminal.type("y\r", "instead:")
        terminal.type("", "42!")
        write("seen", "")
        terminal.finish()
        screen = terminal.screen
    assert re.search(r" keep\s+-old\s+\+new", screen)
    assert all(
        text in screen for text in (r"Bold <tag> [bold] \x1b]0;x\x07", "• item", r"# \x1b[2K")
    )


def test_a_resumed_session_shows_its_recent_history_and_waits():
    with Chat(shell("echo 1"), "Done.") as api:
        with Terminal(api, "The first task.", "--yes", "--once", "--max-requests", "1") as terminal:
            terminal.ended()
        with Terminal(api, "--resume", "last") as terminal:
            terminal.type("", "> The first task.")
            terminal.type("", "/continue >")
            assert len(api.bodies) == 1
            terminal.type("/continue\r")
            terminal.type("", "Done.")
            terminal.finish()
    assert terminal.process.returncode == 0
