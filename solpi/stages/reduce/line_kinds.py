"""Classify log lines by the patterns in `line_kinds.yaml`."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import re2
import yaml

from solpi.stages.reduce import json_lines
from solpi.stages.reduce.log import GAP

FAULTS = ("failure", "error", "diagnostic")
LEADS = (*FAULTS, "exit", "summary", "warning", "trouble", "command")
"""Kinds of line that are worth quoting on their own, the gravest first."""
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
        self._kinds: list[str] = [kind for kind, _ in rules]
        self._own = _compiled(pattern for _, pattern in own)
        self._all = _compiled(pattern for _, pattern in rules)
        self._leads = _compiled(pattern for kind, pattern in rules if kind in (*LEADS, "pointer"))
        self._library = _compiled([built_in()["library"]])

    def kind(self, line: bytes) -> str:
        found = self._all.Match(
            line if len(line) < 2 * _END_BYTES else line[:_END_BYTES] + line[-_END_BYTES:]
        )
        return self._kinds[min(found)] if found else "plain"

    def read(self, line: bytes) -> tuple[str, bytes]:
        """Return a line's kind and the text to quote."""
        if json_lines.is_record(line):
            return self._record_kind(line), json_lines.shortened(line)
        if b"\r" in line:
            return self._redrawn(line)
        return self.kind(line) if line else "plain", line

    def _record_kind(self, record: bytes) -> str:
        if own := self._own.Match(record):  # A user's pattern may name a key.
            return self._kinds[int(min(own))]
        kinds = {self.kind(text) for text in json_lines.messages(record)}
        return next((kind for kind in (*FAULTS, "passed", *LEADS) if kind in kinds), "plain")

    def _redrawn(self, line: bytes) -> tuple[str, bytes]:
        """Of a progress bar, quote the last state, or any faults that were printed in between."""
        states = [state.rstrip() for state in line.split(b"\r")]
        if self.has_leads(b"\n".join(states)):
            kinds = {state: self.kind(state) for state in dict.fromkeys(states)}
            if faults := [state for state, kind in kinds.items() if kind in FAULTS]:
                return kinds[faults[0]], GAP.encode().join(faults)
        return self.read(states[-1])

    def has_leads(self, text: bytes) -> bool:
        """Whether `text` may hold a line worth quoting on its own. If not, a scan skips it."""
        if self._leads.Match(text.replace(b"\r", b"\n")):
            return True
        return b"}" in text and bool(self._leads.Match(json_lines.strings_apart(text)))

    def is_library(self, line: bytes) -> bool:
        """Whether a stack frame or location is in third-party code."""
        return bool(self._library.Match(line)) and not re.search(rb"/tests?/", line)


@cache
def line_kinds_with(own: tuple[tuple[str, str], ...]) -> LineKinds:
    return LineKinds(own)
