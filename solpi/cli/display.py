"""The live view of a run, and its closing summary."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.table import Table
from rich.text import Text

from solpi.cli.markdown import finished_part, rendered
from solpi.cli.output import inert
from solpi.core.transcript import Call, Notice, Part, Reply, Result, User, dollars
from solpi.hosts.loop.agent import Outcome
from solpi.hosts.loop.start import Observer
from solpi.session.records import Added, Attached, Edited, Intent, Note, Record, latest_branch
from solpi.system.keys import mask_keys

_PREVIEW_LINES, _DIFF_LINES, _RECENT_ITEMS = 6, 60, 8
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_COLOUR_CODES = re.compile(r"\x1b\[[\d;]*m")
_COLOURS = {"done": "green", "failed": "red"}


class Display(Observer):
    """Progress goes to stderr when stdout is kept for JSON."""

    def __init__(self, *, stderr: bool) -> None:
        self._console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
        self._spinner = self._console.status("", spinner="dots")
        self._calls: list[Call] = []
        self._line = ""
        self._output = b""
        self._streamed = False
        self._requests = 0
        self._cost = 0.0

    @contextmanager
    def live(self) -> Iterator[None]:
        self.waiting("thinking")
        try:
            with self._spinner:
                yield
        finally:
            self._end_text()

    def line(self, text: str, style: str = "dim") -> None:
        self._console.print(Text(inert(text), style), soft_wrap=True)

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._spinner.stop()
        try:
            yield
        finally:
            self._spinner.start()

    def text(self, delta: str) -> None:
        """What is finished scrolls by, and what is being written stands beside the spinner."""
        self._streamed, text = True, self._line + delta.replace("\r", "")
        if "\n" in delta:
            end = finished_part(text) if self._console.is_terminal else text.rfind("\n") + 1
            self._prose(text[:end])
            text = text[end:]
        self._line = text
        self._spinner.update(Text(inert("\n".join(text[-2000:].split("\n")[-_PREVIEW_LINES:]))))

    def _prose(self, text: str) -> None:
        if text and self._console.is_terminal:
            self._console.print(rendered(text), "")
        elif text:
            self.line(text.removesuffix("\n"), "")

    def output(self, chunk: bytes) -> None:
        """It is gone once the command ends, and then the guarded result is shown."""
        self._output = (self._output + chunk)[-4000:]
        if self._console.is_terminal:
            lines = mask_keys(self._output).decode(errors="replace").splitlines()[-_PREVIEW_LINES:]
            text = inert(_COLOUR_CODES.sub("", "\n".join(lines)))
            self._spinner.update(Text(text, "dim", no_wrap=True, overflow="ellipsis"))

    def changed(self, diff: Callable[[], str]) -> None:
        lines = diff().splitlines()
        styled = (
            Text(f"  {inert(line[:500])}", _DIFF_COLOURS.get(line[:1], "dim"))
            for line in lines[:_DIFF_LINES]
        )
        if lines:
            self._clipped(Text("\n").join(styled))
        if len(lines) > _DIFF_LINES:
            self.line(f"  … {len(lines) - _DIFF_LINES} more lines")

    def recent(self, records: Sequence[Record]) -> None:
        """The end of a session that is resumed."""
        items = [record.item for record in latest_branch(records) if isinstance(record, Added)]
        for item in items[-_RECENT_ITEMS:]:
            if isinstance(item, User):
                self.line(f"> {item.text[:2000]}", "bold")
            elif isinstance(item, Reply):
                self._prose(item.text)
                for call in item.calls:
                    self._call(call)
            else:
                self._parts(item.parts)

    def retry(self, reason: str) -> None:
        self._end_text()
        self.line(reason, "yellow")

    def record(self, record: Record) -> None:
        match record:
            case Added(item=Reply() as reply):
                self._reply(reply)
            case Intent() if self._calls:
                self._call(self._calls[0])
            case Added(item=Result(parts=parts)):
                del self._calls[:1]
                self._parts(parts)
            case Attached(parts=parts) | Added(item=Notice(parts=parts)):
                self._parts(parts)
            case Edited():
                removed = sum(record.removed.values())
                self.line(f"took about {removed:,} tokens out of old history: {record.reason}")
            case Note(problem=True):
                self.line(f"{record.stage}: {record.text}", "yellow")

    def _reply(self, reply: Reply) -> None:
        if not self._streamed:
            self.text(reply.text)
        self._end_text()
        self._calls = list(reply.calls)
        self._requests += 1
        self._cost += reply.cost_usd or 0

    def _end_text(self) -> None:
        self._prose(self._line)
        self._line, self._streamed = "", False

    def _call(self, call: Call) -> None:
        subject = call.command or " ".join(call.paths) or json.dumps(call.args, ensure_ascii=False)
        self._clipped(
            Text.assemble(
                (f"● {inert(call.name)} ", "bold cyan"), inert(subject.partition("\n")[0])
            )
        )
        self.waiting(f"running {call.name}")

    def _parts(self, parts: tuple[Part, ...]) -> None:
        self._output = b""
        for part in parts:
            lines = part.shown.splitlines()
            if part.role == "read" and not (part.failed or part.image):
                lines = [f"{len(lines)} lines"]
            if (hidden := len(lines) - _PREVIEW_LINES) > 1:
                lines[_PREVIEW_LINES // 2 : -_PREVIEW_LINES // 2] = [f"… {hidden} more lines"]
            for line in lines:
                self._clipped(Text(f"  {inert(line[:500])}", "red" if part.failed else "dim"))
        self.waiting("working")

    def _clipped(self, text: Text) -> None:
        terminal = self._console.is_terminal
        self._console.print(text, no_wrap=True, overflow="ellipsis", soft_wrap=not terminal)

    def waiting(self, activity: str) -> None:
        cost = f" · ${self._cost:.4f}" if self._cost else ""
        self._spinner.update(Text(f"{inert(activity)} · {self._requests} requests{cost}", "dim"))

    def question(self, text: str) -> None:
        Console(stderr=True).print(Text(inert(text), "bold yellow"))

    def summary(self, outcome: Outcome) -> None:
        used = outcome.usage
        cached = f"{used.cache_read:,} read from the cache, {used.cache_write:,} written to it"
        rows = {
            "requests": str(outcome.requests),
            "tokens": f"{used.prompt:,} in ({cached}), {used.output:,} out"
            if used.prompt
            else "none reported",
            "cost": dollars(outcome.cost_usd),
            **{f"stage {stage}": "\n".join(did) for stage, did in outcome.stages.items()},
            "session": f"{outcome.session}\nsolpi run --resume {outcome.session}",
        }
        table = Table.grid(padding=(0, 2))
        for name, value in rows.items():
            table.add_row(Text(inert(name), "bold"), Text(inert(value)))
        self._console.rule(
            Text(outcome.status, _COLOURS.get(outcome.status, "yellow")), style="dim"
        )
        self._console.print(table)
