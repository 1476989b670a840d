"""Replace a test or build log with a receipt, before the model first sees it."""

from typing import Annotated

from solpi import (
    Context,
    Endpoint,
    ModelName,
    Options,
    Part,
    Regex,
    Size,
    Stage,
    Unavailable,
    doc,
    size_in_bytes,
)
from solpi.stages.reduce.line_kinds import LineKinds, line_kinds_with, output_kind
from solpi.stages.reduce.log import Log
from solpi.stages.reduce.receipt import Receipt, build_receipt
from solpi.toolkit.errors import describe
from solpi.toolkit.text import to_bytes, to_text

_MAX_RECEIPT_SHARE = 0.75
"""A receipt larger than this share of its log saves too little to be worth the lost lines."""
_HEAD_AND_TAIL_BYTES = 8_000


class Patterns(Options, frozen=True):
    """Your tools' lines, as RE2 patterns. They come before the built-in ones."""

    failure: Annotated[tuple[Regex, ...], doc("Lines that name a failing test.")] = ()
    error: Annotated[tuple[Regex, ...], doc("Lines that report an error.")] = ()
    warning: Annotated[tuple[Regex, ...], doc("Lines to quote if there is room.")] = ()
    summary: Annotated[tuple[Regex, ...], doc("Lines that sum up a run.")] = ()
    passed: Annotated[tuple[Regex, ...], doc("Passes and progress, to leave out.")] = ()


class Reduce(Stage):
    """Replace a test or build log with exact quotes of what matters, and a handle to the rest."""

    min_size: Annotated[Size, doc("A smaller log is left alone.")] = "3KiB"
    max_size: Annotated[Size, doc("The most that a receipt's quotes may take.")] = "40KiB"
    patterns: Patterns = Patterns()
    logs: Annotated[tuple[str, ...], doc("Programs that print logs, such as `just ci`.")] = ()
    content: Annotated[tuple[str, ...], doc("Programs whose output is never reduced.")] = ()
    model: Annotated[ModelName, doc("A model that adds quotes to a failing log's.")] | None = None
    base_url: Annotated[Endpoint, doc("That model's server.")] | None = None
    timeout: Annotated[float, doc("Seconds that the model may take.", gt=0)] = 60

    needs = ("recall",)
    idle = "no command printed a log as large as `min_size`"

    def __post_init__(self) -> None:
        if self.patterns != Patterns():
            self._line_kinds()

    def _line_kinds(self) -> LineKinds:
        kinds = Patterns.__struct_fields__
        return line_kinds_with(
            tuple((k, pattern) for k in kinds for pattern in getattr(self.patterns, k))
        )

    def on_result(self, part: Part, ctx: Context) -> str | None:
        if part.role != "shell" or part.handle or part.from_user or not part.command:
            return None
        return self.reduce(to_bytes(part.text), part, ctx)

    def reduce(
        self, data: bytes | bytearray, run: Part, ctx: Context, *, is_log: bool = False
    ) -> str | None:
        """What to show for the output `data` of `run`, or None to show it as it is."""
        if len(data) < size_in_bytes(self.min_size):
            return None
        own = {"logs": self.logs, "content": self.content}
        kind = output_kind(run.command or "", {key: list(map(_name, own[key])) for key in own})
        if kind == "content":
            return None
        receipt = build_receipt(
            Log(data), self._line_kinds(), run.failed, size_in_bytes(self.max_size)
        )
        if not (is_log or kind == "log" or run.failed or receipt.looks_like_log):
            return None
        if run.failed and self.model:
            self._consult(receipt, ctx)
        status = run.status or ("failed" if run.failed else "exit code not known")
        if run.failed and not receipt.explains_failure:
            return _unreduced(
                data, f"{status}, and no cause was recognised", _HEAD_AND_TAIL_BYTES, ctx
            )
        text = receipt.text(status, lambda what: ctx.pointer(what, ctx.archive(data)))
        if len(to_bytes(text)) > len(data) * _MAX_RECEIPT_SHARE:
            return _unreduced(
                data, f"{status}, and a receipt would be little smaller", len(data), ctx
            )
        return text

    def _consult(self, receipt: Receipt, ctx: Context) -> None:
        from solpi.stages.reduce import model_quotes

        def ask(system: str, message: str) -> str:
            return ctx.ask(system, message, self.model, self.base_url, self.timeout)

        try:
            if model_quotes.consult(receipt, self._line_kinds(), ask):
                ctx.note("a model added quotes")
        except Unavailable:
            ctx.note("the local receipt stands, as there is no model to ask")
        except Exception as error:
            ctx.note(
                f"the local receipt stands, as the model failed: {describe(error)}", problem=True
            )


def _name(program: str) -> str:
    """Commands are matched without their program's folder."""
    return program.rpartition("/")[2]


def _unreduced(data: bytes | bytearray, why: str, room: int, ctx: Context) -> str:
    if len(data) <= room * 1.25:
        return f"[solpi: {why}, so this is the whole log]\n{to_text(bytes(data))}"
    return f"[solpi: {why}, so these are the log's head and tail]\n{ctx.head_and_tail(data, room)}"
