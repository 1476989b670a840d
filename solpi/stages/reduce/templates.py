"""Group a log's lines by template, to tell its repetitive bulk from what is unusual in it.

Nothing here knows a tool or a word. A line's template is its indent, its opening, and those of its
words that many lines share: `test_a ... ok` and `test_b ... ok` have one, `test_c ... bad` another.
"""

import re
from array import array
from collections import Counter
from collections.abc import Hashable
from functools import cache
from itertools import chain

from solpi.stages.reduce.log import Log

RARE = 6
"""A template with fewer lines than this is rare."""
_SHARE = 5
"""A word is variable if the commonest word of its line is this many times as common."""
_END_BYTES = 100
_OPENING = re.compile(rb"\s{0,40}[^\w\s]{0,4}")
_WORD_BREAKS = bytes.maketrans(b":\"',()[]{}=", b" " * 11)


class Templates:
    """Each stretch of a large log is grouped by itself, which bounds the memory for words."""

    def __init__(self, log: Log) -> None:
        self._of_line, self._sizes = array("I", [0]), array("I", [0])
        for stretch in log.stretches():
            self._group(stretch.translate(None, b"0123456789").split(b"\n"))

    def of(self, number: int) -> int:
        """A number that the lines of one template share."""
        return self._of_line[number]

    def size(self, number: int) -> int:
        """How many lines share this line's template."""
        return self._sizes[self._of_line[number]]

    def _group(self, lines: list[bytes]) -> None:
        counts = Counter(lines)
        words = [_words(line) for line in counts]
        frequency = Counter(chain.from_iterable(words))
        common = {word for word, count in frequency.items() if count >= RARE}
        constant = cache(lambda words: _constant(words, frequency))
        known: dict[Hashable, int] = {}
        of_text = {}
        for (line, count), own in zip(counts.items(), words, strict=True):
            template = (_opening(line), constant(shared)) if (shared := own & common) else line
            of_text[line] = index = known.setdefault(template, len(self._sizes))
            if index == len(self._sizes):
                self._sizes.append(0)
            self._sizes[index] += count
        self._of_line.extend(map(of_text.__getitem__, lines))


def _words(line: bytes) -> frozenset[bytes]:
    ends = line if len(line) < 2 * _END_BYTES else line[:_END_BYTES] + line[-_END_BYTES:]
    return frozenset(ends.translate(_WORD_BREAKS).split())


def _constant(words: frozenset[bytes], frequency: Counter[bytes]) -> frozenset[bytes]:
    least = max(map(frequency.__getitem__, words)) / _SHARE
    return frozenset([word for word in words if frequency[word] >= least])


def _opening(line: bytes) -> bytes:
    """The indent, and any mark after it, which sets a line apart however rare the mark is."""
    return found[0] if (found := _OPENING.match(line)) else b""
