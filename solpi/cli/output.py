"""Print text that stays text, whoever wrote it."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, TextIO

import click

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

_json_streams: list[TextIO] = []

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
pipeline_option = click.option(
    "--pipeline", metavar="P", help="A preset, or a file that you thereby approve."
)


def inert(text: str) -> str:
    """Control characters made visible, so that text cannot move the cursor or disguise itself."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str, *, err: bool = False) -> None:
    click.echo(inert(text), err=err)


@contextmanager
def stdout_kept_for_json() -> Iterator[None]:
    """Whatever else prints, such as a user's own stage, goes to stderr."""
    _json_streams.append(sys.stdout)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _json_streams.pop()


def emit_json(data: Any, indent: int | None = None) -> None:
    click.echo(json.dumps(data, default=str, indent=indent), file=next(iter(_json_streams), None))


def has_terminal() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()
