"""The `shell` service: the one way in which a command runs."""

import math
import os
import signal
import subprocess
import sys
import sysconfig
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

from solpi.core.content import to_text
from solpi.core.transcript import Part
from solpi.system import lifeline
from solpi.system.keys import environment_without_keys
from solpi.system.permissions import Permissions

SOLPI = (sys.executable, "-P", "-m", "solpi")
"""Starts another solpi. -P keeps a project's own files from being imported in its place."""
DEFAULT_TIMEOUT = 120
MAX_OUTPUT_BYTES = 128 * 2**20
_GRACE_SECONDS = 1.0
_STRAGGLER_SECONDS = 0.25


def search_path() -> str:
    """A PATH on which `solpi` is found even if its virtual environment was never activated."""
    return os.pathsep.join([os.environ.get("PATH", os.defpath), sysconfig.get_path("scripts")])


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a command. `part` holds what it had printed."""

    def __init__(self, part: Part) -> None:
        self.part = part


class Shell:
    def __init__(self, root: Path, permissions: Permissions) -> None:
        self._root, self._permissions = root, permissions
        self._background: list[subprocess.Popen[bytes]] = []
        self.on_output: Callable[[bytes], None] = lambda chunk: None
        self.deadline = math.inf
        """The `time.monotonic()` that no command may outlast."""

    def run(self, command: str, timeout: float = DEFAULT_TIMEOUT) -> Part:
        """Run `command` with bash in the project, once it is allowed."""
        self._permissions.require_command(command, self._root)
        timeout = max(0, min(timeout, self.deadline - time.monotonic()))
        process = self._start(command)
        lifeline.tie(process.pid)
        output = Output(process, lambda: _signal_group(process, signal.SIGKILL), self.on_output)
        try:
            process.wait(timeout)
        except subprocess.TimeoutExpired:
            _end_group(process)
            return output.part(command, f"timed out after {timeout:.4g} s")
        except KeyboardInterrupt:
            _end_group(process)
            raise Interrupted(output.part(command, "interrupted by the user")) from None
        self._background = [p for p in (*self._background, process) if _signal_group(p, 0)]
        return output.part(command)

    def close(self) -> None:
        """End what commands left running, such as servers."""
        while self._background:
            _end_group(self._background.pop())

    def _start(self, command: str) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            ["bash", "-c", command],
            cwd=self._root,
            env=environment_without_keys() | {"PATH": search_path()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )


class Output:
    """Drains the pipe for as long as anything holds it, so that a server never blocks on it."""

    def __init__(
        self,
        process: "subprocess.Popen[bytes]",
        kill: Callable[[], object],
        heard: Callable[[bytes], None] = lambda chunk: None,
    ) -> None:
        self._process, self._kill, self._heard = process, kill, heard
        self._data = bytearray()
        self._wanted = True
        self._reader = threading.Thread(target=self._drain, args=[process.stdout], daemon=True)
        self._reader.start()

    def _drain(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := pipe.read(1 << 16):
                if self._wanted:
                    self._data += chunk
                    self._heard(chunk)
                if self._wanted and len(self._data) > MAX_OUTPUT_BYTES:
                    self._wanted = False
                    self._kill()

    def finish(self, command: str, ending: str = "") -> tuple[bytearray, Part]:
        """Once the process has ended: its output, and a part without text that says how."""
        self._reader.join(_STRAGGLER_SECONDS)
        if not self._wanted:
            ending = f"stopped after printing {MAX_OUTPUT_BYTES >> 20} MiB"
        self._wanted = False
        data, self._data = self._data, bytearray()
        code = self._process.returncode
        if code < 0:
            ending = ending or f"killed by signal {-code} ({signal.strsignal(-code)})"
            code = 128 - code
        run = Part(role="shell", command=command, exit_code=code, failed=bool(code or ending))
        return data, run.replace(ending=ending)

    def part(self, command: str, ending: str = "") -> Part:
        data, run = self.finish(command, ending)
        return run.replace(text=to_text(bytes(data)))


def _signal_group(process: "subprocess.Popen[bytes]", number: int) -> bool:
    """Whether any process of the command was left to receive the signal."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)
        return True
    lifeline.untie(process.pid)
    return False


def _end_group(process: "subprocess.Popen[bytes]") -> None:
    try:
        _signal_group(process, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)
    finally:
        _signal_group(process, signal.SIGKILL)
        lifeline.untie(process.pid)
        process.wait()
