"""Add solpi's MCP server, skill and hook to an agent's own settings, or take them out."""

import json
import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from solpi.agents.product import Product
from solpi.core.errors import InputError
from solpi.system import disk
from solpi.system.shell import SOLPI

_HOOK = shlex.join([*SOLPI, "hook"])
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
            return
        real.parent.mkdir(parents=True, exist_ok=True)
        disk.write_file(
            real, self.after.encode(), real.stat().st_mode & 0o777 if real.exists() else 0o600
        )


def changes(product: Product, undo: bool) -> list[Change]:
    mcp, skill = product.mcp_settings(), product.home / "skills" / "solpi" / "SKILL.md"
    server: dict[str, Any] = {"command": SOLPI[0], "args": [*SOLPI[1:], "mcp"]}
    if state := os.environ.get("SOLPI_HOME"):
        server["env"] = {"SOLPI_HOME": state}
    entry = None if undo else server | mcp.extra
    planned = [
        _edited(mcp.file, lambda data: _put(data, mcp.table, "solpi", entry)),
        Change(skill, _text(skill), "" if undo else _SKILL.read_text()),
    ]
    if product.hooks_file:
        planned.append(_edited(product.home / product.hooks_file, lambda data: _hook(data, undo)))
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
    text = tomlkit.dumps(data) if is_toml else json.dumps(data, indent=2, ensure_ascii=False) + "\n"
    return Change(path, before, text if text.strip() not in ("", "{}") else "")


def _put(data: Any, table: str, key: str, value: Any) -> None:
    """Set or remove one entry, and leave no empty table behind."""
    if value and data.get(table, {}).get(key) != value:
        data.setdefault(table, {})[key] = value
    elif not value and key in data.get(table, {}):
        del data[table][key]
        if table in data and not data[table]:
            del data[table]


def _hook(data: Any, undo: bool) -> None:
    def is_ours(group: Any) -> bool:
        commands = [hook.get("command", "") for hook in group.get("hooks", ())]
        return len(commands) == 1 and commands[0].endswith("-m solpi hook")

    groups = [g for g in data.get("hooks", {}).get("UserPromptSubmit", []) if not is_ours(g)]
    ours = {"hooks": [{"type": "command", "command": _HOOK}]}
    _put(data, "hooks", "UserPromptSubmit", groups if undo else [*groups, ours])
