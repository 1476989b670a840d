"""Find runs of lines that the model has before it already."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from solpi import Call, Item, Reply, Result
from solpi.stages.tighten.layout import bare
from solpi.toolkit.text import strings

_SEED = 4
"""A run is looked up by its first lines."""
_LEAST_CHARACTERS = 600


class Source(NamedTuple):
    call: Call
    lines: Sequence[str]
    written: bool
    """Whether the model wrote it in that call, and did not get it back."""


class Repeat(NamedTuple):
    start: int
    stop: int
    source: Source


class Seen:
    """Follows a view. Each item is indexed once, until a rewrite."""

    def __init__(self) -> None:
        self._items: Sequence[Item] = ()
        self._calls: dict[str, Call] = {}
        self._ids: Counter[str] = Counter()
        self._places: dict[tuple[str, ...], tuple[Source, int]] = {}

    def follow(self, items: Sequence[Item]) -> None:
        known = len(self._items)
        if items[:known] != self._items:
            known, self._places, self._ids = 0, {}, Counter()
        self._items = items
        for source in (source for item in items[known:] for source in self._sources(item)):
            for at in range(len(source.lines) - _SEED + 1):
                self._places[tuple(source.lines[at : at + _SEED])] = source, at

    def _sources(self, item: Item) -> Iterator[Source]:
        if isinstance(item, Reply):
            self._calls = {call.id: call for call in item.calls}
            self._ids.update(call.id for call in item.calls)
            for call in item.calls:
                yield from (Source(call, text.split("\n"), True) for _, text in strings(call.args))
        elif isinstance(item, Result) and (answered := self._calls.get(item.call_id)):
            yield from (Source(answered, bare(p.text.split("\n")), False) for p in item.parts)

    def repeats(self, lines: Sequence[str]) -> Iterator[Repeat]:
        start = 0
        while start < len(lines):
            stop = start + 1
            if place := self._places.get(tuple(lines[start : start + _SEED])):
                source, shift = place[0], place[1] - start
                end = min(len(lines), len(source.lines) - shift)
                stop = next(
                    (n for n in range(start, end) if lines[n] != source.lines[n + shift]), end
                )
                # A source is kept by its call's id, which some servers give out again.
                unique = self._ids[source.call.id] == 1
                if unique and sum(map(len, lines[start:stop])) >= _LEAST_CHARACTERS:
                    yield Repeat(start, stop, source)
            start = stop
