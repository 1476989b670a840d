"""What is known of a log and of each of its lines, before any is chosen."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from solpi.stages.reduce.findings import Finding, scan
from solpi.stages.reduce.line_kinds import FAULTS, LEADS, LineKinds
from solpi.stages.reduce.log import Log
from solpi.stages.reduce.templates import RARE, Templates

_PLACE = re.compile(rb"\.[A-Za-z]\w{0,9}(?:[:(]\d|\W{1,3}line \d)|>:\d|^\s+\d+:\d+\s")
"""A place in a file, as in `a.c:3`, `a.ts(3,1)` and `"a.py", line 3`."""
_SAYS_SOMETHING = re.compile(rb"[A-Za-z]|[\xc3-\xe1\xe3-\xef]|\d(?![\d\s|]*$)|^[^|]*\d")
"""Words in any script, or a value. Rules, carets, boxes and empty gutters do not match."""


class Line(NamedTuple):
    number: int
    kind: str
    text: bytes
    """What to quote. It is empty if the line says nothing."""
    has_place: bool
    in_library: bool


class Reading:
    def __init__(self, log: Log, line_kinds: LineKinds, failed: bool) -> None:
        self.log, self._kinds, self.failed = log, line_kinds, failed
        self.findings, self.templates = scan(log, line_kinds), Templates(log)
        self.line = cache(self._line)
        self.faults = self._faults()
        self.last_step = self._last_step()
        self.names_a_fault = any(
            fault.lines[-1] in self.last_step and self._is_specific(fault) for fault in self.faults
        )
        """Whether the last step names a failing test, or an error's place."""

    def lines(self, numbers: Iterable[int]) -> Iterator[Line]:
        """Those of these lines that say something."""
        return (line for line in map(self.line, numbers) if line.text)

    def above(self, number: int, most: int) -> Iterator[Line]:
        return self.lines(range(number - 1, 0, -1)[:most])

    def below(self, number: int, most: int) -> Iterator[Line]:
        return self.lines(range(number + 1, self.log.count + 1)[:most])

    def _line(self, number: int) -> Line:
        kind, text = self._kinds.read(self.log.line(number))
        if kind not in LEADS and not _SAYS_SOMETHING.search(text, 0, 1000):
            text = b""
        has_place = bool(_PLACE.search(text, 0, 1000))
        return Line(number, kind, text, has_place, has_place and self._kinds.is_library(text))

    def _last_step(self) -> range:
        """What follows the exit is a CI system's clean-up, unless tests went on after it."""
        findings, end = self.findings, self.findings.last_exit
        results = (*findings.summaries, *(failure.lines[-1] for failure in findings.of("failure")))
        if end <= max(results, default=0):
            end = self.log.count + 1
        return range(max((n for n in findings.commands if n < end), default=1), end)

    def _faults(self) -> list[Finding]:
        """In a run that went well, `file:line: text` is noise. In one that failed with nothing
        worse, the warnings are the cause."""
        if not self.failed:  # A pipe or a careless tool may have hidden the exit code.
            return self.findings.of(*FAULTS) if self.findings.of("failure", "error") else []
        faults = self.findings.of(*FAULTS)
        if len(faults) > 1 or any(map(self._is_specific, faults)):
            return faults
        return self.findings.of(*FAULTS, "warning")

    def _is_specific(self, fault: Finding) -> bool:
        """Whether it names a test or a place, which `error: the check failed` does not."""
        return fault.kind == "failure" or self.line(fault.lines[-1]).has_place

    def is_rare(self, number: int) -> bool:
        return self.templates.size(number) < RARE

    def is_bulk(self, number: int) -> bool:
        """Between the rare and the bulk lie the templates that a few failures share."""
        return self.templates.size(number) >= 3 * RARE

    @property
    def explains_failure(self) -> bool:
        return bool(self.findings.of(*FAULTS) or (self.faults and self.findings.summaries))
