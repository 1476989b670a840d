"""Turn a log into a receipt. It quotes and counts, and never diagnoses."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from solpi.stages.reduce.findings import scan
from solpi.stages.reduce.line_kinds import LineKinds
from solpi.stages.reduce.log import GAP, Log
from solpi.stages.reduce.selection import QUOTE_BYTES, Selector

_CONTEXT_SHARE = 0.16
"""The budget for context as a share of the log's size, clamped to the byte ranges below."""
_FAILED_BUDGET, _PASSED_BUDGET = (1_800, 9_000), (500, 1_500)
_FAULT_WORD = re.compile(r"(?i)error|fatal|fail|panic")
_ONLY_STATUS = re.compile(rb"(?i)exit(ed)?( with)? (code|status)|\*\*\* .*Error \d+$")


@dataclass
class Receipt:
    log: Log
    quotes: dict[int, str]
    repeats: Mapping[int, int]
    unquoted_faults: int
    explains_failure: bool
    looks_like_log: bool

    def add(self, number: int, quote: str) -> bool:
        if new := number not in self.quotes and self.log.holds(number, quote):
            self.quotes[number] = quote
        return new

    def text(self, status: str, point: Callable[[str], str]) -> str:
        left = self.log.count - len(self.quotes)
        facts = f"{status}; receipt of {self.log.count:,} lines, {left:,} left out"
        if self.unquoted_faults:
            facts += f", among them {self.unquoted_faults:,} MORE distinct failures or errors"
        facts += ". Exact quotes by line number, repeats once with [xN]"
        lines = (
            f"{number}: {quote}" + (f" [x{self.repeats[number]}]" if number in self.repeats else "")
            for number, quote in sorted(self.quotes.items())
        )
        return "\n".join([point(facts), *lines])


def build_receipt(log: Log, line_kinds: LineKinds, failed: bool, limit: int) -> Receipt:
    findings = scan(log, line_kinds)
    selector = Selector(log, line_kinds, findings, failed)
    least, most = _FAILED_BUDGET if failed else _PASSED_BUDGET
    chosen = selector.choose(min(max(least, int(log.size * _CONTEXT_SHARE)), most, limit), limit)
    shown = {
        f.lines[0]: next((n for n in f.lines if n in chosen), 0) for f in findings.distinct.values()
    }
    counted = (f for f in findings.distinct.values() if f.count > 1 and f.kind != "failure")
    causes = (
        selector.line(fault.lines[0])[1] for fault in selector.faults if fault.kind != "warning"
    )
    receipt = Receipt(
        log,
        quotes={},
        repeats={shown[finding.lines[0]]: finding.count for finding in counted},
        unquoted_faults=findings.unlisted + sum(not shown[f.lines[0]] for f in selector.faults),
        explains_failure=any(not _ONLY_STATUS.search(line) for line in causes)
        or bool(findings.summaries and selector.faults),
        looks_like_log=any(number > log.count - 10 for number in findings.summaries),
    )
    for number in sorted(chosen):
        receipt.add(number, excerpt(selector.line(number)[1].decode(errors="replace")))
    return receipt


def excerpt(line: str) -> str:
    """Shorten a long line to its start, its end and its first mention of a fault."""
    line = line.strip() if line.startswith(" " * 9) else line
    if len(line) <= QUOTE_BYTES:
        return line
    head, tail = QUOTE_BYTES - 120, len(line) - 110
    found = None if _FAULT_WORD.search(line, 0, head) else _FAULT_WORD.search(line, head, tail)
    if found:
        return GAP.join([line[:90], line[found.start() - 40 : found.start() + 160], line[tail:]])
    return GAP.join([line[:head], line[tail:]])
