"""Scan a log once for failures, errors, warnings and summaries, and group their repeats."""

import re
from collections import Counter, deque
from dataclasses import dataclass, field

from solpi.stages.reduce.line_kinds import LineKinds
from solpi.stages.reduce.log import GAP, Log

FAULTS = ("failure", "error", "diagnostic")
LEADS = (*FAULTS, "warning", "summary", "trouble", "command")
"""Kinds of line that are worth quoting on their own. Other kinds are only context for these."""
MAX_DISTINCT = 3_000
_MAX_REPEATS = 40
_MAX_PER_TEMPLATE = 25
"""How many lines that differ only in their digits are kept apart before they count as one."""

LOCATION = re.compile(rb"^\s*(?:[^\s:(]+(?::\d+)+:?|[^\s:(]+\([\d, ]+\) ?:|\d+:\d+)\s+")
HEADING = re.compile(rb"(?i)(error|message):( \[[\w-]+\])?$")
_VARYING = re.compile(rb"0x[0-9a-f]+|\(?\b[\d.]+ ?m?s\b\)?|\[ *\d+%\]|\d\d:\d\d:[\d.,]+")
_VERDICT = re.compile(rb"^\W*(?:FAILED|FAIL|ERROR)\b\W*|\s(?:FAILED|FAIL|ERROR)\b.*| - .*")


@dataclass
class Finding:
    """One distinct message, and its repeats."""

    kind: str
    lines: list[int] = field(default_factory=list)
    """The line numbers of its first occurrences."""
    count: int = 0


@dataclass
class Findings:
    distinct: dict[tuple[str, bytes], Finding] = field(default_factory=dict)
    summaries: deque[int] = field(default_factory=lambda: deque(maxlen=12))
    commands: deque[int] = field(default_factory=lambda: deque(maxlen=1000))
    unlisted: int = 0
    """How many faults were dropped because `MAX_DISTINCT` was reached."""
    _templates: Counter[bytes] = field(default_factory=Counter)
    _kinds: Counter[str] = field(default_factory=Counter)

    def of(self, *kinds: str) -> list[Finding]:
        return [finding for finding in self.distinct.values() if finding.kind in kinds]

    def add(self, kind: str, number: int, line: bytes, below: bytes = b"") -> None:
        if kind in ("summary", "command"):
            (self.summaries if kind == "summary" else self.commands).append(number)
            return
        key = kind, _identity(kind, line[:1000].strip()) + below[:300].strip()
        if key not in self.distinct and kind != "failure" and not LOCATION.match(line[:1000]):
            # A thousand lines that differ in a request's number are one error.
            template = key[1].translate(None, b"0123456789")
            if self._templates[template] >= _MAX_PER_TEMPLATE:
                key = kind, template
            elif self._kinds[kind] < MAX_DISTINCT:
                self._templates[template] += 1
        if key not in self.distinct:
            if self._kinds[kind] >= MAX_DISTINCT:
                if kind in FAULTS:
                    self.unlisted += 1
                return
            self._kinds[kind] += 1
            self.distinct[key] = Finding(kind)
        finding = self.distinct[key]
        finding.count += 1
        if len(finding.lines) < _MAX_REPEATS:
            finding.lines.append(number)


def _identity(kind: str, line: bytes) -> bytes:
    """The line without what varies between repeats, such as times, addresses and locations."""
    if kind == "failure":
        name = _VERDICT.sub(b"", line) if b"::" in line else line
        return _VARYING.sub(b"", name).strip()
    return b" ".join(_VARYING.sub(b"", LOCATION.sub(b"", line)).split())


def scan(log: Log, line_kinds: LineKinds) -> Findings:
    findings = Findings()
    for first, piece in log.pieces():
        if not line_kinds.has_leads(piece.replace(b"\r", b"\n")):
            continue
        for number, line in enumerate(piece.split(b"\n"), first):
            kind, line = classify(line.rstrip(), line_kinds)
            if kind == "pointer" and number > 1:
                # Some tools mark an error only by printing its location on the next line.
                above, line = classify(log.line(number - 1), line_kinds)
                classified = above in (*FAULTS, "warning", "detail")
                kind, number = "plain" if classified else "diagnostic", number - 1
            if kind in LEADS and line:
                # Headings such as "Error:" all look alike, so the next line tells them apart.
                bare = kind == "error" and number < log.count and HEADING.search(line[-40:])
                findings.add(kind, number, line, log.line(number + 1) if bare else b"")
    return findings


def classify(line: bytes, line_kinds: LineKinds) -> tuple[str, bytes]:
    """Return a line's kind and the text to quote.

    Of a line redrawn with carriage returns, such as a progress bar, quote the last state, or any
    faults that were printed in between.
    """
    if b"\r" not in line:
        return line_kinds.kind(line) if line else "blank", line
    states = [state.rstrip() for state in line.split(b"\r")]
    if line_kinds.has_leads(b"\n".join(states)):
        kinds = {state: line_kinds.kind(state) for state in dict.fromkeys(states)}
        if faults := [state for state, kind in kinds.items() if kind in FAULTS]:
            return kinds[faults[0]], GAP.encode().join(faults)
    return classify(states[-1], line_kinds)
