"""Start `solpi run` in the background, and return once it has a session."""

import dataclasses
import os
import subprocess
import tempfile
from collections.abc import Sequence

from solpi.cli.output import emit_json, say
from solpi.core.errors import InputError

HANDED_OFF = "SOLPI_HANDED_OFF"
"""Set for a detached run, and so for every command that it starts."""
_READY = "SOLPI_READY_FD"


def is_detached() -> bool:
    return bool(os.environ.get(HANDED_OFF))


def detach(arguments: Sequence[str], task: str | None, as_json: bool) -> None:
    """The child loads and checks everything itself, so its errors are the usual ones."""
    from solpi.session.store import path_of
    from solpi.session.summary import summarise
    from solpi.system.shell import SOLPI

    if is_detached():
        raise InputError("this is already a hand-off, and one cannot start another")
    ours, theirs = os.pipe()
    with (
        tempfile.TemporaryFile() as given,
        tempfile.TemporaryFile() as errors,
        os.fdopen(ours) as ready,
    ):
        given.write((task or "").encode(errors="replace"))
        given.seek(0)
        child = subprocess.Popen(
            [*SOLPI, "run", *arguments, "-"],
            stdin=given,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            pass_fds=[theirs],
            env=os.environ | {HANDED_OFF: "1", _READY: str(theirs)},
            start_new_session=True,
        )
        os.close(theirs)
        if not (session := ready.read()):
            child.wait()
            errors.seek(0)
            raise InputError(errors.read().decode(errors="replace").strip().removeprefix("solpi: "))
    if as_json:
        emit_json(dataclasses.asdict(summarise(path_of(session))))
    else:
        say(f"{session}\nWait for it with `solpi sessions wait {session}`.")


def announce(session: str) -> None:
    """Tell the process that detached us, if one did."""
    if descriptor := os.environ.pop(_READY, None):
        with os.fdopen(int(descriptor), "w") as ready:
            ready.write(session)
