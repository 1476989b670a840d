"""What a session's log can say. Changing these changes the stored format."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from solpi.core.transcript import Extent, Item, Part, ToolSpec, Usage, Value

FORMAT = 2


class Entry(Value, frozen=True, kw_only=True):
    at: str = ""
    """The point of the hash chain that the record is attached to."""
    time: float = 0.0


class Started(Entry, frozen=True, tag="started"):
    """A host took up the session, with the choices that a later resume inherits."""

    root: str
    pipeline: str | None = None
    model: str | None = None
    base_url: str | None = None
    effort: str | None = None
    pid: int | None = None
    guards: str = ""
    """A hash of the guards and their options."""
    agent: str = ""
    """The other agent whose session this is, if known."""


class Setup(Entry, frozen=True, tag="setup"):
    """The prompt and tools, which stay as they are for the whole session."""

    system: str
    tools: tuple[ToolSpec, ...]
    own_bytes: int = 0
    """How much of them the pipeline added."""

    @property
    def size(self) -> int:
        return len(self.system.encode()) + len(msgspec.json.encode(self.tools))


class Added(Entry, frozen=True, tag="added"):
    key: str
    item: Item


class Attached(Entry, frozen=True, tag="attached"):
    """Parts that a stage added to the newest result, before the model saw it."""

    parts: tuple[Part, ...]


class Intent(Entry, frozen=True, tag="intent"):
    """The next unanswered call is about to run."""


class Edit(Value, frozen=True):
    """`items` take the place of `view[start:stop]`."""

    stage: str
    start: int
    stop: int
    items: tuple[Item, ...]


class Edited(Entry, frozen=True, tag="edited"):
    """One batch of edits, whose spans all refer to the view before the batch."""

    edits: tuple[Edit, ...]
    reason: str
    numbers: dict[str, int] = {}
    """The planner's figures, in estimated input tokens."""
    anchors: tuple[int, ...] = ()
    """The last is the position in the edited view from which the next rewrite may start."""
    removed: dict[str, int] = {}
    """Tokens by stage."""
    drops_thinking: bool = False
    """Set if the provider then drops, and stops billing, the thinking behind the first edit."""

    @property
    def only_forced(self) -> bool:
        """Whether the planner had no say, and so made no estimate."""
        return not self.numbers


class Lasting(Entry, frozen=True, tag="lasting"):
    """From now on, so much of each request is cached for the long lifetime."""

    extent: Extent


class Accepted(Entry, frozen=True, tag="accepted"):
    """The provider took another host's request, which used the cache even if no reply came."""

    sent: float


class Pinged(Entry, frozen=True, tag="pinged"):
    """A request that only kept the cache alive."""

    usage: Usage
    cost_usd: float | None
    ours: bool = True
    """False if the agent sent it, as it would have with no pipeline."""


class Remembered(Entry, frozen=True, tag="remembered"):
    stage: str
    values: dict[str, Any]


class Note(Entry, frozen=True, tag="note"):
    """What a stage did, or as a `problem`, what it could not do."""

    stage: str
    text: str
    """For people. No behaviour may depend on it."""
    problem: bool = False
    removed: int = 0
    """Tokens that the stage took out of a result, before it was first sent."""
    kind: Literal["pin_dropped", "service_missing", "unknown_tool"] | None = None


class Spent(Entry, frozen=True, tag="spent"):
    """A stage's own call to a model."""

    stage: str
    usage: Usage
    cost_usd: float | None


class Measured(Entry, frozen=True, tag="measured"):
    """A request's usage, on a host that sees the reply itself only with the next request."""

    usage: Usage


class Changed(Entry, frozen=True, tag="changed"):
    """The project's files that changed during a run."""

    paths: tuple[str, ...]


class Ended(Entry, frozen=True, tag="ended"):
    status: str
    reason: str = ""


Record = (
    Started
    | Setup
    | Added
    | Attached
    | Intent
    | Edited
    | Lasting
    | Accepted
    | Pinged
    | Remembered
    | Note
    | Spent
    | Measured
    | Changed
    | Ended
)


def latest_branch(records: Sequence[Record]) -> list[Record]:
    return branch(records, next((r.key for r in reversed(records) if isinstance(r, Added)), ""))


def branch(records: Sequence[Record], head: str) -> list[Record]:
    """The records that lead to `head`, without those of branches that were left."""
    path: list[Record] = []
    admitted = None  # What stages log while an item is admitted comes before that item.
    for record in reversed(records):
        if isinstance(record, Added):
            admitted = head if record.key == head else None
            if admitted:
                path.append(record)
                head = record.at
        elif record.at in (head, admitted):
            path.append(record)
    return path[::-1]
