"""OpenAI's Chat Completions API."""

from collections.abc import Sequence

from solpi.core.transcript import Call, Image, Reply
from solpi.providers.api import History, Json, Piece, Wire, data_url
from solpi.providers.roles import call_of, message_of


class Chat(Wire):
    def read(self, natives: Sequence[Json]) -> list[Piece]:
        history = History()
        for message in natives:
            if message["role"] == "assistant":
                calls = tuple(map(_call, message.get("tool_calls") or ()))
                history.add(Reply(message_of(message.get("content")).text, calls), [message])
            elif message["role"] in ("tool", "function"):
                history.result(message.get("tool_call_id", ""), message.get("content"), message)
            else:
                history.add(message_of(message.get("content")), [message])
        return history.finish()

    def image(self, image: Image) -> Json:
        return {"type": "image_url", "image_url": {"url": data_url(image)}}

    def tool(self, name: str, description: str, schema: Json) -> Json:
        function = {"name": name, "description": description, "parameters": schema}
        return {"type": "function", "function": function}

    def instructed(self, body: Json, text: str) -> Json:
        return body | {"messages": [{"role": "system", "content": text}, *body["messages"]]}


def _call(call: Json) -> Call:
    inner = call.get("function") or call["custom"]
    return call_of(call["id"], inner["name"], inner.get("arguments") or inner.get("input") or {})
