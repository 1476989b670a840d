"""Follow the agent's to-do list. Plan tools are read by their shape, whatever their names."""

import re
from dataclasses import dataclass, field
from typing import Any

from solpi.core.content import call_text, text_of
from solpi.core.transcript import Call, Result

_CLOSED = ("completed", "done", "deleted", "cancelled")


@dataclass
class TodoList:
    open: dict[str, str] = field(default_factory=dict)
    """For each open step, the text of the call that states it."""
    last_completed: int = -1
    """The request in which an open step was last completed."""

    def update(self, call: Call, result: Result, request: int) -> None:
        """A tool changes one step by its id, sends the whole list, or adds a numbered step."""
        before = set(self.open)
        ids = [str(value) for key, value in call.args.items() if key.lower().endswith("id")]
        lists = [value for value in call.args.values() if _is_list_of_steps(value)]
        if lists and (lists[0] or not ids):
            text = call_text(call)
            self.open = {
                _name(step): text for step in lists[0] if step.get("status") not in _CLOSED
            }
        elif ids and call.args.get("status") in _CLOSED:
            self.open.pop(ids[0], None)
        elif not ids and (numbered := re.search(r"#(\d+)", text_of([result]))):
            self.open[numbered[1]] = call_text(call)
        if before - self.open.keys():
            self.last_completed = request


def _is_list_of_steps(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(step, dict) for step in value)


def _name(step: dict[str, Any]) -> str:
    texts = (value for key, value in step.items() if key != "status")
    return str(step.get("id") or next(texts, ""))
