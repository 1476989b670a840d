"""Classify log lines and commands by the patterns in `line_kinds.yaml`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, Literal

import re2
import yaml

from solpi.toolkit.shell import SimpleCommand, simple_commands

_CONTEXT_KINDS = ("excerpt", "passed", "frame", "detail", "evidence")
# Only this many bytes at each end of a long line are matched, which bounds the time per line.
_END_BYTES = 600


@cache
def built_in() -> dict[str, Any]:
    data: dict[str, Any] = yaml.load(
        Path(__file__).with_name("line_kinds.yaml").read_bytes(), yaml.CBaseLoader
    )
    return data


def _compiled(patterns: Iterable[str]) -> Any:
    """RE2 tries all patterns in one pass, in linear time whatever the pattern or the text."""
    options = re2.Options()
    options.log_errors, options.never_nl, options.max_mem = False, True, 32 << 20
    patterns_set = re2.Set.SearchSet(options)
    for pattern in patterns:
        try:
            patterns_set.Add(f"(?m){pattern}")
        except re2.error:
            raise ValueError(f"{pattern!r} is not valid in RE2, which has no lookaround") from None
    patterns_set.Compile()
    return patterns_set


class LineKinds:
    """Classifies lines. The first matching pattern wins, and the user's `own` come first."""

    def __init__(self, own: tuple[tuple[str, str], ...] = ()) -> None:
        groups = (group for entry in built_in()["lines"] for group in entry.items())
        rules = [*own, *((kind, pattern) for kind, patterns in groups for pattern in patterns)]
        self._kinds = [kind for kind, _ in rules]
        self._all = _compiled(pattern for _, pattern in rules)
        self._leads = _compiled(pattern for kind, pattern in rules if kind not in _CONTEXT_KINDS)
        self._library = _compiled([built_in()["library"]])

    def kind(self, line: bytes) -> str:
        found = self._all.Match(
            line if len(line) < 2 * _END_BYTES else line[:_END_BYTES] + line[-_END_BYTES:]
        )
        return self._kinds[min(found)] if found else "plain"

    def has_leads(self, text: bytes) -> bool:
        """Whether `text` may hold a line worth quoting on its own. If not, a scan skips it."""
        return bool(self._leads.Match(text))

    def is_library(self, line: bytes) -> bool:
        """Whether a stack frame or location is in third-party code."""
        return bool(self._library.Match(line)) and not re.search(rb"/tests?/", line)


@cache
def line_kinds_with(own: tuple[tuple[str, str], ...]) -> LineKinds:
    return LineKinds(own)


def output_kind(
    command: str, own: Mapping[str, Sequence[str]]
) -> Literal["content", "log", "unknown"]:
    """Classify what `command` prints.

    If any part of it prints content, such as a file, it all counts as content: the model asked to
    see exactly that.
    """
    verdicts = {_output_kind(simple, own) for simple in simple_commands(command)} - {"silent"}
    return "content" if "content" in verdicts else "log" if verdicts == {"logs"} else "unknown"


def _output_kind(simple: SimpleCommand, own: Mapping[str, Sequence[str]]) -> str:
    program, *arguments = simple.words
    if simple.redirected or (simple.piped and program in ("head", "tail", "cat")):
        return "silent"
    options = {"--help" if word.startswith("--help") else word for word in arguments}
    if any(
        f"{program} {o}" in built_in()["content_options"] or o in built_in()["content_options"]
        for o in options
    ):
        return "content"
    for table, name in product((own, built_in()), (" ".join(simple.words[:2]), program)):
        for verdict in ("unknown", "logs", "silent", "content"):
            if name in table.get(verdict, ()):
                return verdict
    scripts = {word.partition(":")[0] for word in arguments[:2] if program in built_in()["runners"]}
    return "logs" if scripts & set(built_in()["logs"]) else "unknown"
