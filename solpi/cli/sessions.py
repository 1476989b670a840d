"""`solpi sessions`."""

import dataclasses
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import click

from solpi.cli.output import emit_json, json_option, say
from solpi.core.errors import SolpiError


@click.group()
def sessions() -> None:
    """List, show, wait for, stop, verify and prune sessions. An ID may be `last`."""


@sessions.command("list")
@click.option("--limit", default=20, show_default=True, help="How many of the newest.")
@json_option
def list_sessions(limit: int, as_json: bool) -> None:
    """The newest sessions."""
    from solpi.session.store import stored_paths
    from solpi.session.summary import summarise

    rows = []
    for path in stored_paths()[::-1][:limit]:
        try:
            rows.append(dataclasses.asdict(summarise(path)))
        except SolpiError as error:
            rows.append(
                {"session": path.name, "status": "damaged", "requests": 0, "task": str(error)}
            )
    if as_json:
        emit_json({"sessions": rows})
    for row in () if as_json else rows:
        task = " ".join(row["task"].split())
        say(f"{row['session']:26}{row['status']:8}{row['requests']:5}  {task:.60}")


def _print(path: Path, as_json: bool) -> str:
    from solpi.session.summary import summarise

    summary = summarise(path)
    if as_json:
        emit_json(dataclasses.asdict(summary))
    else:
        say(str(summary))
    return summary.status


def _settled(path: Path, seconds: float) -> bool:
    from solpi.session.store import is_in_use

    deadline = time.monotonic() + seconds
    while (running := is_in_use(path)) and time.monotonic() < deadline:
        time.sleep(0.1)
    return not running


def _path(ctx: click.Context, parameter: click.Parameter, name: str) -> Path:
    from solpi.session.store import path_of

    return path_of(name)


_session = click.argument("path", metavar="ID", callback=_path)


@sessions.command()
@_session
@json_option
def show(path: Path, as_json: bool) -> None:
    """A session's status, cost, changed files and answer."""
    _print(path, as_json)


@sessions.command()
@_session
@click.option(
    "--timeout",
    type=float,
    default=float("inf"),
    metavar="SECONDS",
    help="Give up after this long.",
)
@json_option
def wait(path: Path, timeout: float, as_json: bool) -> None:
    """Wait for a run to end, and show it; exit 1 unless it is done."""
    _settled(path, timeout)
    sys.exit(0 if _print(path, as_json) == "done" else 1)


@sessions.command()
@_session
@json_option
def stop(path: Path, as_json: bool) -> None:
    """End a run, and the commands that it started."""
    from solpi.session.summary import summarise

    for number in (signal.SIGTERM, signal.SIGKILL):
        # The pid is the run's own only while the run holds its lock.
        if (summary := summarise(path)).status == "running" and summary.pid:
            with suppress(ProcessLookupError):
                os.kill(summary.pid, number)
            _settled(path, 10)
    sys.exit(1 if _print(path, as_json) == "running" else 0)


@sessions.command()
@click.argument("name", metavar="[ID]", required=False)
@json_option
def verify(name: str | None, as_json: bool) -> None:
    """Check every line and blob of one session, or of all."""
    from solpi.session.store import path_of
    from solpi.session.verify import damage
    from solpi.system import disk

    paths = [path_of(name)] if name else sorted(disk.home().glob("sessions/*"))
    problems = list(dict.fromkeys(problem for path in paths for problem in damage(path)))
    if as_json:
        emit_json({"ok": not problems, "sessions": len(paths), "problems": problems})
    else:
        say("\n".join([*problems, f"{len(paths)} checked, {len(problems)} problems"]))
    sys.exit(1 if problems else 0)


@sessions.command()
@click.option(
    "--older-than", type=click.FloatRange(0), default=30, show_default=True, metavar="DAYS"
)
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@json_option
def prune(older_than: float, dry_run: bool, as_json: bool) -> None:
    """Remove old sessions and cached crops, but nothing that is in use."""
    from solpi.session.prune import prune as remove_old

    removed, size = remove_old(time.time() - older_than * 86_400, dry_run)
    if as_json:
        emit_json({"removed": [path.name for path in removed], "bytes": size, "dry_run": dry_run})
    else:
        verb = "Would remove" if dry_run else "Removed"
        say(f"{verb} {len(removed)} sessions, {size / 2**20:.1f} MiB.")
