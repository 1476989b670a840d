"""The interface that built-in, visual and third-party stages all implement."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol, Self, TypeVar

import msgspec

from solpi.core.content import contents, valid_text
from solpi.core.errors import SolpiError, Unavailable
from solpi.core.pricing import Tariff, Terms
from solpi.core.tokens import tokens_of
from solpi.core.tool import Tool
from solpi.core.transcript import Call, Content, Image, Item, Part, Reply, Result
from solpi.history.view import View
from solpi.session.excerpts import head_and_tail
from solpi.session.recall import TOOL_NAME
from solpi.session.records import Note, Record, Remembered, Spent

if TYPE_CHECKING:
    from solpi.history.history import History
    from solpi.session.store import Session
    from solpi.system.files import Files
    from solpi.system.shell import Shell


T = TypeVar("T")
Service = Literal["shell", "files", "model", "recall"]
Hook = Literal[
    "prompt", "tools", "after_message", "before_call", "on_result", "after_calls", "propose"
]


@dataclass(frozen=True)
class Question:
    """What a stage asks a model, outside the conversation."""

    system: str
    message: str
    model: str | None
    base_url: str | None
    timeout: float


@dataclass(frozen=True)
class Services:
    """What a host offers to stages."""

    shell: "Shell | None" = None
    files: "Files | None" = None
    model: Callable[[Question], Reply] | None = None
    recall: str | None = TOOL_NAME
    """What the model puts before a handle to get the original, if it has any way to."""
    progress: Callable[[str], None] = lambda text: None


class PipelineAccess(Protocol):
    """What a context needs of its pipeline."""

    session: "Session"
    history: "History"
    services: Services
    tariff: Tariff
    tools: dict[str, Tool]
    current_call: Call | None

    def log(self, record: Record) -> None: ...

    def run_command(self, command: str, timeout: float) -> Part: ...

    def masked(self, text: str) -> str: ...

    def archive_text(self, text: str | bytes | bytearray) -> str: ...


class StageShell(NamedTuple):
    pipeline: PipelineAccess

    @property
    def deadline(self) -> float:
        """The `time.monotonic()` at which the run's time is up."""
        return _required(self.pipeline.services.shell, "shell").deadline

    def run(self, command: str, timeout: float = 120) -> Part:
        """Run `command` in the project, past the same rules and stages as the model's own."""
        return self.pipeline.run_command(command, timeout)


@dataclass(frozen=True)
class Context:
    """One stage's access to the session and the host."""

    stage: str
    """The stage's id."""
    matches: Callable[[Part], bool]
    """Whether the stage's `when` lets it edit a part."""
    _pipeline: PipelineAccess

    @property
    def view(self) -> View:
        return self._pipeline.history.view

    @property
    def call(self) -> Call | None:
        """In `on_result`, the call that the part answers, or None if no call asked for it."""
        return self._pipeline.current_call

    @property
    def tools(self) -> Mapping[str, Tool]:
        """From `prompt` on, the tools as all the stages left them."""
        return MappingProxyType(self._pipeline.tools)

    @property
    def terms(self) -> Terms:
        return self._pipeline.tariff.terms

    @property
    def state(self) -> Mapping[str, Any]:
        """What this stage has remembered, also from before a restart."""
        return MappingProxyType(self._pipeline.history.states.get(self.stage, {}))

    def remember(self, values: Mapping[str, Any]) -> None:
        """Log JSON values into `state`. They are on disk when this returns."""
        as_read_back = msgspec.json.decode(msgspec.json.encode(dict(values)))
        self._pipeline.log(Remembered(self.stage, as_read_back))

    def archive(self, content: Content | bytes | bytearray) -> str:
        """Store a text or image, and return the handle that recalls it."""
        if isinstance(content, Image):
            return self._pipeline.session.blobs.put(content.data)
        return self._pipeline.archive_text(content)

    def archive_items(self, items: Sequence[Item]) -> str:
        """Store `items` as one text, which gives a handle for each of their images."""
        lines = []
        for item in items:
            lines.append(f"--- {type(item).__name__.lower()}")
            for piece in contents([item]):
                lines.append(piece if isinstance(piece, str) else f"[image {self.archive(piece)}]")
            if isinstance(item, Result):
                lines += [f"[{part.status}]" for part in item.parts if part.status]
        return self.archive("\n".join(lines))

    def original(self, handle: str) -> bytes:
        return self._pipeline.session.blobs.get(handle)

    def pointer(self, what: str, handle: str) -> str:
        """The line that tells the model `what` is missing, and how to get it on this host."""
        return f"[solpi: {what}; {self._pipeline.services.recall or 'kept as'} {handle}]"

    def head_and_tail(self, data: bytes | bytearray, limit: int) -> str:
        """At most `limit` bytes of a longer text, with a pointer to all of it in the gap."""
        return head_and_tail(data, limit, lambda gap: self.pointer(gap, self.archive(data)))

    def offers(self, service: Service) -> bool:
        return getattr(self._pipeline.services, service) is not None

    @property
    def shell(self) -> StageShell:
        _required(self._pipeline.services.shell, "shell")
        return StageShell(self._pipeline)

    @property
    def files(self) -> "Files":
        return _required(self._pipeline.services.files, "files")

    def confirm(self, action: str) -> None:
        """Ask the user to allow `action`, such as "push to main". If they do not, raise Refused."""
        self.files.permissions.require(action)

    def ask(
        self,
        system: str,
        message: str,
        model: str | None = None,
        base_url: str | None = None,
        timeout: float = 120,
    ) -> str:
        """Put a question to `model`, or else to the session's. Its cost counts in the run's."""
        answer, mask = _required(self._pipeline.services.model, "model"), self._pipeline.masked
        reply = answer(Question(mask(system), mask(message), model, base_url, timeout))
        own = self._pipeline.tariff
        tariff = own if model in (None, own.model) else Tariff(model)
        self._pipeline.log(Spent(self.stage, reply.usage, tariff.cost(reply.usage)))
        if reply.cut_off:
            raise SolpiError("the model's answer was cut off")
        return reply.text

    def progress(self, text: str) -> None:
        """Tell whoever is waiting what a long job is doing. It is not stored."""
        self._pipeline.services.progress(text)

    def note(self, text: str, *, problem: bool = False) -> None:
        """Say what the stage did. The run's summary counts equal notes."""
        self._pipeline.log(Note(self.stage, valid_text(text), problem))


