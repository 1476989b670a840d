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
from solpi.stages.reduce.commands import output_kind
from solpi.stages.reduce.json_lines import is_document
from solpi.stages.reduce.line_kinds import LineKinds, line_kinds_with
from solpi.stages.reduce.log import Log
from solpi.stages.reduce.reading import Reading
from solpi.stages.reduce.receipt import Receipt, build_receipt
from solpi.stages.reduce.signs import looks_like_log
from solpi.toolkit.errors import describe
from solpi.toolkit.text import to_bytes, to_text

_MAX_RECEIPT_SHARE = 0.75
"""A receipt larger than this share of its log saves too little to be worth the lost lines."""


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
        if not is_log and ((kind == "report" and not run.failed) or is_document(data)):
            return None
        reading = Reading(Log(data), self._line_kinds(), run.failed)
        if not (is_log or kind == "log" or looks_like_log(reading)):
            return None
        receipt = build_receipt(reading, size_in_bytes(self.max_size))
        if run.failed and self.model:
            self._consult(receipt, ctx)
        status = run.status or ("failed" if run.failed else "exit code not known")
        if run.failed and not reading.explains_failure:
            status += ", and no cause was recognised"
        text = receipt.text(status, lambda what: ctx.pointer(what, ctx.archive(data)))
        if len(to_bytes(text)) > len(data) * _MAX_RECEIPT_SHARE:
            why = f"{status}, and a receipt would be little smaller"
            return f"[solpi: {why}, so this is the whole log]\n{to_text(bytes(data))}"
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
