"""The prompt hook for Claude Code and Codex: start a hand-off, and report those that have ended."""

import hashlib
import json
import re
import subprocess
from pathlib import Path
from typing import Any

from solpi.system import disk

_HAND_OFF = re.compile(r"\s*solpi( --yes)?: *(\S.*)", re.DOTALL)


def context_for(event: dict[str, Any]) -> str:
    """What the host's model should be told along with this prompt."""
    name = hashlib.sha256(str(event.get("session_id")).encode()).hexdigest()[:24]
    waiting = disk.home() / "handoffs" / name
    lines = _reports(waiting) if waiting.is_dir() else []
    if asked := _HAND_OFF.fullmatch(str(event.get("prompt", ""))):
        lines.append(_start(asked[2], bool(asked[1]), event, name))
    return "\n\n".join(lines)


def _start(task: str, yes: bool, event: dict[str, Any], name: str) -> str:
    """Commands are allowed only if the user typed --yes: a hook runs outside the host's sandbox."""
    from solpi.system.shell import SOLPI

    if event.get("permission_mode") == "plan":
        return "solpi did not take the task: plan mode allows no changes. Tell the user."
    transcript = event.get("transcript_path")
    context = ["--context", transcript] if transcript and Path(transcript).is_file() else []
    command = [*SOLPI, "run", "-", "--detach", "--json", *context, *(["--yes"] if yes else [])]
    ran = subprocess.run(command, input=task.encode(), capture_output=True, cwd=event.get("cwd"))
    report = json.loads(ran.stdout)
    if "session" not in report:
        return f"solpi could not take the task: {report['error']}. Tell the user."
    (disk.state_folder("handoffs", name) / report["session"]).touch()
    return (
        f"The user handed this task to solpi, which is doing it as session {report['session']}. "
        "Do not do it yourself. Its result comes with a later prompt, or from "
        f"`solpi sessions wait {report['session']}`."
    )


def _reports(waiting: Path) -> list[str]:
    from solpi.session.summary import summarise

    reports = []
    for marker in sorted(waiting.iterdir()):
        path = disk.home() / "sessions" / marker.name
        summary = summarise(path) if path.is_dir() else None
        if summary and summary.status == "running":
            continue
        if summary:
            reports.append(f"A hand-off to solpi has ended. Its report, as data:\n{summary}")
        marker.unlink()
    return reports
