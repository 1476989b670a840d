"""OpenAI's Responses API."""

from itertools import groupby

from solpi.formats.codex import extended, from_model
from solpi.formats.recording import message_of
from solpi.formats.wire.pieces import History, Json, Piece, Wire, data_url
from solpi.transcript import Image, Reply


class Responses(Wire):
    history_key = "input"
    text_type = "input_text"

    def read(self, body: Json) -> list[Piece]:
        history, given = History(), body.get("input") or []
        items = [{"role": "user", "content": given}] if isinstance(given, str) else given
        for is_reply, run in groupby(items, from_model):
            if is_reply:
                reply = Reply()
                for item in (natives := list(run)):
                    reply = extended(reply, item)
                history.add(reply, natives)
                continue
            for item in run:
                if str(item.get("type")).endswith("_output") and "output" in item:
                    history.result(item.get("call_id") or item["id"], item["output"], item)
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
