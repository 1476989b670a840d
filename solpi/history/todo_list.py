"""The state of a plan, in any agent's plan tool."""

import re
from dataclasses import dataclass, field
from typing import Any

from solpi.core.transcript import Call, Result, call_text, text_of

_CLOSED = ("completed", "done", "deleted", "cancelled")


@dataclass
class Plan:
    open: dict[str, str] = field(default_factory=dict)
    """For each open step, the text of the call that states it."""
    done: set[str] = field(default_factory=set)
    started: int = 0
    """The request in which a step was first open."""
    last_boundary: int = -1
    """The request in which an open step was last completed."""

    def update(self, call: Call, result: Result, request: int) -> None:
        before = dict(self.open)
        if (steps := _steps(call.args)) is not None:
            self.open = {_name(s): call_text(call) for s in steps if s.get("status") not in _CLOSED}
        elif "taskId" not in call.args and (made := re.search(r"#(\d+)", text_of([result]))):
            self.open[made[1]] = call_text(call)
        elif call.args.get("status") in _CLOSED:
            self.open.pop(str(call.args.get("taskId")), None)
        if not before:
            self.started, self.done = request, set()
        if closed := before.keys() - self.open.keys():
            self.done |= closed
            self.last_boundary = request

    def requests_left(self, request: int) -> float | None:
        """At the pace of the steps done so far."""
        if not (self.open and self.done):
            return None
        return len(self.open) * (request - self.started) / len(self.done)


def _steps(args: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Some tools send the whole plan each time, and others one step."""
    steps = next((args[key] for key in ("steps", "todos", "plan") if key in args), None)
    return [step for step in steps if isinstance(step, dict)] if isinstance(steps, list) else None


def _name(step: dict[str, Any]) -> str:
    return str(next((step[key] for key in ("id", "content", "step", "goal") if key in step), ""))
