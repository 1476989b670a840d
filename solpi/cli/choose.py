"""Choose the pipeline for a command, and get the user's approval where it needs one."""

from collections.abc import Sequence
from pathlib import Path

from solpi.cli.output import has_terminal, say
from solpi.config import loader
from solpi.config.definition import Definition
from solpi.config.locate import project_root
from solpi.config.trust import Power


def choose_pipeline(named: str | None) -> Definition:
    """The `named` pipeline, or else that of the project around the working folder."""
    return loader.choose(project_root(Path.cwd()), named, _confirm)


def consent_from_user(trust: bool) -> loader.Consent:
    return lambda file, powers: trust or _confirm(file, powers)


def _confirm(file: Path, powers: Sequence[Power]) -> bool:
    if not has_terminal():
        return False
    say(f"{file} wants to:", err=True)
    for power in powers:
        say(f"  line {power.place.line}: {power.what}", err=True)
    return confirm("Allow this, until one of these parts changes?")


def confirm(question: str) -> bool:
    from solpi.cli.keyboard import Keyboard

    return Keyboard().answer(f"{question} [y/N] ").lower() in ("y", "yes")
