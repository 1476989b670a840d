"""A scripted model, so that tests of your own stages need no provider and no mocks."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from solpi.config.loader import load
from solpi.core.content import shown_text
from solpi.core.errors import SolpiError
from solpi.core.transcript import Call, Reply, Request, Result
from solpi.hosts.loop.agent import Outcome
from solpi.hosts.loop.start import start_agent

Line = str | Call | list[Call] | Reply


def call(name: str, /, **args: Any) -> Call:
    return Call("", name, args)


class ScriptedModel:
    """Gives its lines in order: a text ends the turn, a call or a list of calls goes on.

    A line may also be a function from the request to one of those.
    """

    def __init__(self, *script: Line | Callable[[Request], Line]) -> None:
        self.requests: list[Request] = []
        self._script = iter(script)
        self._ids = (f"call_{number}" for number in itertools.count(1))

    def reply(self, request: Request, deadline: float) -> Reply:
        self.requests.append(request)
        line = next(self._script, None)
        line = line(request) if callable(line) else line
        if line is None:
            raise SolpiError("the script has no more replies")
        if isinstance(line, str | Reply):
            return Reply(line) if isinstance(line, str) else line
        calls = line if isinstance(line, list) else [line]
        return Reply(calls=tuple(each.replace(id=each.id or next(self._ids)) for each in calls))

    @property
    def results(self) -> list[str]:
        """The text of each tool result in the last request."""
        results = (item for item in self.requests[-1].items if isinstance(item, Result))
        return [shown_text(result.parts) for result in results]

    def run(self, pipeline: str | Path, project: Path, task: str = "Do the task.") -> Outcome:
        """Drive the real loop in `project`, as with `--yes` but without the user's own file."""
        with start_agent(load(pipeline, alone=True), self, project, yes=True) as agent:
            return agent.run(task)
