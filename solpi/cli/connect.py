"""`solpi connect`, and the hook that it installs."""

import json
import sys

import click

from solpi.cli.output import emit_json, has_terminal, json_option, say
from solpi.core.errors import InputError, describe


@click.command()
@click.argument("agent", type=click.Choice(["claude", "codex", "pi"]))
@click.option("--undo", is_flag=True, help="Take it all out again.")
@click.option("--yes", is_flag=True, help="Make the change without asking.")
@json_option
def connect(agent: str, undo: bool, yes: bool, as_json: bool) -> None:
    """Add solpi's MCP server, skill and hook to an agent's settings."""
    import difflib

    from solpi.agents import PRODUCTS
    from solpi.cli.choose import confirm
    from solpi.hosts.connect import changes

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
    if as_json:
        emit_json({"ok": True, "changed": [change.path for change in planned]})
    else:
        done = "Done." if undo else f"Done. {product.after_connecting}".strip()
        say(done if planned else "There is nothing to change.")


@click.command(hidden=True)
def hook() -> None:
    """Answer a UserPromptSubmit event. It never fails, since that would block the user's prompt."""
    from solpi.hosts.handoff.hook import context_for

    try:
        context = context_for(json.load(sys.stdin))
    except Exception as error:
        context = f"solpi's hook failed: {describe(error)}"
    if context:
        emit_json(
            {
                "hookSpecificOutput": {
                    "hookEventName": "UserPromptSubmit",
                    "additionalContext": context,
                }
            }
        )
