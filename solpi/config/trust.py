"""Remember, outside the project, which powers of a pipeline file its user approved."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from solpi.config.problems import Place
from solpi.system import disk

NONE_LEFT = "go on without the code and commands that you approved before"


@dataclass(frozen=True)
class Power:
    """A part of a file that runs code or a command, reads the environment or names a server."""

    place: Place
    what: str
    detail: object = None
    """What else is approved with it: a change to this asks again."""


def is_approved(file: Path, powers: Sequence[Power]) -> bool:
    record = disk.home() / "trust" / _name(file)
    return record.exists() and record.read_bytes() == _digest(powers)


def had_powers(file: Path) -> bool:
    record = disk.home() / "trust" / _name(file)
    return record.exists() and not is_approved(file, [Power(Place(""), NONE_LEFT)])


def approve(file: Path, powers: Sequence[Power]) -> None:
    if not is_approved(file, powers):
        disk.write_file(disk.state_folder("trust") / _name(file), _digest(powers), 0o600)


def _name(file: Path) -> str:
    # Not the link's target: another project must not borrow an approval by linking to the file.
    return hashlib.sha256(os.fsencode(file.parent.resolve() / file.name)).hexdigest()


def _digest(powers: Sequence[Power]) -> bytes:
    described = sorted(json.dumps([power.what, power.detail], sort_keys=True) for power in powers)
    return hashlib.sha256("\n".join(described).encode()).hexdigest().encode()
