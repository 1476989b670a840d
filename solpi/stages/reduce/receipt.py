"""Turn a log into a receipt. It quotes and counts, and never diagnoses."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from solpi.stages.reduce.log import GAP
from solpi.stages.reduce.reading import Reading
from solpi.stages.reduce.selection import QUOTE_BYTES, choose, quote_bytes

_BUDGETS = {
    "passed": (0.05, 500, 1_200),
    "failed": (0.2, 2_500, 5_000),
    "unexplained": (0.4, 2_500, 16_000),
}
"""Room for lines that are not essential: a share of the log, and the least and most bytes."""
_FAULT_WORD = re.compile(r"(?i)error|fatal|fail|panic")


@dataclass
class Receipt:
    reading: Reading
    quotes: dict[int, str]

    def add(self, number: int, quote: str) -> bool:
        if new := number not in self.quotes and self.reading.log.holds(number, quote):
            self.quotes[number] = quote
        return new

    def text(self, status: str, point: Callable[[str], str]) -> str:
        total = self.reading.log.count
        facts = f"{status}; receipt of {total:,} lines, {total - len(self.quotes):,} left out"
        if more := self._unquoted_faults():
            facts += f", among them {more:,} MORE distinct failures or errors"
        facts += ". Exact quotes by line number, repeats once with [xN]"
        counts = dict(self._counts())
        lines = (f"{n}: {quote}{counts.get(n, '')}" for n, quote in sorted(self.quotes.items()))
        return "\n".join([point(facts), *lines])

    def _unquoted_faults(self) -> int:
        unquoted = sum(self.quotes.keys().isdisjoint(fault.lines) for fault in self.reading.faults)
        return unquoted + self.reading.findings.unlisted

    def _counts(self) -> Iterator[tuple[int, str]]:
        """A message's last quote also stands for its lines that are left out."""
        for finding in self.reading.findings.distinct.values():
            quoted = [number for number in finding.lines if number in self.quotes]
            left = len(finding.lines) - len(quoted)
            if quoted and left and finding.identical:
                yield quoted[-1], f" [x{left + 1}]"
            elif quoted and left and finding.kind != "failure":
                yield quoted[-1], f" [+{left} like it]"


def _budget(reading: Reading) -> int:
    unexplained = reading.failed and not reading.explains_failure
    outcome = "unexplained" if unexplained else "failed" if reading.faults else "passed"
    share, least, most = _BUDGETS[outcome]
    return min(max(least, int(reading.log.size * share)), most)


def build_receipt(reading: Reading, limit: int) -> Receipt:
    receipt = Receipt(reading, {})
    for number in sorted(choose(reading, _budget(reading), limit)):
        text = reading.line(number).text
        receipt.add(number, excerpt(text.decode(errors="replace"), quote_bytes(text)))
    return receipt


def excerpt(line: str, room: int = QUOTE_BYTES) -> str:
    """Shorten a long line to its start, its end and its first mention of a fault."""
    line = line.strip() if line.startswith(" " * 9) else line
    if len(line) <= room:
        return line
    head, tail = room - 120, len(line) - 110
    found = None if _FAULT_WORD.search(line, 0, head) else _FAULT_WORD.search(line, head, tail)
    middle = [line[found.start() - 40 : found.start() + 160]] if found else []
    # A cut may fall inside an earlier gap, whose remains are not in the log.
    pieces = [line[: head - 210 if found else head], *middle, line[tail:]]
    return GAP.join(piece.strip(GAP) if GAP in line else piece for piece in pieces)
