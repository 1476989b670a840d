"""Choose the pipeline for a command, and get the user's approval where it needs one."""

from collections.abc import Sequence
from pathlib import Path

import click

from solpi.cli.output import has_terminal, say
from solpi.config import loader
from solpi.config.definition import Definition
from solpi.config.locate import discover, locate
from solpi.config.trust import Power


def choose_pipeline(
    root: Path, named: str | None, trust: bool, earlier: str | None = None
) -> Definition:
    """The `named` pipeline, else the `earlier` one of a resumed session, else the project's."""
    if named:
        return loader.load(named)
    path = locate(earlier, root) if earlier else discover(root)
    return loader.load_file(path, lambda file, powers: trust or _confirm(file, powers))


def _confirm(file: Path, powers: Sequence[Power]) -> bool:
    if not has_terminal():
        return False
    say(f"{file} wants to:", err=True)
    for power in powers:
        say(f"  line {power.place.line}: {power.what}", err=True)
    return click.confirm("Allow this, until one of these parts changes?", err=True)
