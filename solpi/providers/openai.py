"""OpenAI's Responses API."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from solpi.core.transcript import Image, Reply
from solpi.providers.api import History, Json, Piece, Wire, data_url
from solpi.providers.roles import call_of, message_of


class Responses(Wire):
    history_key = "input"
    text_type = "input_text"

    def from_model(self, native: Json) -> bool:
        return from_model(native)

    def read(self, natives: Sequence[Json]) -> list[Piece]:
        history = History()
        for is_reply, run in groupby(natives, from_model):
            if is_reply:
                reply = Reply()
                for item in (output := list(run)):
                    reply = extended(reply, item)
                history.add(reply, output)
                continue
            for item in run:
                if str(item.get("type")).endswith("_output"):
                    history.result(
                        item.get("call_id") or item.get("id", ""), item.get("output", item), item
                    )
                else:
                    history.add(message_of(item.get("content")), [item])
        return history.finish()

    def image(self, image: Image) -> Json:
        return {"type": "input_image", "image_url": data_url(image)}

    def tool(self, name: str, description: str, schema: Json) -> Json:
        function = {"name": name, "description": description, "parameters": schema}
        return {"type": "function", "strict": False, **function}

    def instructed(self, body: Json, text: str) -> Json:
        return body | {"instructions": "\n\n".join(filter(None, [body.get("instructions"), text]))}


def from_model(item: dict[str, Any]) -> bool:
    kind = str(item.get("type"))
    return item.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call")


def extended(reply: Reply, item: dict[str, Any]) -> Reply:
    """`reply` with one more output item."""
    if item.get("call_id"):
        args = item.get("arguments") or item.get("input") or item.get("action") or {}
        call = call_of(
            item["call_id"], item.get("name") or item["type"].removesuffix("_call"), args
        )
        return reply.replace(calls=(*reply.calls, call))
    text = message_of(item.get("content")).text if item.get("role") else ""
    return reply.replace(text="\n".join(filter(None, [reply.text, text])))
