"""Claude Code's transcripts."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from solpi.agents.recording import Recorder, Recording, seconds
from solpi.core.transcript import Notice, Reply, valid_text
from solpi.providers.anthropic import extended, usage_of
from solpi.providers.roles import message_of

# Attachments that are put before the model, with the field that holds their text.
_SHOWN = {
    "edited_text_file": "snippet",
    "diagnostics": "files",
    "hook_additional_context": "content",
}


def read(rows: Iterable[dict[str, Any]]) -> Recording:
    recorder, reply_id, long_cache = Recorder("claude-code"), None, False
    for row in _not_rewound([row for row in rows if not row.get("isSidechain")]):
        kind, message = row.get("type"), row.get("message") or {}
        recorder.time = seconds(row.get("timestamp")) or recorder.time
        if kind == "assistant" and message.get("model") != "<synthetic>":
            # One reply spans several lines, each of which repeats its usage.
            if message.get("id") != reply_id or not recorder.reply:
                recorder.start_reply(Reply())
            reply_id, usage = message.get("id"), message.get("usage") or {}
            assert recorder.reply
            recorder.reply = extended(recorder.reply, message["content"]).replace(
                usage=usage_of(usage)
            )
            long_cache |= bool((usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens"))
        elif kind == "user":
            _user(message["content"], recorder)
        elif kind == "attachment":
            _attachment(row["attachment"], recorder)
        elif row.get("subtype") == "compact_boundary":
            recorder.reset()
    return recorder.finish(claude=True, long_cache=long_cache)


def _not_rewound(rows: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """A prompt is given up, with all that followed it, when a later one takes its place."""
    prompts = [row for row in rows if row.get("type") == "user" and _is_prompt(row["message"])]
    latest = {row.get("parentUuid"): row for row in prompts}
    gone = {
        row.get("uuid")
        for row in prompts
        if row.get("parentUuid") and latest[row["parentUuid"]] is not row
    }
    for row in rows:
        if row.get("uuid") and (row["uuid"] in gone or row.get("parentUuid") in gone):
            gone.add(row["uuid"])
        else:
            yield row


def _is_prompt(message: dict[str, Any]) -> bool:
    content = message["content"]
    return isinstance(content, str) or all("tool_use_id" not in block for block in content)


def _user(content: Any, recorder: Recorder) -> None:
    said = []
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, dict) and block.get("type") == "tool_result":
            recorder.result(block["tool_use_id"], block.get("content"), bool(block.get("is_error")))
        else:
            said.append(block)
    recorder.say(message_of(said))


def _attachment(attachment: dict[str, Any], recorder: Recorder) -> None:
    if attachment.get("type") == "queued_command":
        recorder.say(message_of(attachment.get("prompt")))
    elif shown := attachment.get(_SHOWN.get(attachment.get("type", ""), "")):
        recorder.say(Notice(valid_text(shown) if isinstance(shown, str) else json.dumps(shown)))
