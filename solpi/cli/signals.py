"""Stand between the user and a command of theirs without swallowing signals."""

import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from solpi.cli.output import has_terminal


@contextmanager
def passed_on(process: "subprocess.Popen[bytes]") -> Iterator[None]:
    def pass_on(number: int, frame: object) -> None:
        # A terminal sends its own signals to the command as well.
        if not (has_terminal() and number in (signal.SIGINT, signal.SIGQUIT)):
            process.send_signal(number)

    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
    previous = {number: signal.signal(number, pass_on) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
