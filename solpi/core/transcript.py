"""The immutable items of a conversation, in no provider's format."""

import hashlib
import math
import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any, Literal, Self

import msgspec

Role = Literal["shell", "read", "search", "edit", "write", "plan", "other"]

BYTES_PER_TOKEN = 3.0
"""Between Claude's 2.6 and GPT's 3.4. A view corrects it from the usage that is reported."""


class Value(msgspec.Struct, frozen=True, omit_defaults=True):
    """An immutable record."""

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return msgspec.structs.replace(self, **changes)


class Image:
    """An encoded picture. Not a `Value`, so that the log can store its bytes as a blob."""

    def __init__(self, data: bytes, media_type: str, width: int, height: int) -> None:
        self.data, self.media_type, self.width, self.height = data, media_type, width, height

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Image) and self.data == other.data

    def __hash__(self) -> int:
        return hash(self.data)

    def __repr__(self) -> str:
        return f"Image({self.media_type}, {self.width}x{self.height})"


class Part(Value, frozen=True):
    """One piece of a tool result. Bytes that are not UTF-8 arrive as surrogate escapes."""

    text: str = ""
    image: Image | None = None
    role: Role = "other"
    tool: str = ""
    command: str | None = None
    paths: tuple[str, ...] = ()
    exit_code: int | None = None
    failed: bool = False
    heading: str = ""
    """A line above the text, for a part that the call itself does not explain."""
    gist: str = ""
    """A line that stays in the history when the rest is packed, folded or summed up."""
    details: dict[str, Any] = {}
    """JSON for programs, such as the report. The model does not see it."""
    ending: str = ""
    """How a command ended, where the exit code does not tell: a signal or a timeout."""
    pinned: bool = False
    from_user: bool = False
    """An answer or a refusal: the user's words, although they arrive as a result."""
    handle: str | None = None
    """Set when this part stands in for an original."""
    unreduced: str | None = None
    """The handle of the text that a stage shortened before it was first sent."""

    @property
    def status(self) -> str:
        code = "" if self.exit_code is None else f"exit code {self.exit_code}"
        return ", ".join(filter(None, [self.ending, code]))

    @property
    def shown(self) -> str:
        """The text as the model reads it."""
        status = self.status and f"[{self.status}]"
        text = self.text.removesuffix("\n") if status else self.text
        return "\n".join(filter(None, [self.heading, text, status, self.gist]))


class Call(Value, frozen=True):
    id: str
    name: str
    args: dict[str, Any] = {}
    role: Role = "other"
    command: str | None = None
    paths: tuple[str, ...] = ()


class Usage(Value, frozen=True):
    """Tokens of one request. `prompt` includes those read from and written to the cache."""

    prompt: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0


def dollars(cost: float | None) -> str:
    return "unpriced" if cost is None else f"${cost:.4f}"


class User(Value, frozen=True, tag="user"):
    text: str
    images: tuple[Image, ...] = ()


class Reply(Value, frozen=True, tag="reply"):
    text: str = ""
    calls: tuple[Call, ...] = ()
    usage: Usage = Usage()
    cost_usd: float | None = None
    cut_off: bool = False
    pinned: bool = False
    """Set if it holds blocks that solpi does not read, and so could not give back."""
    thinking_bytes: int = 0
    """The size of the reasoning that goes back with it."""
    native: Any = None
    """The provider's own form, with thinking and signatures. It goes back untouched."""


class Result(Value, frozen=True, tag="result"):
    call_id: str
    parts: tuple[Part, ...]

    @property
    def failed(self) -> bool:
        return any(part.failed for part in self.parts)


class Notice(Value, frozen=True, tag="notice"):
    """Text from solpi itself, such as what stands in for folded turns."""

    text: str
    parts: tuple[Part, ...] = ()
    """What stages added to a user's message."""


Item = User | Reply | Result | Notice
Content = str | Image


class ToolSpec(Value, frozen=True):
    """What the model is told of a tool."""

    name: str
    description: str
    schema: dict[str, Any]


@dataclass(frozen=True)
class Request:
    """All that a model is sent."""

    system: str
    tools: tuple[ToolSpec, ...]
    items: tuple[Item, ...] = field(repr=False)
    breakpoints: tuple[int, ...] = ()
    """Counts of leading items that should be cached on their own, for a rewrite to build on."""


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


def tokens(content: Content) -> float:
    """An estimate, before calibration."""
    if isinstance(content, Image):
        patch = 28 * max(1, content.width / 1568, content.height / 1568)
        return math.ceil(content.width / patch) * math.ceil(content.height / patch)
    return len(content if content.isascii() else to_bytes(content)) / BYTES_PER_TOKEN


def tokens_of(items: Sequence[Item]) -> float:
    size = sum(map(tokens, contents(items)))
    for item in items:
        if isinstance(item, Reply):
            size += item.thinking_bytes / BYTES_PER_TOKEN
    return size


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


def shared_prefix(one: Sequence[Item], other: Sequence[Item]) -> int:
    """How many leading items are the very same objects."""
    return sum(takewhile(bool, map(operator.is_, one, other)))


def chain(parent: str, item: Item) -> str:
    """The key of `item` after `parent`. It covers content alone: hosts rewrite ids and usage."""
    digest = hashlib.sha256(f"{parent}{type(item).__name__}".encode())
    for piece in contents([item]):
        digest.update(hashlib.sha256(to_bytes(piece)).digest())
    return digest.hexdigest()[:32]
