"""OpenAI's Responses and Chat Completions APIs: their items, usage and cache."""

import dataclasses
import functools
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, groupby
from typing import TYPE_CHECKING, Any, ClassVar

from solpi.core.pricing import Tariff, Terms
from solpi.core.roles import Vocabulary
from solpi.core.sight import Sight
from solpi.core.transcript import Call, Image, Reply
from solpi.core.usage import UsageNames
from solpi.providers.api import Json
from solpi.providers.breakpoints import MOST, marked, parts_of
from solpi.providers.content import call_of, encoded, text_in, with_text
from solpi.providers.wire import Piece, Pieces, WireApi, unstreamed

if TYPE_CHECKING:
    from pydantic_ai.models import Model
    from pydantic_ai.models.openai import OpenAIChatModel

BREAKPOINT = "prompt_cache_breakpoint"
_LEAST_OUTPUT = 16
"""The lowest limit on a reply that Responses takes."""
_TAKES_BREAKPOINTS = re.compile(r"gpt-(5\.([6-9]|\d\d)|[6-9])")


class OpenAiApi(WireApi):
    provider = "openai"
    key_names = ("OPENAI_API_KEY",)
    terms = Terms(ttl=1800)
    family = r"gpt-\d"
    cache_fields: ClassVar[tuple[str, ...]] = (BREAKPOINT, "prompt_cache_options")
    sights = {
        r"gpt-(5\.([4-9]|\d\d)|[6-9])": Sight(2048, patches=2500, patch_side=32),
        r"gpt-5\.[23]|(4\.1|gpt-5|o4)-(mini|nano)": Sight(2048, patches=1536, patch_side=32),
        r"gpt-[45]|:o[13]\b": Sight(2048, short_side=768),
    }
    origin, url_variable, url_suffix = "https://api.openai.com", "OPENAI_BASE_URL", "/v1"

    def is_subscription(self, headers: Mapping[str, str]) -> bool:
        return "chatgpt-account-id" in headers

    def takes_breakpoints(self, name: str) -> bool:
        return bool(_TAKES_BREAKPOINTS.match(name))

    def tariff_for(self, body: Json, tariff: Tariff) -> Tariff:
        marks = [body.get("prompt_cache_options") or {}, *self._marks(body, BREAKPOINT)]
        if any(mark.get("ttl") == "12h" for mark in marks):
            terms = dataclasses.replace(tariff.terms, write=2.5, ttl=12 * 3600)
            return dataclasses.replace(tariff, fixed_terms=terms)
        # For a model with breakpoints this is only the most that the cache may last.
        if body.get("prompt_cache_retention") == "24h" and not self._is_markable(body):
            return dataclasses.replace(tariff, usual_terms=Terms(ttl=24 * 3600))
        return tariff

    def write(self, body: Json, pieces: Sequence[Piece], breakpoints: Sequence[int]) -> Json:
        body = super().write(body, pieces, breakpoints)
        if not (breakpoints and self._is_markable(body)):
            return body
        spare, mark = self._spare_marks(body)
        ends = list(accumulate((len(piece.native) for piece in pieces), initial=0))
        counts = [ends[count] for count in sorted(breakpoints, reverse=True)[: max(0, spare)]]
        return body | {self.history_key: marked(self.history(body), counts, mark, self.text_type)}

    def _is_markable(self, body: Json) -> bool:
        return self.takes_breakpoints(str(body.get("model")))

    def _spare_marks(self, body: Json) -> tuple[int, Json]:
        """How many breakpoints the agent leaves free, and the fields of one."""
        used, mark = len(self._marks(body, BREAKPOINT)), {BREAKPOINT: {"mode": "explicit"}}
        if (body.get("prompt_cache_options") or {}).get("mode") == "explicit":
            return (
                MOST - used if used else 0,
                mark,
            )  # With none, the agent has turned the cache off.
        return MOST - used - 1, mark  # The provider puts one at the end.

    def _marks(self, body: Json, field: str) -> list[Json]:
        history = self.history(body)
        holders = (*(body.get("tools") or ()), *history, *parts_of(history), body)
        return [holder[field] for holder in holders if holder.get(field)]

    def _profile(self, name: str) -> Any:
        return {"openai_supports_prompt_cache_breakpoints": self.takes_breakpoints(name)}


class Responses(OpenAiApi):
    name = "openai"
    billed_path, unbilled_paths = "/responses", ("/responses/compact", "/responses/input_tokens")
    history_key, text_type = "input", "input_text"
    opening_events = ("response.created", "response.queued", "response.in_progress", "keepalive")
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

        provider = OpenAIProvider(api_key=key, base_url=base_url)
        return OpenAIResponsesModel(name, provider=provider, profile=self._profile(name))

    def settings(self, profile: Mapping[str, Any], effort: str | None) -> Json:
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

    def ping(self, body: Json) -> Json | None:
        if not self._is_markable(body):
            return None
        options = (body.get("prompt_cache_options") or {}) | {"prewarm": True}
        return unstreamed(body) | {"prompt_cache_options": options}

    def is_ping(self, body: Json) -> bool:
        prewarms = (body.get("prompt_cache_options") or {}).get("prewarm")
        return bool(prewarms) or body.get("max_output_tokens") in range(_LEAST_OUTPUT + 1)

    def error_in(self, event: Json) -> object:
        return super().error_in(event.get("response") or event)

    def own_response(self, body: Json, like: Piece, call: Call) -> Json | None:
        # A client that has responses stored might later name this one to the provider.
        if body.get("store") is not False or body.get("tool_choice", "auto") != "auto":
            return None
        [item] = (native for native in like.native if native.get("call_id"))
        item = {key: value for key, value in item.items() if key != "id"} | {"call_id": call.id}
        fields = {"object": "response", "status": "completed", "model": body.get("model")}
        return {"id": f"resp_{call.id}", "created_at": int(time.time()), "output": [item], **fields}

    def events(self, response: Json) -> Iterator[Json]:
        item = {"output_index": 0, "item": response["output"][0]}
        steps = {
            "created": {"response": response | {"status": "in_progress", "output": []}},
            "output_item.added": item,
            "output_item.done": item,
            "completed": {"response": response},
        }
        for number, (kind, fields) in enumerate(steps.items()):
            yield {"type": f"response.{kind}", "sequence_number": number, **fields}

    def image(self, image: Image) -> Json:
        return {"type": "input_image", "image_url": _data_url(image)}

    def tool(self, name: str, description: str, schema: Json) -> Json:
        function = {"name": name, "description": description, "parameters": schema}
        return {"type": "function", "strict": False, **function}

    def instructed(self, body: Json, text: str) -> Json:
        return body | {"instructions": "\n\n".join(filter(None, [body.get("instructions"), text]))}


class Chat(OpenAiApi):
    name = "openai-chat"
    billed_path = "/chat/completions"
    images_in_results = False
    usage = dataclasses.replace(Responses.usage, prompt="prompt_tokens", output="completion_tokens")

    def model(self, name: str, key: str, base_url: str | None) -> "Model":
        from pydantic_ai.providers.openai import OpenAIProvider

        # Or else half a reply would pass for a whole one.
        strict = {"openai_chat_streaming_requires_finish_reason": True}
        provider = OpenAIProvider(api_key=key, base_url=base_url)
        return self._model_class()(name, provider=provider, profile=self._profile(name) | strict)

    def _model_class(self) -> "type[OpenAIChatModel]":
        from pydantic_ai.models.openai import OpenAIChatModel

        return OpenAIChatModel

    def settings(self, profile: Mapping[str, Any], effort: str | None) -> Json:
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
