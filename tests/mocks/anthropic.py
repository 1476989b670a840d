"""The Messages API: pairing, image limits, bound thinking blocks and a billed prompt cache."""

import json
import math
import re
from itertools import accumulate, pairwise

from mocks.server import Api, digest, halves, picture, require, walk

BETA = "thinking-binding-controls-2026-08-01"


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def bare(value):
    if isinstance(value, dict):
        return {key: bare(inner) for key, inner in value.items() if key != "cache_control"}
    return [bare(inner) for inner in value] if isinstance(value, list) else value


def sequence(body):
    """Every block in the order in which it is cached. Thinking is not part of the prefix."""
    said = [block for message in body["messages"] for block in blocks(message["content"])]
    return [*body.get("tools", []), *blocks(body.get("system")), *said]


def lifetimes(body):
    marked = (block for block in [*sequence(body), body] if "cache_control" in block)
    return [block["cache_control"].get("ttl", "5m") for block in marked]


def prefixes(sent):
    def extend(key, block):
        return key if block.get("type") == "thinking" else digest([key, bare(block)])

    return list(accumulate(sent, extend, initial=""))


def tokens(value):
    if isinstance(value, dict) and value.get("type") == "image":
        return math.prod(math.ceil(side / 28) for side in picture(value["source"]["data"]).size)
    if isinstance(value, dict):
        skipped = ("type", "cache_control", "signature", "id", "tool_use_id")
        return sum(tokens(inner) for key, inner in value.items() if key not in skipped)
    return sum(map(tokens, value)) if isinstance(value, list) else len(str(value).encode()) / 2.6


class Anthropic(Api):
    path, model, key_name = "/v1/messages", "anthropic:claude-sonnet-5-6", "ANTHROPIC_API_KEY"
    window = 1_000_000

    def __init__(self, *script):
        super().__init__(*script)
        self.cached, self.usages = set(), []

    def check(self, body, headers):
        require(headers["x-api-key"] or headers["authorization"], "no key")
        require("max_tokens" in body, "max_tokens is required")
        require(body["max_tokens"] or not body.get("stream"), "an empty reply cannot be streamed")
        require(body["messages"][0]["role"] == "user", "the first message must be the user's")
        require(body["messages"][-1]["role"] != "assistant", "this model takes no prefill")
        require(len(lifetimes(body)) <= 4, "at most 4 blocks may have cache_control")
        require(("5m", "1h") not in pairwise(lifetimes(body)), "a longer lifetime must come first")
        for block in walk(body["messages"]):
            require(
                block.get("type") != "text" or block.get("text", "a source").strip(),
                "a text block is empty",
            )
        roles = [message["role"] for message in body["messages"]]
        require(("system", "user") not in pairwise(roles), "a system message must precede a reply")
        self.check_pairs(body["messages"])
        self.check_images(body["messages"])
        self.check_thinking(body, headers)
        size = round(tokens(sequence(body)))
        require(size <= self.window, f"prompt is too long: {size} tokens > {self.window} maximum")

    def check_pairs(self, messages):
        waiting = []
        for message in (message for message in messages if message["role"] != "system"):
            content = blocks(message["content"])
            require(content, "a message is empty")
            answered = [block.get("tool_use_id") for block in content[: len(waiting)]]
            require(
                set(answered) == set(waiting), "tool results must come first, after their calls"
            )
            require(
                all(b["type"] != "tool_result" for b in content[len(waiting) :]), "stray result"
            )
            waiting = [block["id"] for block in content if block["type"] == "tool_use"]
            require(all(re.fullmatch(r"[\w-]+", each) for each in waiting), "bad tool_use id")
            for failed in (block for block in content if block.get("is_error")):
                require(
                    all(b["type"] == "text" for b in blocks(failed["content"])), "image in error"
                )

    def check_images(self, messages):
        sources = [block["source"] for block in walk(messages) if block.get("type") == "image"]
        require(len(sources) <= 100, "too many images")
        for source in sources:
            image = picture(source["data"])
            require(len(source["data"]) <= 5 * 2**20, "an image exceeds 5 MB")
            require(source["media_type"] == f"image/{image.format.lower()}", "wrong media type")
            require(max(image.size) <= (2000 if len(sources) > 20 else 8000), "image too large")

    def check_thinking(self, body, headers):
        binding = body.get("thinking", {}).get("block_binding")
        require(not binding or BETA in headers.get("anthropic-beta", ""), "extra inputs")
        sent = sequence(body)
        for block, before in zip(sent, prefixes(sent), strict=False):
            if block.get("type") == "thinking":
                require(block["signature"] in self.issued, "invalid signature")
                bound = self.issued[block["signature"]] == before
                drops = binding == {"prefix_mismatch_behavior": "drop_block"}
                require(bound or drops, "The block is bound to a different conversation")

    def bill(self, body):
        """A breakpoint finds an earlier entry within 20 blocks; a run of tool blocks is one."""
        sent = sequence(body)
        keys, sizes = prefixes(sent), list(accumulate(map(tokens, sent), initial=0))
        marks = [i for i, block in enumerate(sent, 1) if "cache_control" in block]
        marks += [len(sent)] * ("cache_control" in body)
        kinds = [block.get("type", "") for block in sent]
        steps = (a != b or "tool" not in a for a, b in zip(kinds, ["", *kinds], strict=False))
        places = list(accumulate(steps, initial=0))
        reach = (i for m in marks for i in range(1, m + 1) if places[m] - places[i] <= 20)
        read = round(max((sizes[i] for i in reach if keys[i] in self.cached), default=0))
        written = round(sizes[max(marks, default=0)])
        self.cached.update(keys[mark] for mark in marks)
        return {
            "input_tokens": round(sizes[-1]) - written,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written - read,
            "output_tokens": 1,
        }

    def events(self, body, turn):
        signature = f"signature-{self.number}"
        self.issued[signature] = prefixes(sequence(body))[-1]
        usage = self.bill(body)
        message = {
            "id": f"msg_{self.number}",
            "type": "message",
            "role": "assistant",
            "content": [],
        }
        yield {
            "type": "message_start",
            "message": message | {"model": body["model"], "usage": usage},
        }
        thought = {"type": "thinking", "thinking": "", "signature": ""}
        content = [
            (thought, [("thinking", "thinking", "Hm."), ("signature", "signature", signature)])
        ]
        if turn.text:
            content.append(
                ({"type": "text", "text": ""}, [("text", "text", t) for t in halves(turn.text)])
            )
        for call_id, name, args in self.calls(turn):
            pieces = [("input_json", "partial_json", piece) for piece in halves(json.dumps(args))]
            content.append(({"type": "tool_use", "id": call_id, "name": name, "input": {}}, pieces))
        for index, (block, deltas) in enumerate(content):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            for kind, key, value in deltas:
                delta = {"type": f"{kind}_delta", key: value}
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        stop = "max_tokens" if turn.cut_off else "tool_use" if turn.calls else "end_turn"
        output = {"output_tokens": round(tokens([turn.text, [list(c) for c in turn.calls]])) + 5}
        self.usages.append(usage | output)
        yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": output}
        yield {"type": "message_stop"}

    def images(self, body):
        return [picture(b["source"]["data"]) for b in walk(body) if b.get("type") == "image"]
