"""OpenAI's Responses API."""

from collections.abc import Sequence
from itertools import groupby

from solpi.formats.codex import extended, from_model
from solpi.formats.recording import message_of
from solpi.formats.wire.pieces import History, Json, Piece, Wire, data_url
from solpi.transcript import Image, Reply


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
