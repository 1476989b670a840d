"""Tell from a command whether it prints a log, or something that was itself asked for."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import product
from pathlib import Path

import yaml

from solpi.toolkit.shell import SimpleCommand, simple_commands

Programs = Mapping[str, Sequence[str]]
_VALUE_OPTIONS = ("-C", "-f", "-j", "-p", "-pl", "-x", "--prefix", "--filter")
_WORD = re.compile(r"[A-Za-z][a-z]*")


@cache
def _built_in() -> Programs:
    programs: Programs = yaml.load(
        Path(__file__).with_name("commands.yaml").read_bytes(), yaml.CBaseLoader
    )
    return programs


def output_kind(command: str, own: Programs) -> str:
    """What `command` prints: "content", a "report" unless it fails, a "log", or "unknown".

    If any part of it prints content, such as a file, it all counts as content: the model asked to
    see exactly that.
    """
    verdicts = {_output_kind(simple, own) for simple in simple_commands(command)} - {"silent"}
    if verdicts == {"logs"}:
        return "log"
    return next((verdict for verdict in ("content", "report") if verdict in verdicts), "unknown")


def _output_kind(simple: SimpleCommand, own: Programs) -> str:
    program, *arguments = simple.words
    if simple.redirected or (simple.piped and program in ("head", "tail", "cat")):
        return "silent"
    options = [word.partition("=")[0] for word in arguments if word.startswith("-")]
    if {*options, *(f"{program} {o}" for o in options)} & set(_built_in()["content_options"]):
        return "content"
    if verdict := _listed(simple, own):
        return verdict
    targets = _targets(program, arguments)
    verdict = _listed(simple, _built_in()) or _by_target(program, targets)
    asks = any(_first_word(word) in _built_in()["asking"] for word in (*options, *targets))
    return "report" if asks and verdict in ("logs", "unknown") else verdict


def _listed(simple: SimpleCommand, programs: Programs) -> str:
    names = product((" ".join(simple.words[:2]), simple.words[0]), ("logs", "silent", "content"))
    return next((verdict for name, verdict in names if name in programs.get(verdict, ())), "")


def _targets(program: str, arguments: list[str]) -> list[str]:
    """What a build tool is told to do, such as `test` in `make -C app test`."""
    words = [
        _first_word(word.rpartition(":")[2] if word.startswith(":") else word)
        for before, word in zip(["", *arguments], arguments, strict=False)
        if not (word.startswith("-") or "=" in word or before in _VALUE_OPTIONS)
    ]
    if program in _built_in()["builders"]:
        return [word for word in words if word] or ["all"]
    if program in _built_in()["script_runners"] and words[:1] == ["run"]:
        return words[1:2]
    # What follows a runner's target is that target's own arguments.
    return words[:1] if program in _built_in()["runners"] else []


def _by_target(program: str, targets: list[str]) -> str:
    """A program with no target may be named for its task, as `./test` is."""
    return "logs" if set(targets or [program]) <= set(_built_in()["tasks"]) else "unknown"


def _first_word(name: str) -> str:
    """Names lead with what they do, as `test:unit`, `compileJava` and `--list-tests` do."""
    return found[0].lower() if (found := _WORD.search(name)) else ""
