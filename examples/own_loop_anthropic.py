"""A pipeline in your own loop on Anthropic's SDK: python own_loop_anthropic.py "TASK"."""

import sys
from pathlib import Path

import anthropic

from solpi import Saver

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
TOOLS = [{"name": "read", "description": "Read a file.", "input_schema": SCHEMA}]
SETTINGS = {
    "model": "claude-sonnet-5-6",
    "max_tokens": 8000,
    "cache_control": {"type": "ephemeral"},
}

client, messages = anthropic.Anthropic(), [{"role": "user", "content": sys.argv[1]}]
with Saver("anthropic", pipeline="scene") as saver:
    while True:
        request = saver.prepare(messages=messages, tools=TOOLS, **SETTINGS)
        with client.messages.stream(**request) as stream:
            reply = stream.get_final_message()
        saver.record(reply)
        messages.append({"role": "assistant", "content": reply.content})
        results = []
        for call in (block for block in reply.content if block.type == "tool_use"):
            if saver.owns(call.name):
                content = saver.call(call.name, call.input)
            else:
                content = Path(Path(call.input["path"]).name).read_text()
            results.append({"type": "tool_result", "tool_use_id": call.id, "content": content})
        if not results:
            break
        messages.append({"role": "user", "content": results})
print(reply.content[-1].text)
