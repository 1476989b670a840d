"""Find the numbers in a scene's text, and rewrite the text with other values."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_LITERAL = rf"(?<![\w.])(?P<number>{NUMBER})(?![\w.])"
_BEFORE_SIGN = re.compile(r"(?:^|[-+*/(\[{<,=:]|\b(?:return|else|in|rgb|angle|rotate))\s*-$")
_LABEL = re.compile(r"""(\w+)["']?\s*[=:](?!=)""")

# Where literals are not measurements: comments, strings, indices, counts and idioms like `/ 2`.
_NOT_MEASUREMENTS = (
    r"#.*",
    r"\"\"\"(?s:.*?)\"\"\"|'''(?s:.*?)'''",
    r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""",
    r"(?<=[\w\])])\[[-\d: ]+\]",
    r"\brange\([^()]*\)",
    r"(?:\*\*|[=!]=|%) *\d+\b",
    r"[*/] *2(?:\.0)?(?![\w.])|(?<=[\w)]) *[-+] *1(?![\w.])|\bin *[(\[]-1, *\+?1[)\]]",
    r"\b(?:vertices|\w*segments|ring_count|\w*subdivisions|\w*samples|\w*levels|seed) *[=(] *\d+",
)


@dataclass(frozen=True)
class Number:
    start: int
    stop: int
    value: float
    line: int
    label: str
    """The variable, keyword or attribute that it is assigned to."""
    step: float
    """A small but visible change, for finite differences."""
    low: float = -math.inf
    high: float = math.inf
    channel: int | None = None
    """0, 1 or 2 in a colour such as `#ff8000`, which is three numbers with one span."""


def colour_at(start: int, stop: int, levels: Sequence[int], line: int, label: str) -> list[Number]:
    return [Number(start, stop, v, line, label, 12, 0, 255, c) for c, v in enumerate(levels[:3])]


def in_code(text: str, skipped: str) -> Iterator[Number]:
    """The literals of a programming language, outside what the pattern `skipped` matches."""
    line, counted = 1, 0
    colour = r"""(?<=["'])(?P<colour>#[0-9a-fA-F]{6})["']"""
    for found in re.finditer(rf"""["']{colour}|{skipped}|{_LITERAL}""", text):
        if not found.lastgroup:
            continue
        start, stop = found.span(found.lastgroup)
        line, counted = line + text.count("\n", counted, start), start
        before = text[max(0, start - 200) : start].rpartition("\n")[2]
        label = _label(before)
        if found["colour"]:
            yield from colour_at(start, stop, bytes.fromhex(found["colour"][1:]), line, label)
        else:
            if _BEFORE_SIGN.search(before):
                start -= 1
            value = float(text[start:stop])
            yield Number(start, stop, value, line, label, max(0.03, 0.03 * abs(value)))


def in_python(text: str) -> list[Number]:
    return list(in_code(text, "|".join(_NOT_MEASUREMENTS)))


def _label(before: str) -> str:
    """The name assigned to after `before`. In `width, depth = 1, 2` each number has its own."""
    if several := re.fullmatch(r"\s*(\w+(?:, *\w+)+) *=([^=(\[]*)", before):
        return "".join(several[1].split(",")[several[2].count(",") :][:1]).strip()
    return "".join(_LABEL.findall(before)[-1:])


def rewritten(text: str, numbers: Sequence[Number], values: Sequence[float]) -> str:
    """Only the numbers that changed are touched."""
    pieces, done = [], 0
    for index, (number, value) in enumerate(zip(numbers, values, strict=True)):
        if value == number.value or number.start < done:
            continue
        if number.channel is None:
            new = _written(value, text[number.start : number.stop])
        else:
            first = index - number.channel
            new = "#" + bytes(round(level) for level in values[first : first + 3]).hex()
        # In a path such as "10-20", the sign was all that kept two numbers apart.
        gap = " " if text[number.start - 1 : number.start].isdigit() and new[0] != "-" else ""
        pieces += [text[done : number.start], gap, new]
        done = number.stop
    return "".join([*pieces, text[done:]])


def _written(value: float, old: str) -> str:
    new = f"{round(value, 7) + 0.0:.7f}".rstrip("0")
    if not new.endswith("."):
        return new
    return f"{new}0" if "." in old else new[:-1]
