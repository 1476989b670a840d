"""The one gate for every call: the model's, `then_run`, and any command that a stage runs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from solpi.core.errors import InputError, Refused, suggest
from solpi.core.transcript import EDITING, Call, Part
from solpi.pipeline.bound_stage import BoundStage
from solpi.stage import PipelineAccess, Stage

_SHELL_TOOL = "bash"


class Calls:
    def __init__(self, pipeline: PipelineAccess, stages: Sequence[BoundStage]) -> None:
        self._pipeline, self._stages = pipeline, stages
        self._running: list[Call] = []
        self._deciding: set[str] = set()
        self._held: list[Part] = []

    def run(self, call: Call) -> Iterator[Part]:
        tools = self._pipeline.tools
        if call.name not in tools:
            yield Part.of_error(InputError(f"no tool {call.name!r}; {suggest(call.name, tools)}"))
            return
        call = call.replace(args=tools[call.name].repaired(call.args))
        try:
            self.let_through(call)
        except Refused as refusal:
            yield from (*self.take_held(), Part.of_error(refusal))
            return
        yield from self.take_held()
        for maker in (bound for bound in self._stages if call.name in bound.tools):
            maker.note(f"the model called {call.name}")
        with self._as_running(call):
            yield from tools[call.name].invoke(call.args)
        yield from self.take_held()

    def run_command(self, command: str, timeout: float) -> Part:
        """A stage's command runs as the model's would, through whatever wraps the shell tool."""
        shell, tool = self._pipeline.services.shell, self._pipeline.tools.get(_SHELL_TOOL)
        assert shell
        args = {"command": command, "timeout": timeout}
        call = Call("", _SHELL_TOOL, args, "shell", command)
        if all(running.command != command for running in self._running):
            self.let_through(call)
        takes = tool.schema.get("properties", {}) if tool else {}
        if not tool or "command" not in takes or any(c.name == tool.name for c in self._running):
            return shell.run(command, timeout)
        with self._as_running(call):
            *others, last = list(tool.parts({k: v for k, v in args.items() if k in takes})) or [
                Part()
            ]
        self._held += others
        return last.replace(role="shell", command=command)

    def let_through(self, call: Call) -> None:
        """Raise Refused if a rule denies the call, or a stage refuses it."""
        if files := self._pipeline.services.files:
            if call.command:
                files.permissions.refuse_denied_command(call.command, files.root)
            for path in call.paths:
                files.refuse_denied("write" if call.role in EDITING else "read", path)
            call = call.replace(
                paths=tuple(dict.fromkeys([*call.paths, *map(files.name, call.paths)]))
            )
        for bound in sorted(self._stages, key=lambda bound: not bound.guard):
            # A stage that runs a command while it decides is not asked about that command.
            if (
                type(bound.stage).before_call is not Stage.before_call
                and bound.id not in self._deciding
            ):
                self._deciding.add(bound.id)
                try:
                    refusal = self._verdict(bound, call)
                finally:
                    self._deciding.remove(bound.id)
                if refusal:
                    bound.note("refused a call")
                    raise refusal

    def take_held(self) -> list[Part]:
        """The parts that stages put before a call, and that no result has carried yet."""
        held, self._held = self._held, []
        return held

    def _verdict(self, bound: BoundStage, call: Call) -> Refused | None:
        with bound.isolated("before_call"):
            try:
                for part in bound.added(bound.stage.before_call(call, bound.ctx)):
                    self._held.append(part)
            except Refused as refusal:
                return refusal
            return None
        return Refused(f"not run, because guard {bound.id} failed") if bound.guard else None

    @contextmanager
    def _as_running(self, call: Call) -> Iterator[None]:
        self._running.append(call)
        try:
            yield
        finally:
            self._running.pop()
