"""Anthropic's Messages API."""

import re
from collections.abc import Sequence
from typing import Any

from solpi.core.transcript import Image, Reply, Result, Usage, valid_text
from solpi.providers.api import History, Json, Piece, Wire, encoded
from solpi.providers.roles import call_of, message_of

BINDING_BETA = "thinking-binding-controls-2026-08-01"
_BINDS_THINKING = re.compile(r"claude-[a-z]+-([5-9]|\d\d)\b")


class Messages(Wire):
    def read(self, natives: Sequence[Json]) -> list[Piece]:
        history = History()
        for message in natives:
            if message["role"] == "assistant":
                history.add(extended(Reply(), message["content"]), [message])
                continue
            blocks = _blocks(message["content"])
            for block in (block for block in blocks if block["type"] == "tool_result"):
                history.result(
                    block["tool_use_id"], block.get("content"), block, bool(block.get("is_error"))
                )
            said = [block for block in blocks if block["type"] != "tool_result"]
            if said or not blocks:
                whole = len(said) == len(blocks)
                history.add(message_of(said), [message if whole else message | {"content": said}])
        return history.finish()

    def write(self, body: Json, pieces: Sequence[Piece], breakpoints: Sequence[int]) -> Json:
        natives = [
            [_as_message(n) if isinstance(p.item, Result) else n for n in p.native] for p in pieces
        ]
        _mark(body, natives, breakpoints)
        messages: list[Json] = []
        waiting: list[Json] = []
        for message in (message for group in natives for message in group):
            # A system message must stand right before a reply, also when its own was folded.
            if message["role"] == "system":
                waiting.append(message)
            elif message["role"] == "assistant":
                messages += [*waiting, message]
                waiting = []
            elif messages and messages[-1]["role"] == "user":
                joined = _blocks(messages[-1]["content"]) + _blocks(message["content"])
                messages[-1] = messages[-1] | message | {"content": joined}
            else:
                messages.append(message)
        return body | {"messages": messages + waiting}

    def needs(self, body: Json, headers: dict[str, str]) -> tuple[Json, dict[str, str]]:
        """Thinking is bound to the history before it, so let the API drop what no longer fits."""
        thinking = body.get("thinking") or {"type": "adaptive"}
        if thinking.get("type") != "adaptive" or not _BINDS_THINKING.search(body.get("model", "")):
            return body, headers
        binding = {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}
        betas = dict.fromkeys(
            filter(
                None,
                [
                    *headers.get("anthropic-beta", "").split(","),
                    *body.get("betas", ()),
                    BINDING_BETA,
                ],
            )
        )
        return body | {"thinking": thinking | binding}, headers | {
            "anthropic-beta": ",".join(betas)
        }

    def image(self, image: Image) -> Json:
        source = {"type": "base64", "media_type": image.media_type, "data": encoded(image)}
        return {"type": "image", "source": source}

    def tool(self, name: str, description: str, schema: Json) -> Json:
        return {"name": name, "description": description, "input_schema": schema}

    def instructed(self, body: Json, text: str) -> Json:
        return body | {"system": _blocks(body.get("system") or []) + _blocks(text)}


def _blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _as_message(block: Json) -> Json:
    return {"role": "user", "content": [block]}


def cache_marks(body: Json, messages: Sequence[Json]) -> list[Json]:
    said = (block for message in messages for block in _blocks(message["content"]))
    blocks = (*(body.get("tools") or ()), *_blocks(body.get("system") or []), *said, body)
    return [block["cache_control"] for block in blocks if block.get("cache_control")]


def _mark(body: Json, natives: list[list[Json]], breakpoints: Sequence[int]) -> None:
    """Use the breakpoints that the agent leaves free, the latest first, with its own lifetime."""
    marks = cache_marks(body, [message for group in natives for message in group])
    lifetimes = [mark.get("ttl", "5m") for mark in marks]
    # Longer lifetimes must come first, so among mixed ones no place is safe.
    if len(set(lifetimes)) != 1:
        return
    for count in sorted(breakpoints, reverse=True)[: max(0, 4 - len(marks))]:
        group = next((g for g in reversed(natives[:count]) if g and g[-1]["role"] == "user"), None)
        if group and (blocks := _blocks(group[-1]["content"])):
            blocks[-1] = {"cache_control": marks[-1]} | blocks[-1]
            group[-1] = group[-1] | {"content": blocks}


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
