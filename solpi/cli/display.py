"""The live view of a run, its questions to the user, and its closing summary."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.table import Table
from rich.text import Text

from solpi.cli.output import inert
from solpi.core.content import call_text
from solpi.core.transcript import Call, Notice, Part, Reply, Result, dollars
from solpi.hosts.loop.agent import Outcome
from solpi.hosts.loop.start import Observer
from solpi.session.records import Added, Attached, Edited, Intent, Note, Record

_PREVIEW_LINES = 6
_COLOURS = {"done": "green", "failed": "red"}


class Display(Observer):
    """Progress goes to stderr when stdout is kept for JSON."""

    def __init__(self, *, stderr: bool) -> None:
        self._console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
        self._spinner = self._console.status("", spinner="dots")
        self._calls: list[Call] = []
        self._line = ""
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

    def text(self, delta: str) -> None:
        """Finished lines scroll by, and the one being written stands beside the spinner."""
        self._streamed = True
        *lines, self._line = (self._line + delta).split("\n")
        for line in lines:
            self.line(line, "")
        self._spinner.update(Text(inert(self._line)))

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
        if self._line:
            self.line(self._line, "")
        self._line, self._streamed = "", False

    def _call(self, call: Call) -> None:
        subject = call.command or " ".join(call.paths) or call_text(call).partition(" ")[2]
        self._clipped(
            Text.assemble(
                (f"● {inert(call.name)} ", "bold cyan"), inert(subject.partition("\n")[0])
            )
        )
        self.waiting(f"running {call.name}")

    def _parts(self, parts: tuple[Part, ...]) -> None:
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

    def ask(self, action: str) -> bool | str:
        self._spinner.stop()
        try:
            Console(stderr=True).print(Text(f"Allow the agent to {inert(action)}", "bold yellow"))
            answer = self.prompt("[y]es, [n]o, or say what to do instead: ")
        finally:
            self._spinner.start()
        return {"y": True, "yes": True, "n": False, "no": False}.get(answer.lower(), answer)

    def prompt(self, text: str) -> str:
        try:
            return Console(stderr=True).input(Text(text, "bold")).strip()
        except EOFError:
            return ""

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
