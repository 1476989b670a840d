"""Find the lines that may be quoted: what is unusual, the last step, and faults in their blocks."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, takewhile
from math import log2
from typing import NamedTuple

from solpi.stages.reduce.blocks import block
from solpi.stages.reduce.findings import Finding, without_location
from solpi.stages.reduce.ranks import Rank
from solpi.stages.reduce.reading import Line, Reading

_STEP_LINES, _UNUSUAL_LINES, _ROUTINE_LINES = 150, 300, 2_000
_MAX_HINTS, _HINTS_WITH_BLOCKS = 30, 8
_FEW_FAULTS, _MAX_OCCURRENCES = 40, 300


class Candidate(NamedTuple):
    """A line that may be quoted."""

    rank: float
    number: int
    lead: int = 0
    """The line that this one is context for. The two are quoted together."""


def candidates(reading: Reading) -> Iterator[Candidate]:
    yield from _unusual(reading)
    yield from _ending(reading)
    yield from _faults(reading)
    yield from _hints(reading, "trouble", Rank.TROUBLE)
    yield from _hints(reading, "warning", Rank.WARNING)
    if reading.failed and not reading.names_a_fault:
        yield from _last_step(reading)
        yield from _routine(reading)


def _in_turn(lines: Iterable[Line], rank: float, bytes_per_rank: int) -> Iterator[Candidate]:
    """Ranks rise with the bytes taken, so that no one source of lines can take the whole budget."""
    for line in lines:
        yield Candidate(rank, line.number)
        rank += min(len(line.text), 400) / bytes_per_rank


def _unusual(reading: Reading) -> Iterator[Candidate]:
    """Lines of rare templates, from the exit back. Once a fault is named, only in the last step."""
    end = reading.last_step.stop
    everywhere = chain(range(end - 1, 0, -1), range(end, reading.log.count + 1))
    numbers = reversed(reading.last_step) if reading.names_a_fault else everywhere
    lines = reading.lines(filter(reading.is_rare, numbers))
    unknown = (line for line in lines if line.kind in ("plain", "trouble", "detail"))
    wanted = (line for line in islice(unknown, _UNUSUAL_LINES) if not line.in_library)
    return _in_turn(wanted, Rank.UNUSUAL, 1000)


def _ending(reading: Reading) -> Iterator[Candidate]:
    findings = reading.findings
    exits = (finding.lines[0] for finding in findings.of("exit")[-5:])
    last = [line.number for line in reading.above(reading.log.count + 1, 20)]
    for number in chain(findings.summaries, exits, last[:2]):
        yield Candidate(Rank.SUMMARY, number)
    if not reading.faults:
        yield from (Candidate(Rank.ENDING, number) for number in last[2:6])


def _last_step(reading: Reading) -> Iterator[Candidate]:
    """What was printed just before the exit, where even a plain list may be the cause."""
    lines = reading.above(reading.last_step.stop, min(len(reading.last_step), _STEP_LINES))
    output = takewhile(lambda line: line.kind != "passed", lines)
    listed = (line for line in output if reading.templates.size(line.number) < _STEP_LINES)
    return _in_turn(listed, Rank.LAST_STEP, 2000)


def _routine(reading: Reading) -> Iterator[Candidate]:
    """The bulk itself may be the faults: each different message, the smaller templates first."""
    messages: dict[bytes, Line] = {}
    for line in reading.lines(reading.last_step[-_ROUTINE_LINES:]):
        if line.kind != "passed" and not line.in_library:
            messages.setdefault(without_location(line.text[:1000]), line)
    size = reading.templates.size
    lines = sorted(messages.values(), key=lambda line: (size(line.number), -line.number))
    yield from _in_turn((line for line in lines if line.has_place), Rank.UNUSUAL, 3000)
    minor = (line for line in lines if size(line.number) < _STEP_LINES)
    yield from _in_turn(minor, Rank.ROUTINE, 1000)


def _faults(reading: Reading) -> Iterator[Candidate]:
    faults = reading.faults
    few = sum(len(fault.lines) for fault in faults if fault.kind != "failure") <= _FEW_FAULTS
    for index, fault in enumerate(faults):
        # Rank from both ends inwards, so that the first and last faults survive a limit.
        depth = min(index, len(faults) - 1 - index) / len(faults)
        for repeat, number in enumerate(_occurrences(reading, fault)):
            later = depth if few or not repeat else depth + Rank.MANY_REPEATS + log2(repeat)
            if not repeat or fault.kind != "failure":
                yield Candidate(Rank.FAULT + later, number)
            yield from (Candidate(r + later, line, number) for r, line in block(reading, number))
    for fault in faults[:1] + faults[-3:]:
        earlier = [number for number in reading.findings.commands if number < fault.lines[0]]
        yield from (Candidate(Rank.PLACE, number) for number in earlier[-1:])


def _occurrences(reading: Reading, fault: Finding) -> Iterable[int]:
    numbers = fault.lines[: max(2, min(_FEW_FAULTS, _MAX_OCCURRENCES // len(reading.faults)))]
    if fault.kind == "failure":  # A test may be named in passing, and again with its error.
        return sorted(numbers, key=lambda n: -len(reading.line(n).text.split()))
    return numbers


def _hints(reading: Reading, kind: str, rank: float) -> Iterator[Candidate]:
    """The latest first, since a job stops soon after its cause."""
    numbers = [finding.lines[0] for finding in reading.findings.of(kind)]
    if kind == "trouble":  # In the bulk, such words are in the names of tests that passed.
        numbers = [number for number in numbers if not reading.is_bulk(number)]
    for index, number in enumerate(reversed(numbers[-_MAX_HINTS:]), 1):
        yield Candidate(own := rank + log2(index), number)
        if index <= _HINTS_WITH_BLOCKS:
            yield from (Candidate(own + r / 2, line, number) for r, line in block(reading, number))
