"""Find recorded sessions on disk, and tell which agent wrote each."""

import json
import os
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from solpi.agents import claude_code, codex, pi
from solpi.agents.recording import Event, Recording
from solpi.core.errors import InputError, SolpiError
from solpi.core.transcript import Part, Reply, Result, to_text, valid_text
from solpi.session.log import LogReader
from solpi.session.records import Added, Attached, Edited, Setup, Started, latest_branch
from solpi.system import disk

MAX_BYTES = 2**30
_HOMES = {
    "claude": ("CLAUDE_CONFIG_DIR", ".claude"),
    "codex": ("CODEX_HOME", ".codex"),
    "pi": ("PI_CODING_AGENT_DIR", ".pi/agent"),
}


def find(paths: Sequence[Path]) -> list[Path]:
    """The files at or under `paths`, or without any, where the agents keep theirs."""
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"no file or folder {missing[0]}")
    files = (sorted(p.rglob("*.jsonl")) if p.is_dir() else [p] for p in paths or _usual_places())
    return list({file.resolve(): file for file in chain.from_iterable(files)}.values())


def home_of(agent: str) -> Path:
    variable, default = _HOMES[agent]
    return Path(os.environ.get(variable) or Path.home() / default)


def _usual_places() -> list[Path]:
    others = (
        home_of(agent) / ("projects" if agent == "claude" else "sessions") for agent in _HOMES
    )
    return [place for place in (*others, disk.home() / "sessions") if place.is_dir()]


def read(path: Path, *, needs_request: bool = True) -> Recording:
    rows = _rows(disk.read_file(path, MAX_BYTES))
    try:
        head = list(islice(rows, 3))
        if head and "format" in head[0]:
            recording = _own(path)
        elif any("payload" in row for row in head):
            recording = codex.read(chain(head, rows))
        else:
            reader = pi if head and head[0].get("type") == "session" else claude_code
            recording = reader.read(chain(head, rows))
    except SolpiError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
        raise InputError(f"it is not in a known format ({type(error).__name__}: {error})") from None
    if needs_request and not any(
        event.sent for stretch in recording.stretches for event in stretch
    ):
        raise InputError("it holds no model request of Claude Code, Codex, Pi or solpi")
    return recording


def _rows(data: bytes) -> Iterator[dict[str, Any]]:
    # Only the newline byte ends a line: U+2028 occurs inside strings.
    lines = data.split(b"\n")
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield json.loads(line)
        except ValueError:
            if number < len(lines):  # The last line may still be being written.
                raise InputError(f"line {number} is not JSON in UTF-8") from None


def _own(path: Path) -> Recording:
    """With the originals back in place of what the recording pipeline shortened."""
    reader = LogReader(path.parent)
    recording = Recording("solpi")
    events, rewritten = recording.stretches[0], False

    def restored(parts: Sequence[Part]) -> tuple[Part, ...]:
        return tuple(
            p.replace(
                text=valid_text(to_text(reader.blobs.get(p.unreduced))), handle=None, unreduced=None
            )
            if p.unreduced
            else p
            for p in parts
        )

    for record in latest_branch(reader.records()):
        if isinstance(record, Added):
            item = record.item
            item = item.replace(parts=restored(item.parts)) if isinstance(item, Result) else item
            events.append(Event(record.time, item, isinstance(item, Reply), rewritten))
            rewritten = False
        elif isinstance(record, Edited):
            rewritten = True
        elif isinstance(record, Attached) and isinstance(last := events[-1].item, Result):
            events[-1] = Event(record.time, last.replace(parts=last.parts + restored(record.parts)))
        elif isinstance(record, Setup):
            recording.own_setup_bytes = record.own_bytes
        elif isinstance(record, Started):
            recording.claude = "claude" in (record.model or "")
    return recording
