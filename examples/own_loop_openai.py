"""A pipeline in your own loop on OpenAI's SDK: python own_loop_openai.py "TASK"."""

import json
import sys
from pathlib import Path

import openai

from solpi import Saver

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
TOOLS = [{"type": "function", "name": "read", "description": "Read a file.", "parameters": SCHEMA}]

client, history = openai.OpenAI(), [{"role": "user", "content": sys.argv[1]}]
with Saver("openai", pipeline="scene") as saver:
    while True:
        request = saver.prepare(model="gpt-5.6", input=history, tools=TOOLS)
        *_, last_event = client.responses.create(**request, stream=True)
        saver.record(reply := last_event.response)
        history += reply.output
        calls = [item for item in reply.output if item.type == "function_call"]
        for call in calls:
            if saver.owns(call.name):
                output = saver.call(call.name, call.arguments)
            else:
                output = Path(Path(json.loads(call.arguments)["path"]).name).read_text()
            history.append(
                {"type": "function_call_output", "call_id": call.call_id, "output": output}
            )
        if not calls:
            break
print(reply.output_text)
