"""The immutable items of a conversation, in no provider's format."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

import msgspec

from solpi.core.errors import Refused, describe
from solpi.core.frozen import frozen

Role = Literal["shell", "read", "search", "edit", "write", "plan", "other"]
Source = Literal["result", "user", "prompt", "reply", "stage"]

Extent = Literal["prompt", "all"]
"""A part of a request. The prompt includes the tools."""

POLL_ID = "call_solpi_poll_"
EDITING: tuple[Role, ...] = ("edit", "write")
"""The roles of the calls that change a file."""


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
    """Recalls the original, if this part leaves some of it out."""
    unreduced: str | None = None
    """The handle of the text that a stage shortened before it was first sent."""
    shortened_by: str = ""
    """The id of that stage."""
    added_by: str = ""
    """The id of the stage that added this part, if no tool returned it."""
    saves_request: bool = False
    """Whether the model would otherwise have spent a request on getting it."""
    from_sub_agent: bool = False
    """A sub-agent's report. It took many requests, and no command gives it again."""
    source: Source = "result"
    """Where the text comes from. Only guards see any other than a tool's result."""
    unclassified: bool = False
    """Set if nothing is known of the tool, so that the text could be anything."""
    preamble: str = ""
    """The start of `text` that an agent put before a command's own output."""
    short_preamble: str = ""
    """The same without the lines that tell the model nothing. It may stand in its place."""
    idle: bool = False
    """Set if it answers a poll, and says only that the command is still running."""
    repeats: tuple[str, ...] = ()
    """The ids of calls whose text it refers to. They are kept for as long as it is."""

    @classmethod
    def of_error(cls, error: Exception) -> Self:
        """A failure that the model can read. A refusal counts as the user's words."""
        return cls(f"Error: {describe(error)}", failed=True, from_user=isinstance(error, Refused))

    @property
    def output(self) -> str:
        """The text without either preamble."""
        whole = self.preamble and self.text.startswith(self.preamble)
        return self.text.removeprefix(self.preamble if whole else self.short_preamble)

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
    known: bool = False
    """Set if the role `other` is what the tool is known to have, and not a lack of knowledge."""

    def __post_init__(self) -> None:
        msgspec.structs.force_setattr(self, "args", frozen(self.args))

    def replace(self, **changes: Any) -> Self:
        return type(self)(**msgspec.structs.asdict(self) | changes)


class Usage(Value, frozen=True):
    """Tokens of one request. `prompt` includes those read from and written to the cache."""

    prompt: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    long_write: int = 0
    """The part of `cache_write` that is kept for the longer of two lifetimes."""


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
    masked: bool = False
    """Set if a guard changed its text or arguments, which are then not what the model wrote."""
    native: Any = None
    """The provider's own form, with thinking and signatures. It goes back untouched."""

    @property
    def is_poll(self) -> bool:
        """Whether solpi made it, to go on waiting for a command without a request."""
        return any(call.id.startswith(POLL_ID) for call in self.calls)


class Result(Value, frozen=True, tag="result"):
    call_id: str
    parts: tuple[Part, ...]

    @property
    def failed(self) -> bool:
        return any(part.failed for part in self.parts)


class Digest(Value, frozen=True):
    """The facts of folded history that a later summary must carry over."""

    handle: str = ""
    """Recalls the items that were folded."""
    summary: tuple[str, ...] = ()
    progress: tuple[str, ...] = ()
    answers: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    """The files that were edited or written."""
    findings: tuple[str, ...] = ()
    """What the model said beside its calls."""


class Notice(Value, frozen=True, tag="notice"):
    """Text in the user's role that the user did not write."""

    text: str
    parts: tuple[Part, ...] = ()
    """What stages added to a user's message."""
    digest: Digest | None = None
    """Set if the notice stands in for folded history."""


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
    lasting: Extent | None = None
    """If set, this much is cached for the provider's long lifetime, and the rest for its short."""


def dollars(cost: float | None) -> str:
    return "unpriced" if cost is None else f"${cost:.4f}"
