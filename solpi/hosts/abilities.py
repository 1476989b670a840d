"""The hooks and services that each host has, and what a pipeline therefore will not do on it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, get_args

from solpi.config.definition import Definition, Slot
from solpi.stage import Hook, Service, Stage
from solpi.system.rules import Actions

_EFFECTS: dict[Hook, str] = {
    "prompt": "add to the prompt",
    "tools": "add or change tools",
    "after_message": "add to your messages",
    "before_call": "act before a call",
    "on_result": "see results",
    "after_calls": "act after a reply's calls",
    "propose": "rewrite old history",
}
_RUN_LIMITS = ("requests", "cost", "seconds")


class Host(NamedTuple):
    name: str
    hooks: tuple[Hook, ...]
    services: tuple[Service, ...]
    own_tools_only: tuple[Hook, ...] = ()
    """The hooks that it calls only for tools that the pipeline added."""
    stops_at_limits: bool = False
    keeps_alive: bool = False
    denies: bool = False
    """Whether it sees every call, and so can apply the rules that deny."""

    def gaps(self, definition: Definition) -> list[str]:
        """What `definition` will not do here, with the stages that share a gap named together."""
        stages: dict[str, list[str]] = defaultdict(list)
        for slot in definition.slots:
            for gap in self._gaps_of(slot):
                stages[gap].append(slot.id)
        if not self.stops_at_limits:
            given = definition.tree.data.get("limits", {})
            stages["will not apply"] = [f"limits.{name}" for name in _RUN_LIMITS if name in given]
        if definition.settings.planner.keep_alive and not self.keeps_alive:
            stages["will not apply"].append("planner.keep_alive")
        if definition.settings.permissions.deny != Actions() and not self.denies:
            where = "only to the pipeline's own tools" if "before_call" in self.hooks else ""
            stages[f"will apply {where}" if where else "will not apply"].append("permissions.deny")
        return [f"{', '.join(names)} {gap}" for gap, names in stages.items() if names]

    def _gaps_of(self, slot: Slot) -> Iterator[str]:
        if missing := [name for name in slot.kind.needs if name not in self.services]:
            outcome = "is a guard, so this host will not start" if slot.guard else "will be off"
            yield f"{outcome} (no {' or '.join(missing)})"
            return
        used = [hook for hook in _EFFECTS if getattr(slot.kind, hook) is not getattr(Stage, hook)]
        if lost := [_EFFECTS[hook] for hook in used if hook not in self.hooks]:
            yield f"will not {' or '.join(lost)}"
        if narrow := [_EFFECTS[hook] for hook in used if hook in self.own_tools_only]:
            yield f"will {' and '.join(narrow)} only for the pipeline's own tools"


RUN = Host("solpi run", get_args(Hook), get_args(Service), stops_at_limits=True, denies=True)
PROXY = Host("solpi proxy", ("on_result", "propose"), ("model", "recall"), keeps_alive=True)
MCP = Host(
    "solpi mcp",
    ("prompt", "tools", "before_call", "on_result"),
    ("files", "recall"),
    own_tools_only=("before_call", "on_result"),
)
SAVER = Host(
    "Saver",
    ("prompt", "tools", "before_call", "on_result", "propose"),
    ("files", "model", "recall"),
    own_tools_only=("before_call",),
)
REPLAY = Host(
    "solpi replay",
    ("prompt", "tools", "on_result", "propose"),
    ("shell", "files", "recall"),
    keeps_alive=True,
)
PLUGIN = Host("a plugin", get_args(Hook), get_args(Service), denies=True)
"""With the MCP server that `solpi connect` puts beside it, for the pipeline's tools."""
HOSTS = RUN, PLUGIN, PROXY, MCP, SAVER, REPLAY
