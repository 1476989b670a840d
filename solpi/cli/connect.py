"""`solpi connect`, and the hook that it installs."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from solpi.cli.output import emit_json, has_terminal, json_option, say, stdout_kept_for_json
from solpi.core.errors import InputError, SolpiError, describe


@click.command()
@click.argument("agent", type=click.Choice(["claude", "codex", "pi"]))
@click.option("--undo", is_flag=True, help="Take it all out again.")
@click.option("--yes", is_flag=True, help="Make the change without asking.")
@json_option
def connect(agent: str, undo: bool, yes: bool, as_json: bool) -> None:
    """Add solpi's plugin, MCP server, skill and hook to an agent."""
    import difflib

    from solpi.agents import PRODUCTS
    from solpi.cli.choose import confirm
    from solpi.config.locate import project_root
    from solpi.hosts.connect import changes
    from solpi.hosts.doctor import plugin_problems
    from solpi.hosts.plugins import guarded

    product = PRODUCTS[agent]
    planned = changes(product, undo)
    for change in planned:
        # No lines of context: they may hold the user's keys.
        old, new, name = change.before.splitlines(), change.after.splitlines(), str(change.path)
        say("\n".join(difflib.unified_diff(old, new, name, name, n=0, lineterm="")), err=as_json)
    if planned and not (yes or (has_terminal() and confirm("Make this change?"))):
        raise InputError("nothing was changed; pass --yes to make this change")
    for change in changes(product, undo) if planned else ():  # The agent may have saved meanwhile.
        change.apply()
    if not undo:
        with suppress(SolpiError):  # So that a guard withholds even if the plugin never starts.
            guarded.pipeline_of(project_root(Path.cwd()))
    for problem in () if undo else plugin_problems(product):
        say(f"The plugin will not be active: {problem}.", err=True)
    if as_json:
        emit_json({"ok": True, "changed": [change.path for change in planned]})
    else:
        done = "Done." if undo else f"Done. {product.after_connecting}".strip()
        say(done if planned else "There is nothing to change.")


@click.command(hidden=True)
def hook() -> None:
    """Answer an agent's hook. It never fails, since that would block the user's prompt."""
    name = "UserPromptSubmit"
    try:
        event = json.load(sys.stdin)
        name = event.get("hook_event_name", name)
        output = _on_prompt(event) if name == "UserPromptSubmit" else _on_call(event)
    except Exception as error:
        output = {"additionalContext": f"solpi's hook failed: {describe(error)}"}
    if output:
        emit_json({"hookSpecificOutput": {"hookEventName": name, **output}})


def _on_prompt(event: dict[str, Any]) -> dict[str, Any]:
    from solpi.hosts.handoff.hook import context_for

    return {"additionalContext": context} if (context := context_for(event)) else {}


def _on_call(event: dict[str, Any]) -> dict[str, Any]:
    from solpi.config.locate import discover, presets, project_root

    if discover(project_root(Path(event["cwd"]))) == presets()["default"]:
        return {}  # It has nothing to do here, and loading it would slow every call.
    from solpi.hosts.plugins.codex import answer

    with stdout_kept_for_json():
        return answer(event)
