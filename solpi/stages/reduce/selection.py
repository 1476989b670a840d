"""Choose the lines to quote: all that are essential, then context while the budget lasts."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from solpi.stages.reduce.findings import FAULTS, HEADING, LOCATION, Findings, judged
from solpi.stages.reduce.line_kinds import LineKinds
from solpi.stages.reduce.log import Log

ESSENTIAL = 10
"""A line of this rank or a lower one is quoted whatever the budget."""
QUOTE_BYTES = 420
_BLOCK_LINES = 80
_FEW = 40
_HAS_WORDS = re.compile(rb"[A-Za-z\x80-\xff]|\d.*[^\s|]|[-+] +\d")
_BARE_POSITION = re.compile(rb"\s+\d+:\d+\s")


class Wish(NamedTuple):
    """A line worth quoting. The lower its rank, the more so."""

    rank: float
    number: int
    lead: int = 0
    """The line without which it would be read wrongly."""


class Selector:
    def __init__(self, log: Log, line_kinds: LineKinds, findings: Findings, failed: bool) -> None:
        self._log, self._line_kinds, self._findings = log, line_kinds, findings
        self.line = cache(lambda number: judged(log.line(number), line_kinds))
        # In a run that passed, `file:line: text` is chatter. In one that failed with nothing
        # worse, the warnings are what failed it.
        self._faults: tuple[str, ...] = FAULTS if failed else FAULTS[:2]
        if failed and not findings.of("failure", "diagnostic") and len(findings.of("error")) < 2:
            self._faults += ("warning",)
        self.faults = findings.of(*self._faults)

    def choose(self, budget: int, limit: int) -> set[int]:
        """Essential lines may pass `budget` bytes, but not `limit`."""
        chosen: set[int] = set()
        seen: set[bytes] = set()
        spent = 0
        for wish in sorted(self._wishes()):
            text = self.line(wish.number)[1].strip()
            # One failure's expected value means nothing if it is shown only under another.
            repeated = text in seen
            if (
                wish.number in chosen
                or not text
                or (repeated and self.line(wish.number)[0] != "evidence")
            ):
                continue
            new = {wish.number, wish.lead or wish.number} - chosen
            cost = sum(min(len(self.line(number)[1]), QUOTE_BYTES) + 6 for number in new)
            if (
                wish.rank <= ESSENTIAL and not repeated
            ):  # Many faults must not crowd out all of their context.
                budget = min(limit, max(budget, spent + min(self._log.size // 100, 3_000)))
            if spent + cost <= (limit if wish.rank <= ESSENTIAL and not repeated else budget):
                chosen |= new
                seen.add(text)
                spent += cost
        return chosen

    def _wishes(self) -> Iterator[Wish]:
        yield from (Wish(0, number) for number in reversed(self._findings.summaries))
        yield from self._ending()
        few = sum(finding.count for finding in self.faults if finding.kind != "failure") <= _FEW
        for index, finding in enumerate(self.faults):
            fullest = max(finding.lines[:3], key=lambda n: len(self.line(n)[1].split()))
            # From both ends inwards, so that a limit spares the first faults and the last.
            depth = min(index, len(self.faults) - 1 - index) / len(self.faults)
            yield Wish(1 + depth, fullest if finding.kind == "failure" else finding.lines[0])
            for repeat, number in enumerate(
                finding.lines if few or len(self.faults) <= 10 else finding.lines[:3]
            ):
                again = 0 if not repeat or finding.kind == "failure" else 3 if few else 12 + repeat
                yield Wish(6 + again if repeat and finding.kind != "failure" else 99, number)
                yield from (
                    Wish(rank + again + depth, n, number) for rank, n in self._around(number)
                )
        for fault in self.faults[:1] + self.faults[-3:]:
            earlier = [number for number in self._findings.commands if number < fault.lines[0]]
            yield from (Wish(ESSENTIAL, number) for number in earlier[-1:])
        yield from self._lesser()

    def _ending(self) -> Iterator[Wish]:
        numbers = range(self._log.count, max(0, self._log.count - 40), -1)
        worded = (n for n in numbers if _HAS_WORDS.search(self.line(n)[1]))
        # What a CI system prints long after the last fault is its own cleaning up.
        last = max((fault.lines[-1] for fault in self.faults), default=self._log.count)
        for index, number in enumerate(worded):
            if index < 2 or (index < 6 and not self.faults):
                yield Wish(0 if index < 2 else 10.5, number)
            elif self.line(number)[0] != "passed" and self._log.count - last < 20:
                yield Wish(11 + index, number)

    def _lesser(self) -> Iterator[Wish]:
        """Hints of trouble, the latest first, since a job stops soon after its cause."""
        for kind, rank in (("trouble", 11), ("warning", 14), ("diagnostic", 16)):
            found = [] if kind in self._faults else self._findings.of(kind)
            for index, finding in enumerate(reversed(found[-60:])):
                yield Wish(rank + index / 3, number := finding.lines[0])
                if index < 8:
                    yield from (
                        Wish(rank + index + r / 2, n, number) for r, n in self._around(number)
                    )

    def _around(self, lead: int) -> Iterator[tuple[float, int]]:
        yield from self._above(lead)
        block = list(self._block(lead))
        kind, text = self.line(lead)
        frames = [number for number, role in block if role in ("frame", "pointer")]
        own = [number for number in frames if not self._line_kinds.is_library(self.line(number)[1])]
        yield from zip((3, 8, 12, 14), own or frames[:3], strict=False)
        yield from ((7, number) for number in frames[:1])
        if frames and text.startswith(b"Traceback"):
            innermost = (own or frames)[-1]
            yield from ((3, innermost), (7, frames[-1]), (9, min(innermost + 1, self._log.count)))
        evidence = (number for number, role in block if role in ("evidence", "trouble"))
        for rank, number in zip((4, 4, 7, 7, 11, 11, 12, 12, 13, 13), evidence, strict=False):
            yield rank, number
            if self.line(number)[1].endswith(b":") and number < self._log.count:
                yield rank, number + 1
        # A line that names a test, or ends in a colon, has its message below it.
        opens = kind == "failure" or text.endswith(b":") or bool(HEADING.search(text[-40:]))
        others = (number for number, role in block if role not in ("frame", "pointer", "evidence"))
        ranks = (5, 10) if opens else (11.5, 12.5)
        yield from zip((*ranks, *range(13, 26)), others, strict=False)

    def _block(self, lead: int) -> Iterator[tuple[int, str]]:
        for number in range(lead + 1, min(lead + _BLOCK_LINES, self._log.count) + 1):
            kind, text = self.line(number)
            if kind in (*FAULTS, "warning", "summary", "passed"):
                return
            if _HAS_WORDS.search(text):
                yield number, kind

    def _above(self, lead: int) -> Iterator[tuple[float, int]]:
        text = self.line(lead)[1]
        numbers = range(lead - 1, max(0, lead - 1000), -1)
        if _BARE_POSITION.match(text):  # The file's name is the heading of the list.
            headings = (n for n in numbers if self._log.line(n)[:1].strip())
            yield from zip([2], headings, strict=False)
        located = bool(LOCATION.match(text)) and not self._line_kinds.is_library(
            text[:200].split()[0]
        )
        for distance, number in enumerate(numbers[:6], 1):
            kind, line = self.line(number)
            if kind in (*FAULTS, "warning", "summary", "passed"):
                return
            if kind == "frame" and not located and not self._line_kinds.is_library(line):
                yield 6, number
            elif _HAS_WORDS.search(line):
                yield 11 + 2 * distance + 4 * located, number
