"""Scan a log once for the lines that patterns know, and group those that say the same."""

import re
from array import array
from collections import Counter, deque
from collections.abc import MutableSequence
from dataclasses import dataclass, field

from solpi.stages.reduce.line_kinds import FAULTS, LEADS, LineKinds
from solpi.stages.reduce.log import Log

MAX_DISTINCT = 3_000
_MAX_NUMBERED = 100
"""How many messages that differ only in a number are kept apart before they count as alike."""

_LOCATION = re.compile(rb"^\s*(?:[^\s:(]+(?::\d+)+:?|[^\s:(]+\([\d, ]+\) ?:|\d+:\d+)\s+")
_HEADING = re.compile(rb"(?i)(error|message):( \[[\w-]+\])?$")
_NUMBER = re.compile(rb"\b\d+\b")
_VARYING = re.compile(
    rb"0x[0-9a-f]{6,}|\b\d+\.\d+ ?m?s\b|\(\d+ ?m?s\)|\[ *\d+%\]|\d\d:\d\d:[\d.,]+"
)
_VERDICT = re.compile(
    rb"^\W*(?:FAILED|FAIL|ERROR)\b\W*|\s(?:FAILED|FAIL|ERROR)\b.*| - (?![^\[]*\]).*"
)


@dataclass
class Finding:
    """One distinct message, and its repeats."""

    kind: str
    text: bytes
    lines: MutableSequence[int] = field(default_factory=lambda: array("I"))
    identical: bool = True
    """Whether all of them are the same text, with the same location and numbers."""


@dataclass
class Findings:
    distinct: dict[tuple[str, bytes], Finding] = field(default_factory=dict)
    summaries: deque[int] = field(default_factory=lambda: deque(maxlen=12))
    commands: deque[int] = field(default_factory=lambda: deque(maxlen=1000))
    last_exit: int = 0
    unlisted: int = 0
    """How many faults were dropped because `MAX_DISTINCT` was reached."""
    _numbered: Counter[bytes] = field(default_factory=Counter)
    _kinds: Counter[str] = field(default_factory=Counter)

    def of(self, *kinds: str) -> list[Finding]:
        return [finding for finding in self.distinct.values() if finding.kind in kinds]

    def add(self, kind: str, number: int, line: bytes, below: bytes = b"") -> None:
        if kind in ("summary", "command"):
            (self.summaries if kind == "summary" else self.commands).append(number)
            return
        if kind == "exit":
            self.last_exit = number
        key = kind, self._message(kind, line[:2000].strip(), below[:300].strip())
        if key not in self.distinct:
            if self._kinds[kind] >= MAX_DISTINCT:
                self.unlisted += kind in FAULTS
                return
            self._kinds[kind] += 1
            self.distinct[key] = Finding(kind, line)
        finding = self.distinct[key]
        finding.identical &= line == finding.text
        finding.lines.append(number)

    def _message(self, kind: str, line: bytes, below: bytes) -> bytes:
        """The line without what varies between repeats, such as times, addresses and locations."""
        if kind == "failure":
            named_twice = b"::" in line and line.count(b"FAIL") + line.count(b"ERROR") == 1
            return _VARYING.sub(b"", _VERDICT.sub(b"", line) if named_twice else line).strip()
        message = without_location(_VARYING.sub(b"", line)) + below
        if (kind, message) in self.distinct or self._kinds[kind] >= MAX_DISTINCT:
            return message
        # A thousand lines that differ in a request's number are one error.
        numberless = _NUMBER.sub(b"#", message)
        self._numbered[numberless] += 1
        return numberless if self._numbered[numberless] > _MAX_NUMBERED else message


def without_location(line: bytes) -> bytes:
    return b" ".join(_LOCATION.sub(b"", line).split())


def scan(log: Log, line_kinds: LineKinds) -> Findings:
    findings = Findings()
    for first, piece in log.pieces():
        if not line_kinds.has_leads(piece):
            continue
        for number, line in enumerate(piece.split(b"\n"), first):
            kind, line = line_kinds.read(line.rstrip())
            if kind == "pointer" and number > 1:
                # Some tools mark an error only by printing its location on the next line.
                above, line = line_kinds.read(log.line(number - 1))
                classified = above in (*FAULTS, "warning", "detail")
                kind, number = "plain" if classified else "diagnostic", number - 1
            if kind in LEADS and line:
                # Headings such as "Error:" all look alike, so the next line tells them apart.
                bare = kind == "error" and number < log.count and _HEADING.search(line[-40:])
                findings.add(kind, number, line, log.line(number + 1) if bare else b"")
    return findings
