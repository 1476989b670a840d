"""Read the user's terminal, so that pasted text is one message and never answers a question."""

import os
import select
import sys
import termios
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.application import get_app
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.filters import Condition
from prompt_toolkit.history import FileHistory
from prompt_toolkit.input import create_input
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.output import create_output

from solpi.cli.output import say
from solpi.system import disk
from solpi.system.keys import mask_keys

_BURST_SECONDS = 0.02
"""Nobody types this fast, so what follows an Enter within it was pasted."""


class _GuardedHistory(FileHistory):
    def __init__(self, mask: Callable[[str], str]) -> None:
        path = disk.state_folder() / "history"
        path.touch(0o600)
        super().__init__(path)
        self._mask = mask

    def store_string(self, string: str) -> None:
        super().store_string(self._mask(string))


class Keyboard:
    def __init__(self) -> None:
        self.mask: Callable[[str], str] = mask_keys
        """Applied to a message before it is saved for the up arrow."""
        self._input, self._output = create_input(), create_output(sys.stderr)
        self._output.enable_cpr = False  # type: ignore[attr-defined]  # It would read as typing.

    def message(self, label: str, commands: Sequence[str]) -> str:
        """Raises EOFError at Ctrl-D."""
        history = _GuardedHistory(lambda text: self.mask(text))
        completer = WordCompleter(list(commands), sentence=True)
        return self._read(label, history=history, completer=completer, complete_while_typing=False)

    def answer(self, label: str) -> str:
        """Only what is typed once the question is on the screen."""
        self.discard()
        try:
            say(label, err=True)  # As a prompt, it could be wider than the window.
            return self._read("> ")
        except EOFError:
            return ""

    def discard(self) -> None:
        """Drop unread input, which would otherwise answer the next question or reach the shell."""
        with suppress(termios.error, OSError), self._input.raw_mode():
            while _has_input() and os.read(sys.stdin.fileno(), 1 << 16):
                pass
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
        clear_typeahead(self._input)

    def _read(self, label: str, **options: Any) -> str:
        session: PromptSession[str] = PromptSession(
            [("bold", label)],
            multiline=True,
            key_bindings=_keys(),
            input=self._input,
            output=self._output,
            reserve_space_for_menu=0,
            **options,
        )
        return session.prompt().strip()


def _has_input() -> bool:
    return bool(select.select([sys.stdin], [], [], _BURST_SECONDS)[0])


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter")
    @keys.add("c-j")
    def send(event: KeyPressEvent) -> None:
        """Not every terminal marks a paste, but there more input always follows at once."""
        queued = any(key.key != Keys.CPRResponse for key in event.key_processor.input_queue)
        if queued or _has_input():
            event.current_buffer.insert_text("\n")
        else:
            event.current_buffer.validate_and_handle()

    @keys.add("c-c", filter=Condition(lambda: bool(get_app().current_buffer.text)))
    def clear(event: KeyPressEvent) -> None:
        event.current_buffer.reset()

    @keys.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    return keys
