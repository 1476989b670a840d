"""Add solpi's plugin, MCP server, skill and hooks to an agent's own settings, or take them out."""

import json
import os
import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import tomlkit

from solpi.agents.product import Product
from solpi.core.errors import InputError
from solpi.hosts.plugins.files import plugin_files
from solpi.system import disk
from solpi.system.shell import SOLPI

_HOOK = shlex.join([*SOLPI, "hook"])
_EVENTS = ("UserPromptSubmit", "PreToolUse", "PostToolUse")
_SKILL = Path(__file__).with_name("handoff") / "SKILL.md"


@dataclass(frozen=True)
class Change:
    path: Path
    before: str
    after: str
    """Empty for a file that is to go."""

    def apply(self) -> None:
        real = self.path.resolve()
        if not self.after:
            real.unlink()
            for folder in self.path.parents[:2]:
                if any(name.startswith("solpi") for name in folder.parts[-2:]):
                    with suppress(OSError):  # Our own folders go, once they are empty.
                        folder.rmdir()
            return
        real.parent.mkdir(parents=True, exist_ok=True)
        disk.write_file(
            real, self.after.encode(), real.stat().st_mode & 0o777 if real.exists() else 0o600
        )


def changes(product: Product, undo: bool) -> list[Change]:
    mcp, skill = product.mcp_settings(), product.home / "skills" / "solpi" / "SKILL.md"
    files = {skill: _SKILL.read_text()} | plugin_files(product)
    server: dict[str, Any] = {
        "command": SOLPI[0],
        "args": [*SOLPI[1:], "mcp", f"--for={product.command}"],
    }
    if state := os.environ.get("SOLPI_HOME"):
        server["env"] = {"SOLPI_HOME": state}
    entry = None if undo else server | mcp.extra
    planned = [
        _edited(mcp.file, lambda data: _put(data, mcp.table, "solpi", entry)),
        *(Change(path, _text(path), "" if undo else text) for path, text in files.items()),
    ]
    if product.hooks_file:
        # An agent with no plugin gets what hooks on its calls allow.
        events = _EVENTS[:1] if plugin_files(product) else _EVENTS
        hooks = partial(_hooks, events=events, undo=undo)
        planned.append(_edited(product.home / product.hooks_file, hooks))
    return [change for change in planned if change.before != change.after]


def _text(path: Path) -> str:
    return disk.read_file(path).decode("utf-8-sig") if path.exists() else ""


def _edited(path: Path, edit: Callable[[Any], None]) -> Change:
    is_toml = path.suffix == ".toml"
    try:
        before = _text(path)
        data, unedited = (
            tomlkit.parse(before) if is_toml else json.loads(before.strip() or "{}")
            for _ in range(2)
        )
        edit(data)
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{path} cannot be read, so nothing was changed: {error}") from None
    if data == unedited:
        return Change(path, before, before)
    text = tomlkit.dumps(data) if is_toml else _json_like(before, data)
    return Change(path, before, text if text.strip() not in ("", "{}") else "")


def _json_like(model: str, data: Any) -> str:
    """With the indentation and line ends of `model`, so that undoing gives back its very text."""
    inner = re.search(r'(?m)^([ \t]+)"', model)
    text = json.dumps(
        data,
        indent=inner[1] if inner else None if model.strip("{} \r\n") else 2,
        ensure_ascii=False,
    )
    ending = model[len(model.rstrip()) :] if model else "\n"
    return (text.replace("\n", "\r\n") if "\r\n" in model else text) + ending


def _put(data: Any, table: str, key: str, value: Any) -> None:
    """Set or remove one entry, and leave no empty table behind."""
    if value and data.get(table, {}).get(key) != value:
        data.setdefault(table, {})[key] = value
    elif not value and key in data.get(table, {}):
        del data[table][key]
        if table in data and not data[table]:
            del data[table]


def _hooks(data: Any, events: Sequence[str], undo: bool) -> None:
    def is_ours(group: Any) -> bool:
        commands = [hook.get("command", "") for hook in group.get("hooks", ())]
        return len(commands) == 1 and commands[0].endswith("-m solpi hook")

    ours = {"hooks": [{"type": "command", "command": _HOOK}]}
    for event in events:
        groups = [group for group in data.get("hooks", {}).get(event, []) if not is_ours(group)]
        _put(data, "hooks", event, groups if undo else [*groups, ours])
