"""Read the texts and images of items, and hash them."""

import hashlib
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile
from typing import Any

import msgspec

from solpi.core.transcript import Call, Content, Image, Item, Notice, Part, Reply, Result, User

TELLING_LINE = 20
"""The characters that it takes to tell a line of a file from others."""


def to_bytes(content: Content) -> bytes:
    return content.encode("utf-8", "surrogateescape") if isinstance(content, str) else content.data


def to_text(data: bytes) -> str:
    """Text from which `to_bytes` gives back the same bytes."""
    return data.decode("utf-8", "surrogateescape")


def valid_text(text: str) -> str:
    """Text that JSON can carry: each byte that was not UTF-8 becomes U+FFFD."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def contents(items: Iterable[Item]) -> Iterator[Content]:
    """Every text and image in `items`, in order."""
    for item in items:
        pieces: list[Content | None]
        if isinstance(item, Result | Notice):
            pieces = [item.text] if isinstance(item, Notice) else []
            pieces += [piece for part in item.parts for piece in (part.text, part.image)]
        elif isinstance(item, Reply):
            pieces = [item.text, *map(call_text, item.calls)]
        else:
            pieces = [item.text, *item.images]
        yield from filter(None, pieces)


def images_of(item: Item) -> list[Image]:
    if isinstance(item, Result | Notice):
        return [part.image for part in item.parts if part.image]
    return list(item.images) if isinstance(item, User) else []


def call_text(call: Call) -> str:
    return f"{call.name} {msgspec.json.encode(call.args, order='sorted').decode()}"


def text_of(items: Iterable[Item]) -> str:
    return "\n".join(piece for piece in contents(items) if isinstance(piece, str))


def strings(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Each text in a call's arguments, with the key that it stands under."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from strings(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from strings(inner, key)


def raw_text(item: Item) -> str:
    """With a call's arguments as they read, not as JSON spells them."""
    if isinstance(item, Reply):
        arguments = (text for call in item.calls for _, text in strings(call.args))
        return "\n".join([item.text, *arguments])
    return text_of([item])


def quoted_lines(call: Call) -> list[str]:
    """The longer lines of the old text that an edit quotes, also in a patch."""
    lines: list[str] = []
    for key, text in strings(call.args) if call.role == "edit" else ():
        if key.startswith("old"):
            lines += text.split("\n")
        elif "*** Update File:" in text:
            lines += re.findall(r"(?m)^[- ](.*)", text)
    return [line for line in map(str.strip, lines) if len(line) >= TELLING_LINE]


def shared_prefix(one: Sequence[Item], other: Sequence[Item]) -> int:
    """How many leading items are the very same objects."""
    return sum(takewhile(bool, map(operator.is_, one, other)))


def chain(parent: str, item: Item) -> str:
    """The key of `item` after `parent`. It covers content alone: hosts rewrite ids and usage."""
    digest = hashlib.sha256(f"{parent}{type(item).__name__}".encode())
    for piece in contents([item]):
        digest.update(hashlib.sha256(to_bytes(piece)).digest())
    return digest.hexdigest()[:32]


def shown_text(parts: Iterable[Part]) -> str:
    """The text that the model reads for `parts`."""
    return "\n".join(filter(None, (part.shown for part in parts)))


def mapped(value: Any, change: Callable[[str], str], *, keys: bool = True) -> Any:
    """JSON data with each text changed."""
    if isinstance(value, dict):
        name = change if keys else str
        return {name(str(key)): mapped(inner, change, keys=keys) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [mapped(inner, change, keys=keys) for inner in value]
    return change(value) if isinstance(value, str) else value
