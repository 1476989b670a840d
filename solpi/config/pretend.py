"""The project in which a file's tests run."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from solpi.config.definition import Definition
from solpi.config.language import Expect
from solpi.core.errors import Refused, Unavailable
from solpi.core.globs import path_matcher
from solpi.core.pricing import Tariff
from solpi.core.transcript import EDITING, Call, Item, Part, Reply, Result
from solpi.stage import Question, Services
from solpi.system.files import Files
from solpi.system.shell import Shell


class Pretend:
    """Commands are only noted, nothing is written, and the user allows all that is asked."""

    def __init__(self, definition: Definition) -> None:
        self.asked: list[str] = []
        self.refused = False
        permissions = dataclasses.replace(definition.permissions(ask=self._ask), scripts=())
        self.files = _PretendFiles(definition.path.parent, permissions, definition.files)
        self.shell = _PretendShell(self.files.root, permissions)
        tariff = Tariff(overrides=definition.settings.prices)
        self.pipeline = definition.start(
            services=Services(self.shell, self.files, _no_model), tariff=tariff
        )

    def _ask(self, action: str) -> bool:
        self.asked.append(action)
        return True

    def play(self, items: list[Item], expect: Expect) -> list[Item]:
        """Stages act before and after calls only for a test that asks about that."""
        gated = expect.refused is not None or expect.asks is not None
        for item in items:
            if isinstance(item, Reply):
                self.pipeline.request()
            if not isinstance(item, Result):
                self.pipeline.add(item)
                continue
            call = self.pipeline.history.unanswered[0]
            self.pipeline.add(self._gated(call, item) if gated else item)
            if call.role in EDITING:
                self.files.changed += call.paths
            if expect.runs is not None:
                self.pipeline.after_calls()
        return list(self.pipeline.request().items)

    def _gated(self, call: Call, result: Result) -> Result:
        try:
            self.pipeline.calls.let_through(call)
            if call.role == "shell" and call.command:
                self.files.permissions.require_command(call.command, self.files.root)
            for path in call.paths:
                (self.files.writable if call.role in EDITING else self.files.readable)(path)
        except Refused as refusal:
            self.refused, result = True, result.replace(parts=(Part.of_error(refusal),))
        return result.replace(parts=(*self.pipeline.calls.take_held(), *result.parts))


class _PretendFiles(Files):
    changed: tuple[str, ...] = ()

    def fingerprint(self, patterns: tuple[str, ...]) -> str:
        return str(sum(map(path_matcher(patterns), self.changed)))

    def runnable(self, path: str) -> Path:
        raise Unavailable("tests run no code")

    def update(self, path: str, change: Callable[[bytes], bytes], *, create: bool = False) -> bytes:
        raise Unavailable("tests write no file")


class _PretendShell(Shell):
    ran: tuple[str, ...] = ()

    def run(self, command: str, timeout: float = 0) -> Part:
        self.ran += (command,)
        return Part(role="shell", command=command, exit_code=0)


def _no_model(question: Question) -> Reply:
    raise Unavailable("tests call no model")
