"""What the user types during a run: messages, slash commands, and answers to questions."""

import hashlib
import os
import re
from pathlib import Path

from solpi.cli.display import Display
from solpi.cli.keyboard import Keyboard
from solpi.core.content import to_bytes
from solpi.core.errors import suggest
from solpi.hosts.loop.agent import Outcome
from solpi.system import disk

_COMMANDS = {
    "/help": "this list",
    "/cost": "requests, tokens and cost so far, and what each stage did",
    "/continue": "go on without a new message, after a limit or an interruption",
    "/forget": "ask again for all that you always allowed in this project",
    "/exit": "finish; so do Enter on an empty line and Ctrl-D",
}
_KEYS = "Alt-Enter starts a new line, the arrows recall messages, and Ctrl-C stops the agent."


class Dialogue:
    def __init__(self, display: Display) -> None:
        self._display, self.keyboard = display, Keyboard()
        self.root: Path | None = None

    def next_message(self, label: str, outcome: Outcome | None) -> str | None:
        """Empty to go on without a message, and None to finish."""
        while True:
            try:
                text = self.keyboard.message(label, list(_COMMANDS))
            except (EOFError, KeyboardInterrupt):
                return None
            if text in ("", "/exit", "/continue"):
                return "" if text == "/continue" else None
            if not re.fullmatch(r"/[a-z]+", text):
                return text
            self._obey(text, outcome)

    def _obey(self, command: str, outcome: Outcome | None) -> None:
        if command == "/help":
            self._display.line(
                "\n".join([*(f"{k:11}{v}" for k, v in _COMMANDS.items()), _KEYS]), ""
            )
        elif command == "/cost" and outcome:
            self._display.summary(outcome)
        elif command == "/cost":
            self._display.line("Nothing has been spent yet.")
        elif command == "/forget":
            self._allowed_file.unlink(missing_ok=True)
            self._display.line("You will be asked again.")
        else:
            self._display.line(f"no command {command}; {suggest(command, _COMMANDS)}", "yellow")

    def ask(self, action: str) -> bool | str:
        allowed = self._allowed_file.read_text().split() if self._allowed_file.exists() else []
        # By its hash, since a command may hold a secret.
        if (digest := hashlib.sha256(to_bytes(action)).hexdigest()) in allowed:
            return True
        with self._display.paused():
            self._display.question(f"Allow the agent to {action}")
            answer = self.keyboard.answer("[y]es, [a]lways here, [n]o, or what to do instead:")
        if always := answer.lower() in ("a", "always"):
            disk.write_file(self._allowed_file, "\n".join([*allowed, digest]).encode(), 0o600)
        return always or {"y": True, "yes": True, "n": False, "no": False}.get(
            answer.lower(), answer
        )

    @property
    def _allowed_file(self) -> Path:
        """Outside the project, where the agent cannot add to it."""
        name = hashlib.sha256(os.fsencode((self.root or Path.cwd()).resolve())).hexdigest()
        return disk.state_folder("allowed") / name
