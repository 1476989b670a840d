"""End commands if this process dies without the chance to, as under SIGKILL."""

import os
import subprocess
from contextlib import suppress
from functools import cache

# Its input closes when we die, however that happens.
_WATCHER = """(
  while read -r group target; do targets[$group]=$target; done
  kill -KILL -- ${targets[@]}
) <&0 &"""


def tie(group: int) -> None:
    """The process group is not to outlive us."""
    _tell(f"{group} -{group}\n")


def untie(group: int) -> None:
    """The group has ended, so its number may be given to another."""
    _tell(f"{group}\n")


def _tell(line: str) -> None:
    with suppress(BrokenPipeError):
        os.write(_pipe(), line.encode())


@cache
def _pipe() -> int:
    theirs, ours = os.pipe()
    subprocess.run(
        ["bash", "-c", _WATCHER],
        cwd="/",
        env={"PATH": os.environ.get("PATH", os.defpath)},
        stdin=theirs,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    os.close(theirs)
    return ours
