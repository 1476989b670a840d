"""Find the lines that belong with a fault: its message, its values and where it happened."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice, takewhile

from solpi.stages.reduce.line_kinds import FAULTS
from solpi.stages.reduce.ranks import Rank
from solpi.stages.reduce.reading import Line, Reading

_LINES_BELOW, _LINES_ABOVE, _LINES_TO_HEADING = 80, 12, 1000
_ALIKE = 3
"""How many lines of bulk, or asides, a block takes before it has seen enough of their kind."""
_ENDS_BLOCK = frozenset((*FAULTS, "warning", "summary", "passed", "exit"))


def block(reading: Reading, lead: int) -> Iterator[tuple[float, int]]:
    """Yield the rank and number of each line that belongs with the line `lead`."""
    below = list(takewhile(_in_block, reading.below(lead, _LINES_BELOW)))
    above = list(takewhile(_in_block, reading.above(lead, _LINES_ABOVE)))
    yield from ((Rank.PLACE, line.number) for line in _places(reading, lead, above, below))
    yield from _outwards(reading, below, Rank.BELOW, Rank.PER_LINE_BELOW)
    yield from _outwards(reading, above, Rank.ABOVE, Rank.PER_LINE_ABOVE)


def _in_block(line: Line) -> bool:
    return line.kind not in _ENDS_BLOCK


def _places(reading: Reading, lead: int, above: list[Line], below: list[Line]) -> Iterator[Line]:
    """The nearest lines that say where a fault is, in the project's own code if any does."""
    line = reading.line(lead)
    if line.has_place and line.text[:1].isspace() and line.text.lstrip()[:1].isdigit():
        # The file's name is the heading of the list.
        lines = reading.above(lead, _LINES_TO_HEADING)
        yield from islice((line for line in lines if not line.text[:1].isspace()), 1)
    if not line.has_place or line.in_library:
        for side in (below, above):
            places = (line for line in side if line.has_place)
            yield from sorted(places, key=lambda line: line.in_library)[:1]


def _outwards(
    reading: Reading, lines: list[Line], rank: float, step: float
) -> Iterator[tuple[float, int]]:
    """Each line ranks after the last. The log's bulk is skipped, once it is clear that it is."""
    seen: Counter[int | str] = Counter()
    for line in lines:
        aside = line.kind == "source" or line.in_library
        seen[sort := line.kind if aside else reading.templates.of(line.number)] += 1
        if aside and seen[sort] <= _ALIKE:
            yield rank + Rank.PER_ASIDE * seen[sort], line.number
        elif not aside and (
            line.has_place or seen[sort] < _ALIKE or not reading.is_bulk(line.number)
        ):
            yield rank, line.number
            rank += step
