"""Find out which parts of solpi are active in each installed agent, and why the others are not."""

import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from solpi.agents.product import Product
from solpi.core.errors import SolpiError
from solpi.hosts.connect import Change, changes
from solpi.hosts.plugins.files import plugin_files
from solpi.providers.apis import WIRE_APIS
from solpi.system import disk

_FIRST_WITH_PLUGINS = {"claude": (2, 1, 287)}
_PROVIDERS = {"claude": ("anthropic",), "codex": ("openai",), "pi": ("anthropic", "openai")}


class Finding(NamedTuple):
    part: str
    active: bool
    why: str = ""


def version_of(product: Product) -> str:
    found = re.search(r"\d+(\.\d+)+", _printed(product, "--version")[1])
    return found[0] if found else ""


def findings(product: Product) -> Iterator[Finding]:
    try:
        pending = {change.path: change for change in changes(product, undo=False)}
    except SolpiError as error:
        yield Finding("settings", False, str(error))
        return
    if files := plugin_files(product):
        missing = next((pending[path] for path in files if path in pending), None)
        problem = _to_connect(product, missing) or "; ".join(plugin_problems(product))
        yield Finding("plugin", not problem, problem or _last_run(product))
    else:
        yield Finding("plugin", False, "its hooks cannot change a result, so guards do not apply")
    parts = {"MCP server": product.mcp_settings().file}
    parts |= {"hooks": product.home / product.hooks_file} if product.hooks_file else {}
    for part, path in parts.items():
        problem = _to_connect(product, pending.get(path))
        yield Finding(part, not problem, problem or product.after_connecting * (part == "hooks"))
    keys = [WIRE_APIS[name].key_names[0] for name in _PROVIDERS[product.command]]
    command = f"only under `solpi proxy -- {product.command}`"
    has_key = any(map(os.environ.get, keys))
    yield Finding("proxy", False, command if has_key else f"it needs {' or '.join(keys)}")


def plugin_problems(product: Product) -> Iterator[str]:
    """Why the agent would not load the plugin, whose interface may change with any version."""
    if not ((least := _FIRST_WITH_PLUGINS.get(product.command)) and shutil.which(product.command)):
        return
    folder = next(iter(plugin_files(product))).parent.parent
    version = version_of(product)
    if version and tuple(map(int, version.split("."))) < least:
        yield f"version {version} lacks the interface; it came in {'.'.join(map(str, least))}"
    elif _printed(product, "plugin", "validate", str(folder))[0]:
        yield f"version {version} refuses it; see `{product.command} plugin validate {folder}`"
    with suppress(OSError, ValueError, AttributeError):
        settings = json.loads((product.home / "settings.json").read_bytes())
        if settings.get("disableAllHooks"):
            yield "`disableAllHooks` is set"
        if settings.get("enabledPlugins", {}).get(f"{folder.name}@skills-dir") is False:
            yield "it is disabled in `enabledPlugins`"


def _to_connect(product: Product, change: Change | None) -> str:
    if not change:
        return ""
    state = "is out of date" if "solpi" in change.before else "is not installed"
    return f"it {state}; run `solpi connect {product.command}`"


def _last_run(product: Product) -> str:
    stamp = disk.home() / "plugins" / product.name
    if not stamp.exists():
        return "it has not run yet"
    return time.strftime(
        "it last started on %Y-%m-%d at %H:%M", time.localtime(stamp.stat().st_mtime)
    )


def _printed(product: Product, *arguments: str) -> tuple[int, str]:
    try:
        done = subprocess.run(
            [product.command, *arguments], stdin=subprocess.DEVNULL, capture_output=True, timeout=30
        )
    except (OSError, subprocess.TimeoutExpired):
        return 1, ""
    return done.returncode, done.stdout.decode(errors="replace")
