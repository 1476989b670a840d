"""Anthropic's Messages API: its blocks, usage, cache and thinking."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from solpi.core.pricing import Tariff, Terms
from solpi.core.roles import Vocabulary
from solpi.core.sight import Sight
from solpi.core.transcript import Extent, Image, Reply, Result
from solpi.core.usage import UsageNames
from solpi.providers import claude_cache
from solpi.providers.api import Json
from solpi.providers.content import blocks_of, call_of, encoded, with_text
from solpi.providers.wire import Piece, Pieces, WireApi, unstreamed

if TYPE_CHECKING:
    from pydantic_ai.models import Model

_BINDS_THINKING = re.compile(r"claude-[a-z]+-([5-9]|\d\d)\b")
_BINDING_BETA = "thinking-binding-controls-2026-08-01"
# Thinking is bound to the history before it, so the API must drop what an edit has made stale.
_DROP_STALE = {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}


def is_claude(model: str | None) -> bool:
    return "claude" in (model or "")


class Messages(WireApi):
    name = provider = "anthropic"
    key_names = ("ANTHROPIC_API_KEY",)
    terms = Terms(
        ttl=300, lost_reasoning=500, bytes_per_token=2.6, lifetimes=claude_cache.LIFETIMES
    )
    cache_fields = ("cache_control",)
    family = "claude-"
    sights = {
        r"claude-[a-z]+-(4[-.][7-9]|[5-9]|\d\d)\b": Sight(2576, patches=4784),
        "claude": Sight(1568, patches=1568),
    }
    origin, url_variable = "https://api.anthropic.com", "ANTHROPIC_BASE_URL"
    billed_path, unbilled_paths = "/v1/messages", ("/v1/messages/count_tokens",)
    usage = UsageNames(
        prompt="input_tokens",
        cache_read="cache_read_input_tokens",
        cache_write="cache_creation_input_tokens",
        output="output_tokens",
        prompt_includes_cache=False,
        long_write="ephemeral_1h_input_tokens",
    )

    def takes_breakpoints(self, name: str) -> bool:
        return True

    def model(self, name: str, key: str, base_url: str | None) -> "Model":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel(name, provider=AnthropicProvider(api_key=key, base_url=base_url))

    def settings(self, profile: Mapping[str, Any], effort: str | None) -> Json:
        settings: Json = {}
        if profile.get("anthropic_binds_thinking_blocks") and effort != "none":
            # Sent from the first request on, so that any edit, and any restart after one, is valid.
            settings["anthropic_thinking"] = {"type": "adaptive", **_DROP_STALE}
            settings |= {"anthropic_effort": effort} if effort else {}
        return settings

    def cache_settings(self, lasting: Extent | None) -> Json:
        prompt, history = claude_cache.ttls(lasting)
        return {"anthropic_cache": history, "anthropic_cache_instructions": prompt}

    def with_lifetimes(self, body: Json, lasting: Extent) -> Json:
        return claude_cache.with_lifetimes(body, lasting)

    def ping(self, body: Json) -> Json | None:
        # The API refuses these with no output, and another setting would miss the cache.
        kinds = {(body.get(key) or {}).get("type") for key in ("tool_choice", "thinking")}
        if kinds & {"any", "tool", "enabled"} or not claude_cache.marks_of(body, body["messages"]):
            return None
        return unstreamed(body) | {"max_tokens": 0}

    def is_subscription(self, headers: Mapping[str, str]) -> bool:
        return "sk-ant-oat" in headers.get("authorization", "") + headers.get("x-api-key", "")

    def claims(self, path: str, headers: Mapping[str, str]) -> bool:
        return "anthropic-version" in headers or path.startswith((self.billed_path, "/api/"))

    def tariff_for(self, body: Json, tariff: Tariff) -> Tariff:
        return claude_cache.tariff_under(claude_cache.marks_of(body, body["messages"]), tariff)

    def read(self, natives: Sequence[Json], vocabulary: Vocabulary) -> list[Piece]:
        pieces = Pieces(vocabulary)
        for message in natives:
            if message["role"] == "assistant":
                pieces.reply(with_blocks(Reply(), message["content"]), [message])
                continue
            blocks = blocks_of(message["content"])
            for block in (block for block in blocks if block["type"] == "tool_result"):
                failed = bool(block.get("is_error"))
                pieces.result(block["tool_use_id"], block.get("content"), block, failed)
            said = [block for block in blocks if block["type"] != "tool_result"]
            if said or not blocks:
                whole = len(said) == len(blocks)
                pieces.message(said, message if whole else message | {"content": said})
        return pieces.finish()

    def reply_in(self, response: Json) -> list[Json]:
        return [{"role": "assistant", "content": response["content"]}]

    def write(self, body: Json, pieces: Sequence[Piece], breakpoints: Sequence[int]) -> Json:
        natives = [
            [_as_message(n) if isinstance(p.item, Result) else n for n in p.native] for p in pieces
        ]
        claude_cache.mark(body, natives, breakpoints)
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
                joined = blocks_of(messages[-1]["content"]) + blocks_of(message["content"])
                messages[-1] = messages[-1] | message | {"content": joined}
            else:
                messages.append(message)
        return body | {"messages": messages + waiting}

    def after_edits(self, body: Json, headers: dict[str, str]) -> tuple[Json, dict[str, str]]:
        thinking = body.get("thinking") or {"type": "adaptive"}
        if thinking.get("type") != "adaptive" or not _BINDS_THINKING.search(body.get("model", "")):
            return body, headers
        betas = [
            *headers.get("anthropic-beta", "").split(","),
            *body.get("betas", ()),
            _BINDING_BETA,
        ]
        header = {"anthropic-beta": ",".join(dict.fromkeys(filter(None, betas)))}
        return body | {"thinking": thinking | _DROP_STALE}, headers | header

    def image(self, image: Image) -> Json:
        source = {"type": "base64", "media_type": image.media_type, "data": encoded(image)}
        return {"type": "image", "source": source}

    def tool(self, name: str, description: str, schema: Json) -> Json:
        return {"name": name, "description": description, "input_schema": schema}

    def instructed(self, body: Json, text: str) -> Json:
        return body | {"system": blocks_of(body.get("system") or []) + blocks_of(text)}


def _as_message(block: Json) -> Json:
    return {"role": "user", "content": [block]}


def with_blocks(reply: Reply, content: Any) -> Reply:
    """`reply` with the blocks of an assistant's message."""
    for block in blocks_of(content):
        if block["type"] == "text":
            reply = with_text(reply, block["text"])
        elif block["type"] == "thinking":
            reply = reply.replace(thinking_bytes=reply.thinking_bytes + len(block["thinking"]))
        elif block["type"] == "tool_use":
            call = call_of(block["id"], block["name"], block.get("input"))
            reply = reply.replace(calls=(*reply.calls, call))
        elif block["type"] != "redacted_thinking":
            reply = reply.replace(pinned=True)
    return reply
