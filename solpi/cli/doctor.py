"""`solpi doctor`."""

import shutil
import sys
from pathlib import Path
from typing import Any

import click

from solpi.cli.output import emit_json, json_option, say


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Say what is active in each installed agent, what is not, and why."""
    from solpi.agents import PRODUCTS
    from solpi.hosts.doctor import findings, version_of

    pipeline = _pipeline()
    agents: dict[str, Any] = {
        name: {"version": version_of(product), "parts": [f._asdict() for f in findings(product)]}
        for name, product in sorted(PRODUCTS.items())
        if shutil.which(name)
    }
    if as_json:
        emit_json({"ok": pipeline["ok"], "pipeline": pipeline, "agents": agents})
    else:
        _print(pipeline, agents)
    sys.exit(0 if pipeline["ok"] else 1)


def _pipeline() -> dict[str, Any]:
    from solpi.config.loader import choose, never
    from solpi.config.locate import discover, name_of, project_root
    from solpi.core.errors import SolpiError
    from solpi.hosts.abilities import PLUGIN

    root = project_root(Path.cwd())
    file = name_of(discover(root))
    try:
        definition = choose(root, None, never)
    except SolpiError as error:
        return {"file": file, "ok": False, "stages": [], "notes": str(error).splitlines()}
    notes = [f"in a plugin, {gap}" for gap in PLUGIN.gaps(definition)]
    return {
        "file": file,
        "ok": True,
        "stages": [slot.id for slot in definition.slots],
        "notes": notes,
    }


def _print(pipeline: dict[str, Any], agents: dict[str, Any]) -> None:
    stages = ", ".join(pipeline["stages"]) or "no stages"
    say(f"{pipeline['file']}: {stages if pipeline['ok'] else 'not applied in any agent'}")
    for note in pipeline["notes"]:
        say(f"  {note}")
    for name, agent in agents.items():
        say(f"\n{name} {agent['version']}")
        for part in agent["parts"]:
            state = "active" if part["active"] else "not active"
            say(f"  {part['part']:<11} {state}{part['why'] and ': '}{part['why']}")
    if not agents:
        say("\nNone of claude, codex and pi is on the PATH.")
