"""The Gemini API: function responses follow their calls, and thought signatures come back."""

import base64
import json

from mocks.server import Api, halves, picture, require, walk


class Gemini(Api):
    path, model, key_name = (
        ":streamGenerateContent",
        "google:gemini-3-pro-preview",
        "GEMINI_API_KEY",
    )

    def check(self, body, headers):
        require(headers["x-goog-api-key"], "no key")
        waiting = []
        for content in body["contents"]:
            parts = content["parts"]
            require(parts, "contents.parts must not be empty")
            answers = [
                part["functionResponse"]["name"] for part in parts if "functionResponse" in part
            ]
            require(answers == waiting, "each function call needs one response, in the next turn")
            calls = [part for part in parts if "functionCall" in part]
            require(not calls or calls[0].get("thoughtSignature") in self.issued, "no signature")
            waiting = [part["functionCall"]["name"] for part in calls]
        require(not waiting, "a function call has no response")

    def error_fields(self, fault):
        states = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 429: "RESOURCE_EXHAUSTED"}
        return {"code": fault.status, "status": states.get(fault.status, "UNAVAILABLE")}

    def events(self, body, turn):
        signature = base64.b64encode(f"thought{self.number:05}".encode()).decode()
        self.issued[signature] = True
        calls = [{"functionCall": {"name": name, "args": args}} for name, args in turn.calls]
        calls[:1] = [call | {"thoughtSignature": signature} for call in calls[:1]]
        chunks = [[{"text": piece}] for piece in halves(turn.text)] + [calls or [{"text": ""}]]
        prompt = len(json.dumps(body["contents"])) // 4 + 100
        usage = {
            "promptTokenCount": prompt,
            "candidatesTokenCount": 20,
            "totalTokenCount": prompt + 20,
        }
        usage["cachedContentTokenCount"] = 64 * (self.number > 1)
        for parts in chunks:
            candidate = {"content": {"role": "model", "parts": parts}}
            if parts is chunks[-1]:
                candidate["finishReason"] = "MAX_TOKENS" if turn.cut_off else "STOP"
            yield {
                "candidates": [candidate],
                "usageMetadata": usage,
                "responseId": str(self.number),
            }

    def images(self, body):
        inline = (b.get("inlineData") or b.get("inline_data") for b in walk(body))
        return [picture(each["data"]) for each in inline if each]