def _required(service: T | None, name: Service) -> T:
    if service is None:
        raise Unavailable(f"this host offers no {name}")
    return service


@dataclass(frozen=True)
class Lossless:
    """From `on_result`: a shorter text that says all that the original did, so needs no handle."""

    text: str


@dataclass(frozen=True)
class Proposal:
    """An offer to replace `view.items[start:stop]` with about `tokens` tokens."""

    start: int
    stop: int
    tokens: float
    build: Callable[[], Sequence[Item]]
    """Called only if the proposal is chosen."""
    forced: bool = False
    """For hard limits: commit it whatever it costs, even if it drops a pinned item."""
    cost: float = 0
    """What `build` costs, in input tokens."""

    @classmethod
    def swap(cls, view: View, index: int, part: Part, text: str, *, forced: bool = False) -> Self:
        """An offer to show `text` in place of one part of the result at `index`."""
        result = view.items[index]
        assert isinstance(result, Result)
        parts = tuple(p.replace(text=text, image=None) if p is part else p for p in result.parts)
        items = [result.replace(parts=parts)]
        return cls(index, index + 1, tokens_of(items), lambda: items, forced)


SETTINGS = frozenset(["guard", "needs", "patient", "follows", "idle"])


class _StageType(msgspec.StructMeta):
    """Lets a stage list its options in any order, and annotate a setting without `ClassVar`."""

    def __new__(cls, name: str, bases: Any, namespace: Any, **config: Any) -> "_StageType":
        if SETTINGS & namespace.keys():
            # Each Python keeps a class body's annotations in its own way, and a class reads all.
            held = {key: value for key, value in namespace.items() if key.startswith("__annotat")}
            annotations = inspect.get_annotations(type(name, (), held))
            options = {key: kind for key, kind in annotations.items() if key not in SETTINGS}
            namespace = namespace | {"__annotations__": options}
        config.setdefault("kw_only", True)
        return super().__new__(cls, name, bases, namespace, **config)


class Stage(msgspec.Struct, metaclass=_StageType, forbid_unknown_fields=True, dict=True):
    """Subclass this. Annotated attributes are the options under `with:`; every hook is optional.

    One instance serves one session. To refuse a set of options, raise ValueError in
    `__post_init__`.
    """

    guard: ClassVar[bool] = False
    """Whether the stage is a guard unless the pipeline file says otherwise."""
    needs: ClassVar[tuple[str, ...]] = ()
    """Services without which the whole stage is off."""
    patient: ClassVar[bool] = False
    """True if it never forces an edit, so that `propose` is called only when one could pay."""
    follows: ClassVar[tuple[str, ...]] = ()
    """Stages that must come earlier, if they are in the pipeline."""
    idle: ClassVar[str] = "it found nothing to change"
    """The reason that a run's summary gives if the stage never acts."""

    def prompt(self, ctx: Context) -> str:
        """Once: text to add to the system prompt."""
        return ""

    def tools(self, tools: list[Tool], ctx: Context) -> list[Tool]:
        """Once: the tools so far, with any added or wrapped."""
        return tools

    def after_message(self, ctx: Context) -> Iterable[Part]:
        """After each of the user's messages: parts to send with it."""
        return ()

    def before_call(self, call: Call, ctx: Context) -> Iterable[Part]:
        """Before any tool or command runs: parts to put ahead of its result.

        Raise `Refused` to stop the call, or ask the user with `ctx.confirm`.
        """
        return ()

    def on_result(self, part: Part, ctx: Context) -> str | Lossless | Part | Iterable[Part] | None:
        """For each part, untruncated, before the model sees it.

        Return None to leave it, text or a part to replace it, or a list whose first part
        replaces it and whose others are added. A new `Part` keeps what it does not set itself,
        such as the exit code.
        """
        return None

    def after_calls(self, ctx: Context) -> Iterable[Part]:
        """After a reply's last call: parts to add to its result."""
        return ()

    def propose(self, view: View, ctx: Context) -> Iterable[Proposal]:
        """Before each request: edits of old history that the stage would accept."""
        return ()
