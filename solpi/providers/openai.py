"""OpenAI's Responses and Chat Completions APIs: their items, usage and cache."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from solpi.core.pricing import Terms
from solpi.core.roles import Vocabulary
from solpi.core.sight import Sight
from solpi.core.transcript import Call, Image, Reply
from solpi.core.usage import UsageNames
from solpi.providers.api import Json
from solpi.providers.content import call_of, encoded, text_in, with_text
from solpi.providers.wire import Piece, Pieces, WireApi

if TYPE_CHECKING:
    from pydantic_ai.models import Model


class _OpenAi(WireApi):
    provider = "openai"
    key_names = ("OPENAI_API_KEY",)
    terms = Terms(ttl=1800)
    sights = {
        r"gpt-(5\.([4-9]|\d\d)|[6-9])": Sight(2048, patches=2500, patch_side=32),
        r"gpt-5\.[23]|(4\.1|gpt-5|o4)-(mini|nano)": Sight(2048, patches=1536, patch_side=32),
        r"gpt-[45]|:o[13]\b": Sight(2048, short_side=768),
    }
    origin, url_variable, url_suffix = "https://api.openai.com", "OPENAI_BASE_URL", "/v1"

    def is_subscription(self, headers: Mapping[str, str]) -> bool:
        return "chatgpt-account-id" in headers


class Responses(_OpenAi):
    name = "openai"
    billed_path, unbilled_paths = "/responses", ("/responses/compact", "/responses/input_tokens")
    history_key, text_type = "input", "input_text"
    usage = UsageNames(
        prompt="input_tokens",
        cache_read="cached_tokens",
        cache_write="cache_write_tokens",
        output="output_tokens",
        prompt_includes_cache=True,
    )

    def model(self, name: str, key: str, base_url: str | None) -> "Model":
        from pydantic_ai.models.openai import OpenAIResponsesModel
        from pydantic_ai.providers.openai import OpenAIProvider

        return OpenAIResponsesModel(name, provider=OpenAIProvider(api_key=key, base_url=base_url))

    def settings(self, profile: Mapping[str, Any], effort: str | None, breakpoints: int) -> Json:
        return {"openai_store": False}  # Or OpenAI keeps every response for 30 days.

    def from_model(self, native: Json) -> bool:
        kind = str(native.get("type"))
        return native.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call")

    def read(self, natives: Sequence[Json], vocabulary: Vocabulary) -> list[Piece]:
        pieces = Pieces(vocabulary)
        for is_reply, run in groupby(natives, self.from_model):
            if is_reply:
                output = list(run)
                pieces.reply(functools.reduce(with_output, output, Reply()), output)
                continue
            for item in run:
                if is_result(item):
                    call_id = item.get("call_id") or item.get("id", "")
                    pieces.result(call_id, item.get("output", item), item)
                else:
                    pieces.message(item.get("content"), item)
        return pieces.finish()

    def reply_in(self, response: Json) -> list[Json]:
        return list(response["output"])

    def image(self, image: Image) -> Json:
        return {"type": "input_image", "image_url": _data_url(image)}

    def tool(self, name: str, description: str, schema: Json) -> Json:
        function = {"name": name, "description": description, "parameters": schema}
        return {"type": "function", "strict": False, **function}

    def instructed(self, body: Json, text: str) -> Json:
        return body | {"instructions": "\n\n".join(filter(None, [body.get("instructions"), text]))}


class Chat(_OpenAi):
    name = "openai-chat"
    billed_path = "/chat/completions"
    images_in_results = False
    usage = dataclasses.replace(Responses.usage, prompt="prompt_tokens", output="completion_tokens")

    def model(self, name: str, key: str, base_url: str | None) -> "Model":
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai import OpenAIProvider

        # Or else half a reply would pass for a whole one.
        strict: Any = {"openai_chat_streaming_requires_finish_reason": True}
        provider = OpenAIProvider(api_key=key, base_url=base_url)
        return OpenAIChatModel(name, provider=provider, profile=strict)

    def settings(self, profile: Mapping[str, Any], effort: str | None, breakpoints: int) -> Json:
        refuses_tools = profile.get("openai_chat_function_tools_require_reasoning_off")
        return {"thinking": False} if refuses_tools and not effort else {}

    def read(self, natives: Sequence[Json], vocabulary: Vocabulary) -> list[Piece]:
        pieces = Pieces(vocabulary)
        for message in natives:
            if message["role"] == "assistant":
                calls = tuple(map(_chat_call, message.get("tool_calls") or ()))
                pieces.reply(Reply(text_in(message.get("content")), calls), [message])
            elif message["role"] in ("tool", "function"):
                pieces.result(message.get("tool_call_id", ""), message.get("content"), message)
            else:
                pieces.message(message.get("content"), message)
        return pieces.finish()

    def reply_in(self, response: Json) -> list[Json]:
        return [response["choices"][0]["message"]]

    def image(self, image: Image) -> Json:
        return {"type": "image_url", "image_url": {"url": _data_url(image)}}

    def tool(self, name: str, description: str, schema: Json) -> Json:
        function = {"name": name, "description": description, "parameters": schema}
        return {"type": "function", "function": function}

    def instructed(self, body: Json, text: str) -> Json:
        return body | {"messages": [{"role": "system", "content": text}, *body["messages"]]}


def is_result(item: Json) -> bool:
    return str(item.get("type")).endswith("_output")


def with_output(reply: Reply, item: Json) -> Reply:
    """`reply` with one more output item of the Responses API."""
    if not item.get("call_id"):
        return with_text(reply, text_in(item.get("content")) if item.get("role") else "")
    name = item.get("name") or item["type"].removesuffix("_call")
    args = item.get("arguments") or item.get("input") or item.get("action") or {}
    return reply.replace(calls=(*reply.calls, call_of(item["call_id"], name, args)))


def _chat_call(call: Json) -> Call:
    inner = call.get("function") or call["custom"]
    return call_of(call["id"], inner["name"], inner.get("arguments") or inner.get("input") or {})


def _data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{encoded(image)}"
