"""The interface that built-in, visual and third-party stages all implement."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import msgspec

from solpi.core.errors import SolpiError, Unavailable
from solpi.core.pricing import Tariff, Terms
from solpi.core.tool import Output, Tool
from solpi.core.transcript import (
    Call,
    Content,
    Item,
    Part,
    Reply,
    Result,
    to_bytes,
    tokens_of,
    valid_text,
)
from solpi.history.view import View
from solpi.session.blobs import Blobs
from solpi.session.recall import TOOL_NAME, pointer
from solpi.session.records import Note, Record, Remembered, Spent

if TYPE_CHECKING:
    from solpi.system.files import Files
    from solpi.system.shell import Shell


@dataclass(frozen=True)
class Question:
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


@dataclass(frozen=True)
class Context:
    """One stage's access to the session and the host."""

    stage: str
    blobs: Blobs
    _services: Services
    _tariff: Tariff
    _log: Callable[[Record], None]
    _view: Callable[[], View]
    matches: Callable[[Part], bool]
    """Whether the stage's `when` lets it edit a part."""

    @property
    def shell(self) -> "Shell":
        if self._services.shell is None:
            raise Unavailable("this host offers no shell")
        return self._services.shell

    @property
    def files(self) -> "Files":
        if self._services.files is None:
            raise Unavailable("this host offers no files")
        return self._services.files

    def offers(self, service: str) -> bool:
        return getattr(self._services, service) is not None

    @property
    def terms(self) -> Terms:
        return self._tariff.terms

    @property
    def recall(self) -> str:
        if self._services.recall is None:
            raise Unavailable("the model has no way to recall")
        return self._services.recall

    def pointer(self, what: str, handle: str) -> str:
        """The line that tells the model `what` is missing, and how to get it on this host."""
        return pointer(what, handle, self._services.recall or "kept as")

    def ask(
        self,
        system: str,
        message: str,
        model: str | None = None,
        base_url: str | None = None,
        timeout: float = 120,
    ) -> str:
        """Put a question to `model`, or else to the session's. Its cost counts in the run's."""
        if self._services.model is None:
            raise Unavailable("this host offers no model")
        reply = self._services.model(Question(system, message, model, base_url, timeout))
        tariff = Tariff(model) if model not in (None, self._tariff.model) else self._tariff
        self._log(Spent(self.stage, reply.usage, tariff.cost(reply.usage)))
        if reply.cut_off:
            raise SolpiError("the model's answer was cut off")
        return reply.text

    @property
    def view(self) -> View:
        return self._view()

    @property
    def state(self) -> Mapping[str, Any]:
        """What this stage has remembered, also from before a restart."""
        return self.view.states.get(self.stage, {})

    def remember(self, values: Mapping[str, Any]) -> None:
        """Log JSON values into `state`. They are on disk when this returns."""
        as_read_back = msgspec.json.decode(msgspec.json.encode(dict(values)))
        self._log(Remembered(self.stage, as_read_back))

    def archive(self, content: Content) -> str:
        """Store a text or image, and return the handle that recalls it."""
        return self.blobs.put(to_bytes(content))

    def progress(self, text: str) -> None:
        """Tell whoever is waiting what a long job is doing. It is not stored."""
        self._services.progress(text)

    def note(self, text: str, *, problem: bool = False) -> None:
        """Say what the stage did. The run's summary counts equal notes."""
        self._log(Note(self.stage, valid_text(text), problem))


@dataclass(frozen=True)
class Proposal:
    """An offer to replace `view.items[start:stop]` with about `tokens` tokens."""

    start: int
    stop: int
    tokens: float
    build: Callable[[], Sequence[Item]]
    """Called only if the proposal is chosen."""
    forced: bool = False
    """For hard limits: commit it whatever it costs, even over a pin."""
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


class _KeywordOnly(msgspec.StructMeta):
    """Lets a stage list its options in any order, with or without defaults."""

    def __new__(cls, name: str, bases: Any, namespace: Any, **config: Any) -> "_KeywordOnly":
        config.setdefault("kw_only", True)
        return super().__new__(cls, name, bases, namespace, **config)


class Stage(msgspec.Struct, metaclass=_KeywordOnly, forbid_unknown_fields=True, dict=True):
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
        """Before a tool runs: parts to put ahead of its result."""
        return ()

    def on_result(self, part: Part, ctx: Context) -> Output | None:
        """For each part, untruncated, before the model sees it.

        Return None to leave it, text or a part to replace it, or a list whose first part
        replaces it and whose others are added.
        """
        return None

    def after_calls(self, ctx: Context) -> Iterable[Part]:
        """After a reply's last call: parts to add to its result."""
        return ()

    def propose(self, view: View, ctx: Context) -> Iterable[Proposal]:
        """Before each request: edits of old history that the stage would accept."""
        return ()
