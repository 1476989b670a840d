"""Parse a stylesheet into rules, and find the place of each value in its text."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import tinycss2
from tinycss2.color3 import parse_color

from solpi_visual.pages import notations
from solpi_visual.pages.notations import NUMBER, SPACES, Rgb
from solpi_visual.pages.values import (
    UNITS,
    Amount,
    Choice,
    Colour,
    Declaration,
    Rule,
    Sheet,
    Value,
)

_GROUPS = ("media", "supports", "layer", "container", "scope", "starting-style")
_UNSEEN = re.compile(
    r"transition|animation|z-index|^order$|content|font-family|counter|grid-(row|column|area)|^-"
)
_LENGTHS = re.compile(r"margin|padding|gap|radius|spacing|shadow|^(top|left|right|bottom|inset)$")
_WEIGHTS = tuple(str(weight) for weight in range(300, 1000, 100))
_CHOICES = {
    "font-weight": (*_WEIGHTS, "normal", "bold", "bolder", "lighter", "100", "200"),
    "font-style": ("normal", "italic"),
    "text-align": ("left", "center", "right", "justify"),
    "text-transform": ("none", "uppercase", "capitalize"),
    "justify-content": ("flex-start", "center", "flex-end", "space-between", "space-around"),
    "align-items": ("flex-start", "center", "flex-end", "baseline", "stretch"),
}
_FUNCTION = re.compile(
    rf"(?:{'|'.join(SPACES)})a?\(\s*{NUMBER}(?:[\s,]+{NUMBER}){{2}}(?=\s*[,/)])", re.IGNORECASE
)
_BARE_LEVELS = re.compile(r"(\d{1,3})[, ] *(\d{1,3})[, ] *(\d{1,3})(?=\s*[;}])")


class Parsed:
    def __init__(self, sheet: Sheet, inline: bool = False) -> None:
        """An `inline` sheet is the text of a `style` attribute."""
        self.sheet, text = sheet, sheet.text.replace("\ufeff", " ")
        self._line_starts = [0, *(end.end() for end in re.finditer(r"\r\n|[\r\n\f]", text))]
        self.blocks: list[tuple[str, Any]] = (
            [("", text)] if inline else list(_blocks(tinycss2.parse_stylesheet(text), False))
        )
        """The selector and the content of each rule."""

    def rule(self, selector: str, content: Any, number: int) -> Rule:
        rule = Rule(self.sheet, selector, number)
        for item in tinycss2.parse_blocks_contents(content):
            if item.type == "declaration":
                line = self.sheet.first_line + item.source_line - 1
                found = Declaration(rule, item.name, line, " !important" * item.important)
                found.pieces.extend(self._pieces(found, item.value))
                rule.declarations.append(found)
        return rule

    def _start(self, token: Any) -> int:
        return int(self._line_starts[token.source_line - 1] + token.source_column - 1)

    def _pieces(self, owner: Declaration, tokens: Sequence[Any]) -> Iterator[str | Value]:
        """Split tokens into values, and the text between them."""
        done = 0
        for token in tokens:
            if (start := self._start(token)) < done:
                continue
            if value := self._value(owner, token, start):
                done = start + len(value.text)
                yield value
                if token.type == "function":
                    rest = [each for each in token.arguments if self._start(each) >= done]
                    yield from (*self._pieces(owner, rest), ")")
            elif token.type == "function" and token.lower_name != "url":
                yield from (f"{token.name}(", *self._pieces(owner, token.arguments), ")")
            else:
                yield token.serialize()

    def _value(self, owner: Declaration, token: Any, start: int) -> Value | None:
        name, text = owner.name.lower(), self.sheet.text
        if _UNSEEN.search(name.removeprefix("--")) and name not in _CHOICES:
            return None
        if token.type == "function":
            found = _FUNCTION.match(text, start)
            rgb = found and notations.read(found[0])
            return Colour(owner, start, found[0], rgb) if found and rgb else None
        if name.startswith("--") and (found := _BARE_LEVELS.match(text, start)):
            return Colour(owner, start, found[0], tuple(min(255, int(v)) for v in found.groups()))
        written = f"#{token.value}" if token.type == "hash" else token.serialize()
        return _simple(owner, token, start, written) if text.startswith(written, start) else None


def _simple(owner: Declaration, token: Any, start: int, text: str) -> Value | None:
    name = owner.name.lower()
    for kind, options in _CHOICES.items():
        if text in options and name.endswith(kind):
            return Choice(
                owner, start, text, _weights(owner.rule.sheet) if kind == "font-weight" else options
            )
    if token.type in ("hash", "ident"):
        rgb = _rgb(text[: 4 if len(text) == 5 else 7] if text[0] == "#" else text)
        return Colour(owner, start, text, rgb) if rgb else None
    if token.type not in ("number", "dimension", "percentage"):
        return None
    unit = text.removeprefix(token.representation) or "px" * bool(
        token.value == 0 and _LENGTHS.search(name)
    )
    switch = not (unit or token.value)  # Such as the zeros of `flex`.
    return Amount(owner, start, text, token.value, unit) if unit in UNITS and not switch else None


@lru_cache(maxsize=8)
def _weights(sheet: Sheet) -> tuple[str, ...]:
    """As words, where the sheet mostly has them so."""
    uses = Counter(re.findall(r"font-weight:\s*(\w+)", sheet.text))
    words = {"400": "normal", "700": "bold"} if uses["bold"] > uses["700"] else {}
    return tuple(words.get(weight, weight) for weight in _WEIGHTS)


def _rgb(text: str) -> Rgb | None:
    colour = parse_color(text)
    if not isinstance(colour, tuple) or not colour[3]:
        return None
    return tuple(min(255, round(255 * level)) for level in colour[:3])


def _blocks(nodes: Sequence[Any], nested: bool) -> Iterator[tuple[str, Any]]:
    for node in nodes:
        if node.type == "qualified-rule":
            words = tinycss2.serialize(t for t in node.prelude if t.type != "comment").split()
            parts = " ".join(words).split(",")
            # As the browser writes a nested selector.
            parts = [f"& {p}" if nested and "&" not in p else p for p in parts]
            yield ",".join(parts), node.content
            if any(token.type == "{} block" for token in node.content):
                yield from _blocks(tinycss2.parse_blocks_contents(node.content), True)
        elif node.type == "at-rule" and node.lower_at_keyword in _GROUPS and node.content:
            yield from _blocks(tinycss2.parse_blocks_contents(node.content), nested)


def colours_in(text: str) -> Iterator[Rgb]:
    return filter(None, map(_rgb, set(re.findall(r"#(?:[0-9a-fA-F]{3}){1,2}\b", text))))


def amounts_in(text: str) -> Iterator[tuple[str, float]]:
    for digits, unit in set(re.findall(r"(?<![\w#.])(\d*\.?\d+)([a-z%]*)", text)):
        yield unit, float(digits)
