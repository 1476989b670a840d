"""Codex's hooks can refuse a call and add text to a result. Each is a process of its own."""

from contextlib import closing
from pathlib import Path

from solpi.config.loader import choose, never
from solpi.config.locate import project_root
from solpi.core.content import shown_text
from solpi.hosts.plugins.formats import CodexHooks
from solpi.hosts.plugins.hosted import Hosted
from solpi.providers.api import Json


def answer(event: Json) -> Json:
    root = project_root(Path(event["cwd"]))
    session, model = str(event.get("session_id")), str(event.get("model", ""))
    with closing(Hosted(choose(root, None, never), root, CodexHooks(), session, model)) as hosted:
        output = (
            _before(hosted, event) if event["hook_event_name"] == "PreToolUse" else _after(hosted)
        )
        hosted.save()
    return output


def _before(hosted: Hosted, event: Json) -> Json:
    call = {"id": "", "name": event["tool_name"], "input": event.get("tool_input")}
    if call["name"] == "apply_patch":  # A hook gets the patch as a `command`.
        call["input"] = call["input"].get("command")
    reason = hosted.call(call)["deny"]
    return {"permissionDecision": "deny", "permissionDecisionReason": reason} if reason else {}


def _after(hosted: Hosted) -> Json:
    text = shown_text(hosted.pipeline.additions("after_calls"))
    return {"additionalContext": text} if text else {}
