"""Choose the lines to quote: all that are essential, then context while the budget lasts."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from solpi.stages.reduce.findings import FAULTS, HEADING, LOCATION, Findings, classify
from solpi.stages.reduce.line_kinds import LineKinds
from solpi.stages.reduce.log import Log

QUOTE_BYTES = 420
_BLOCK_LINES = 80
_FEW_FAULTS = 40
_SHORT_LIST = 10
_ENDING_LINES = 40
_ENDS_BLOCK = (*FAULTS, "warning", "summary", "passed")
_HAS_WORDS = re.compile(rb"[A-Za-z\x80-\xff]|\d.*[^\s|]|[-+] +\d")
_BARE_POSITION = re.compile(rb"\s+\d+:\d+\s")


class Rank:
    """The order in which lines are chosen, lowest first.

    A tuple ranks the first, second and later lines of its kind; any beyond it are not quoted.
    """

    ESSENTIAL = 10
    """A line of this rank or a lower one is quoted whatever the budget."""

    SUMMARY = 0
    LAST_TWO_LINES = 0
    FAULT = 1
    COMMAND_BEFORE_FAULT = ESSENTIAL
    ENDING_WITHOUT_FAULTS = 10.5
    ENDING = 11
    HINTS = {"trouble": 11, "warning": 14, "diagnostic": 16}

    REPEAT = 6
    LAST_RESORT = 99
    # Added to the ranks of a repeated fault and its context, by how many faults the log has.
    REPEAT_AMONG_FEW = 3
    REPEAT_AMONG_MANY = 12

    # Context above a fault.
    FILE_HEADING = 2
    FRAME_ABOVE = 6
    TEXT_ABOVE = 11
    PER_LINE_ABOVE = 2
    IF_LOCATED = 4
    """Added when the fault names its own file and line, and so needs less context."""

    # Context below a fault.
    OWN_FRAMES = (3, 8, 12, 14)
    FIRST_FRAME = 7
    INNERMOST_OWN_FRAME = 3
    INNERMOST_FRAME = 7
    INNERMOST_SOURCE = 9
    EVIDENCE = (4, 4, 7, 7, 11, 11, 12, 12, 13, 13)
    MESSAGE_BELOW = (5, 10, *range(13, 26))
    TEXT_BELOW = (11.5, 12.5, *range(13, 26))


class Candidate(NamedTuple):
    """A line that may be quoted."""

    rank: float
    number: int
    lead: int = 0
    """The line that this one is context for. The two are quoted together."""


class Selector:
    def __init__(self, log: Log, line_kinds: LineKinds, findings: Findings, failed: bool) -> None:
        self._log, self._line_kinds, self._findings = log, line_kinds, findings
        self.line = cache(lambda number: classify(log.line(number), line_kinds))
        # In a run that passed, `file:line: text` is noise. In one that failed with nothing
        # worse, the warnings are the cause.
        self._faults: tuple[str, ...] = FAULTS if failed else ("failure", "error")
        if failed and not findings.of("failure", "diagnostic") and len(findings.of("error")) < 2:
            self._faults += ("warning",)
        self.faults = findings.of(*self._faults)

    def choose(self, budget: int, limit: int) -> set[int]:
        """Essential lines may exceed `budget` bytes, but not `limit`."""
        chosen: set[int] = set()
        seen: set[bytes] = set()
        spent = 0
        for candidate in sorted(self._candidates()):
            text = self.line(candidate.number)[1].strip()
            # Repeated text is skipped, except evidence: each failure needs its own values.
            repeated = text in seen
            if (
                candidate.number in chosen
                or not text
                or (repeated and self.line(candidate.number)[0] != "evidence")
            ):
                continue
            new = {candidate.number, candidate.lead or candidate.number} - chosen
            cost = sum(min(len(self.line(number)[1]), QUOTE_BYTES) + 6 for number in new)
            essential = candidate.rank <= Rank.ESSENTIAL and not repeated
            if essential:  # Many faults must not crowd out all of their context.
                budget = min(limit, max(budget, spent + min(self._log.size // 100, 3_000)))
            if spent + cost <= (limit if essential else budget):
                chosen |= new
                seen.add(text)
                spent += cost
        return chosen

    def _candidates(self) -> Iterator[Candidate]:
        yield from (
            Candidate(Rank.SUMMARY, number) for number in reversed(self._findings.summaries)
        )
        yield from self._ending()
        few = sum(fault.count for fault in self.faults if fault.kind != "failure") <= _FEW_FAULTS
        all_repeats = few or len(self.faults) <= _SHORT_LIST
        for index, finding in enumerate(self.faults):
            fullest = max(finding.lines[:3], key=lambda n: len(self.line(n)[1].split()))
            # Rank from both ends inwards, so that the first and last faults survive a limit.
            depth = min(index, len(self.faults) - 1 - index) / len(self.faults)
            yield Candidate(
                Rank.FAULT + depth, fullest if finding.kind == "failure" else finding.lines[0]
            )
            for repeat, number in enumerate(finding.lines if all_repeats else finding.lines[:3]):
                if repeat and finding.kind != "failure":
                    penalty = Rank.REPEAT_AMONG_FEW if few else Rank.REPEAT_AMONG_MANY + repeat
                    yield Candidate(Rank.REPEAT + penalty, number)
                else:
                    penalty = 0
                    yield Candidate(Rank.LAST_RESORT, number)
                for rank, line in self._around(number):
                    yield Candidate(rank + penalty + depth, line, number)
        for fault in self.faults[:1] + self.faults[-3:]:
            earlier = [number for number in self._findings.commands if number < fault.lines[0]]
            yield from (Candidate(Rank.COMMAND_BEFORE_FAULT, number) for number in earlier[-1:])
        yield from self._hints()

    def _ending(self) -> Iterator[Candidate]:
        numbers = range(self._log.count, max(0, self._log.count - _ENDING_LINES), -1)
        worded = (n for n in numbers if _HAS_WORDS.search(self.line(n)[1]))
        # What a CI system prints long after the last fault is only its clean-up.
        last = max((fault.lines[-1] for fault in self.faults), default=self._log.count)
        for index, number in enumerate(worded):
            if index < 2:
                yield Candidate(Rank.LAST_TWO_LINES, number)
            elif index < 6 and not self.faults:
                yield Candidate(Rank.ENDING_WITHOUT_FAULTS, number)
            elif self.line(number)[0] != "passed" and self._log.count - last < 20:
                yield Candidate(Rank.ENDING + index, number)

    def _hints(self) -> Iterator[Candidate]:
        """Hints of trouble, the latest first, since a job stops soon after its cause."""
        for kind, rank in Rank.HINTS.items():
            found = [] if kind in self._faults else self._findings.of(kind)
            for index, finding in enumerate(reversed(found[-60:])):
                yield Candidate(rank + index / 3, number := finding.lines[0])
                if index < 8:
                    yield from (
                        Candidate(rank + index + r / 2, n, number) for r, n in self._around(number)
                    )

    def _around(self, lead: int) -> Iterator[tuple[float, int]]:
        """Yield the rank and number of each line of context for the line `lead`."""
        yield from self._above(lead)
        block = list(self._block(lead))
        kind, text = self.line(lead)
        frames = [number for number, role in block if role in ("frame", "pointer")]
        own = [number for number in frames if not self._line_kinds.is_library(self.line(number)[1])]
        yield from zip(Rank.OWN_FRAMES, own or frames[:3], strict=False)
        yield from ((Rank.FIRST_FRAME, number) for number in frames[:1])
        if frames and text.startswith(b"Traceback"):
            innermost = (own or frames)[-1]
            yield Rank.INNERMOST_OWN_FRAME, innermost
            yield Rank.INNERMOST_FRAME, frames[-1]
            yield Rank.INNERMOST_SOURCE, min(innermost + 1, self._log.count)
        evidence = (number for number, role in block if role in ("evidence", "trouble"))
        for rank, number in zip(Rank.EVIDENCE, evidence, strict=False):
            yield rank, number
            if self.line(number)[1].endswith(b":") and number < self._log.count:
                yield rank, number + 1
        # A line that names a test, or ends in a colon, has its message below it.
        opens = kind == "failure" or text.endswith(b":") or bool(HEADING.search(text[-40:]))
        others = (number for number, role in block if role not in ("frame", "pointer", "evidence"))
        yield from zip(Rank.MESSAGE_BELOW if opens else Rank.TEXT_BELOW, others, strict=False)

    def _block(self, lead: int) -> Iterator[tuple[int, str]]:
        for number in range(lead + 1, min(lead + _BLOCK_LINES, self._log.count) + 1):
            kind, text = self.line(number)
            if kind in _ENDS_BLOCK:
                return
            if _HAS_WORDS.search(text):
                yield number, kind

    def _above(self, lead: int) -> Iterator[tuple[float, int]]:
        text = self.line(lead)[1]
        numbers = range(lead - 1, max(0, lead - 1000), -1)
        if _BARE_POSITION.match(text):  # The file's name is the heading of the list.
            headings = (n for n in numbers if self._log.line(n)[:1].strip())
            yield from zip([Rank.FILE_HEADING], headings, strict=False)
        located = bool(LOCATION.match(text)) and not self._line_kinds.is_library(
            text[:200].split()[0]
        )
        for distance, number in enumerate(numbers[:6], 1):
            kind, line = self.line(number)
            if kind in _ENDS_BLOCK:
                return
            if kind == "frame" and not located and not self._line_kinds.is_library(line):
                yield Rank.FRAME_ABOVE, number
            elif _HAS_WORDS.search(line):
                rank = Rank.TEXT_ABOVE + Rank.PER_LINE_ABOVE * distance
                yield rank + (Rank.IF_LOCATED if located else 0), number
