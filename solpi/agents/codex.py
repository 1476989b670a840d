"""Codex's transcripts, which hold items of the Responses API."""

from collections.abc import Iterable
from typing import Any

from solpi.agents.recording import Recorder, Recording, seconds
from solpi.core.transcript import BYTES_PER_TOKEN, Reply, Usage
from solpi.providers.openai import extended, from_model
from solpi.providers.roles import message_of


def read(rows: Iterable[dict[str, Any]]) -> Recording:
    recorder, replying, counted = Recorder("codex"), False, None
    for row in rows:
        kind, payload = row.get("type"), row.get("payload") or {}
        recorder.time = seconds(row.get("timestamp")) or recorder.time
        if kind == "response_item":
            replying = _item(payload, recorder, replying)
        elif kind == "compacted":
            earlier, was_replying = Recorder("codex"), False
            for item in payload.get("replacement_history") or ():
                was_replying = _item(item, earlier, was_replying)
            earlier.say(message_of(payload.get("message")))
            recorder.reset(earlier.items())
        elif payload.get("type") == "token_count" and payload.get("info") not in (None, counted):
            counted = payload["info"]
            if recorder.reply and not recorder.reply.usage.prompt:
                recorder.reply = _with_usage(recorder.reply, counted.get("last_token_usage") or {})
    return recorder.finish(claude=False)


def _item(item: dict[str, Any], recorder: Recorder, replying: bool) -> bool:
    """Record `item`, and say whether the model is still replying."""
    if from_model(item):
        if not (replying and recorder.reply):
            recorder.start_reply(Reply())
        assert recorder.reply
        recorder.reply = extended(recorder.reply, item)
    elif str(item.get("type")).endswith("_output"):
        recorder.result(item["call_id"], item.get("output"))
    elif "content" in item:
        recorder.say(message_of(item["content"]))
    return from_model(item)


def _with_usage(reply: Reply, used: dict[str, int]) -> Reply:
    usage = Usage(
        used.get("input_tokens", 0),
        used.get("cached_input_tokens", 0),
        0,
        used.get("output_tokens", 0),
    )
    thinking = round(used.get("reasoning_output_tokens", 0) * BYTES_PER_TOKEN)
    return reply.replace(usage=usage, thinking_bytes=thinking)
