"""The Responses and Chat Completions APIs."""

import json

from mocks.server import Api, halves, picture, require, walk

_MARKABLE = ("text", "image_url", "input_text", "input_image")


def _check_strict(functions):
    for function in (each for each in functions if each.get("strict")):
        for schema in (s for s in walk(function["parameters"]) if s.get("type") == "object"):
            require(set(schema["properties"]) == set(schema.get("required", ())), "not strict")


def _check_breakpoints(body, messages):
    for message in messages:
        holders = [each for each in walk(message) if "prompt_cache_breakpoint" in each]
        for part in holders:
            require(part["prompt_cache_breakpoint"]["mode"] == "explicit", "bad breakpoint")
            require(part.get("type") in _MARKABLE, "this cannot hold a breakpoint")
    if not body["model"].startswith(("gpt-5.6", "gpt-6", "anthropic/")):
        require("prompt_cache_breakpoint" not in str(messages), "unknown field")


class Responses(Api):
    prefix, path, model, key_name = "/v1", "/v1/responses", "openai:gpt-5.6", "OPENAI_API_KEY"

    def check(self, body, headers):
        require(headers["authorization"], "no key")
        _check_strict(body.get("tools", ()))
        _check_breakpoints(body, body["input"])
        waiting = set()
        for item in body["input"] if "previous_response_id" not in body else ():
            if item.get("type") == "reasoning":
                require(
                    item.get("encrypted_content") == self.issued.get(item["id"]), "bad reasoning"
                )
            elif item.get("type") == "function_call":
                waiting.add(item["call_id"])
                needed = self.issued.get(item.get("id"))
                present = needed in (None, *(other.get("id") for other in body["input"]))
                require(present, "a function call came without its reasoning item")
            elif item.get("type") == "function_call_output":
                require(item["call_id"] in waiting, "no call for this output")
                waiting.remove(item["call_id"])
        require(not waiting, "no output for a function call")

    def output(self, turn):
        reasoning = f"rs_{self.number}"
        self.issued[reasoning] = f"sealed-{self.number}"
        yield {
            "type": "reasoning",
            "id": reasoning,
            "summary": [],
            "encrypted_content": self.issued[reasoning],
        }
        if turn.text:
            text = {"type": "output_text", "text": turn.text, "annotations": []}
            yield {
                "type": "message",
                "id": f"msg_{self.number}",
                "role": "assistant",
                "content": [text],
            }
        for call_id, name, args in self.calls(turn):
            self.issued[f"fc_{call_id}"] = reasoning
            space, _, name = name.rpartition(".")
            call = {"call_id": call_id, "name": name, "arguments": json.dumps(args)}
            call |= {"namespace": space} if space else {}
            yield {"type": "function_call", "id": f"fc_{call_id}", **call}

    def events(self, body, turn):
        response = {
            "id": f"resp_{self.number}",
            "object": "response",
            "created_at": 1,
            "model": body["model"],
        }
        yield {
            "type": "response.created",
            "response": response | {"status": "in_progress", "output": []},
        }
        output = [item | {"status": "completed"} for item in self.output(turn)]
        for index, item in enumerate(output):
            at = {"output_index": index, "item_id": item["id"], "content_index": 0}
            empty = {key: type(item[key])() for key in ("arguments", "content") if key in item}
            yield {"type": "response.output_item.added", "item": item | empty, **at}
            for piece in halves(turn.text) if item["type"] == "message" else ():
                yield {"type": "response.output_text.delta", "delta": piece, **at}
            for piece in halves(item.get("arguments", "")):
                yield {"type": "response.function_call_arguments.delta", "delta": piece, **at}
            yield {"type": "response.output_item.done", "item": item, **at}
        prompt = len(json.dumps(body["input"])) // 4 + 100
        usage = {
            "input_tokens": prompt,
            "input_tokens_details": {"cached_tokens": 64 * (self.number > 1)},
            "output_tokens": 20,
            "output_tokens_details": {"reasoning_tokens": 5},
            "total_tokens": prompt + 20,
        }
        status = "incomplete" if turn.cut_off else "completed"
        response |= {"status": status, "output": output, "usage": usage}
        response |= {"incomplete_details": {"reason": "max_output_tokens"}} if turn.cut_off else {}
        yield {"type": f"response.{status}", "response": response}

    def failing_events(self, fault):
        response = {"id": "resp", "instructions": "Mind the context window.", "error": None}
        yield {"type": "response.created", "response": response}
        yield {"type": "response.in_progress", "response": response}
        error = {"code": fault.code, "message": fault.message}
        yield {"type": "response.failed", "response": response | {"error": error}}

    def images(self, body):
        return [picture(b["image_url"]) for b in walk(body) if b.get("type") == "input_image"]


class Chat(Api):
    prefix, path = "/v1", "/v1/chat/completions"
    model, key_name = "openai-chat:gpt-5.6", "OPENAI_API_KEY"

    def check(self, body, headers):
        _check_strict(tool["function"] for tool in body.get("tools", ()))
        _check_breakpoints(body, body["messages"])
        for schema in walk(body.get("tools")):
            require(schema.get("maxLength", 0) < 2000, "the tool grammar is too large")
        if body.get("tools") and body["model"].startswith("gpt-5.6"):
            require(body.get("reasoning_effort") == "none", "tools need reasoning_effort 'none'")
        waiting = set()
        for message in body["messages"]:
            if message["role"] == "tool":
                require(message["tool_call_id"] in waiting, "no call for this tool message")
                require(not self.images(message), "a tool message cannot hold an image")
                waiting.remove(message["tool_call_id"])
            else:
                require(not waiting, "tool calls must be followed by their tool messages")
                waiting = {call["id"] for call in message.get("tool_calls") or ()}
        require(not waiting, "a tool call has no response")

    def events(self, body, turn):
        chunk = {"id": f"chat_{self.number}", "object": "chat.completion.chunk", "created": 1}
        chunk["model"] = body["model"]
        deltas = [{"role": "assistant"}, *({"content": piece} for piece in halves(turn.text))]
        for index, (call_id, name, args) in enumerate(self.calls(turn)):
            text = args if isinstance(args, str) else json.dumps(args)
            start = {"id": call_id, "type": "function", "function": {"name": name, "arguments": ""}}
            pieces = [start, *({"function": {"arguments": piece}} for piece in halves(text))]
            deltas += [{"tool_calls": [{"index": index, **piece}]} for piece in pieces]
        for delta in deltas:
            yield chunk | {"choices": [{"index": 0, "delta": delta}]}
        stop = "length" if turn.cut_off else "tool_calls" if turn.calls else "stop"
        yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": stop}]}
        prompt = len(json.dumps(body["messages"])) // 4 + 100
        usage = {"prompt_tokens": prompt, "completion_tokens": 20, "total_tokens": prompt + 20}
        usage["prompt_tokens_details"] = {"cached_tokens": 64 * (self.number > 1)}
        if "cache_control" in str(body["messages"]):
            usage["prompt_tokens_details"]["cache_write_tokens"] = 32
        yield chunk | {"choices": [], "usage": usage}
        yield "[DONE]"

    def images(self, body):
        return [picture(b["image_url"]["url"]) for b in walk(body) if b.get("type") == "image_url"]
