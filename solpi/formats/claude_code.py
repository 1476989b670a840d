"""Claude Code's transcripts."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from solpi.formats.recording import Recorder, Recording, message_of, seconds
from solpi.formats.roles import call_of
from solpi.transcript import Notice, Reply, Usage, valid_text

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


def usage_of(usage: dict[str, Any]) -> Usage:
    read, written = (usage.get(f"cache_{k}_input_tokens") or 0 for k in ("read", "creation"))
    return Usage(
        (usage.get("input_tokens") or 0) + read + written,
        read,
        written,
        usage.get("output_tokens") or 0,
    )


def extended(reply: Reply, content: Any) -> Reply:
    """`reply` with the blocks of an assistant's message."""
    for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
        if block["type"] == "text":
            reply = reply.replace(
                text="\n".join(filter(None, [reply.text, valid_text(block["text"])]))
            )
        elif block["type"] == "thinking":
            reply = reply.replace(thinking_bytes=reply.thinking_bytes + len(block["thinking"]))
        elif block["type"] in ("tool_use", "toolCall"):
            call = call_of(block["id"], block["name"], block.get("input", block.get("arguments")))
            reply = reply.replace(calls=(*reply.calls, call))
        elif block["type"] != "redacted_thinking":
            reply = reply.replace(pinned=True)
    return reply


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
