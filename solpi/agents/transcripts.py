"""Find recorded sessions on disk, and tell which agent wrote each."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from solpi.agents import PRODUCTS, VOCABULARY
from solpi.agents.recording import Recorder, Recording
from solpi.agents.solpi_log import read_log
from solpi.core.errors import InputError, SolpiError
from solpi.system import disk

MAX_BYTES = 2**30


def find(paths: Sequence[Path]) -> list[Path]:
    """The files at or under `paths`, or without any, where the agents keep theirs."""
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"no file or folder {missing[0]}")
    files = (sorted(p.rglob("*.jsonl")) if p.is_dir() else [p] for p in paths or _usual_places())
    return list({file.resolve(): file for file in chain.from_iterable(files)}.values())


def _usual_places() -> list[Path]:
    others = (product.home / product.transcript_folder for product in PRODUCTS.values())
    return [place for place in (*others, disk.home() / "sessions") if place.is_dir()]


def read(path: Path, *, needs_request: bool = True, counted: set[str] | None = None) -> Recording:
    """Share one set as `counted` among transcripts, so that a copied request counts once."""
    bad_lines: list[int] = []
    rows = _rows(disk.read_file(path, MAX_BYTES), bad_lines)
    try:
        head = list(islice(rows, 3))
        if head and "format" in head[0]:
            recording = read_log(path)
        else:
            product = next(product for product in PRODUCTS.values() if product.wrote(head))
            recorder = Recorder(product.name, VOCABULARY)
            recorder.counted = set() if counted is None else counted
            recording = product.read(chain(head, rows), recorder)
            recording.bad_lines = tuple(bad_lines)
    except SolpiError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
        raise InputError(f"it is not in a known format ({type(error).__name__}: {error})") from None
    events = chain.from_iterable(recording.stretches)
    if needs_request and not any(event.sent for event in events):
        raise InputError("it holds no model request of Claude Code, Codex, Pi or solpi")
    return recording


def _rows(data: bytes, bad_lines: list[int]) -> Iterator[dict[str, Any]]:
    # Only the newline byte ends a line: U+2028 occurs inside strings.
    lines = data.split(b"\n")
    for number, line in enumerate(lines, 1):
        try:
            row = json.loads(line)
        except ValueError:
            row = None
        if isinstance(row, dict):
            yield row
        elif line.strip() and number < len(lines):  # The last line may still be being written.
            bad_lines.append(number)
