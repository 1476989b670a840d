"""A proxy before a mock API, and requests to send through it."""

import json
from contextlib import contextmanager

import httpx2
import pytest

from helpers import ROOT
from mocks import Anthropic, Chat, Responses
from mocks.server import KEY
from solpi.config.loader import load
from solpi.hosts.conversation.pool import Conversations
from solpi.hosts.proxy.server import Proxy, serving

HEADERS = {"x-api-key": KEY, "authorization": f"Bearer {KEY}"}
GUARDED = ROOT / "examples" / "redact"
every_api = pytest.mark.parametrize("Api", [Anthropic, Responses, Chat])


@contextmanager
def proxied(api, pipeline="default", observe=False, **options):
    upstreams = dict.fromkeys(["anthropic", "openai"], api.url)
    proxy = Proxy(Conversations(load(pipeline), stored=not observe, **options), upstreams, observe)
    with (
        serving(proxy, 0) as url,
        httpx2.Client(base_url=url, headers=HEADERS, timeout=60) as client,
    ):
        client.proxy, client.ask = proxy, lambda body: client.post(api.path, json=body)
        yield client


def history(api, outputs, tool="bash", task="Go."):
    """A request after one call for each of `outputs`."""
    items = [{"role": "user", "content": task}]
    for n, output in enumerate(outputs):
        id, args = f"c{n}", {"command": f"./show {n}"}
        function = {"name": tool, "arguments": json.dumps(args)}
        items += {
            Anthropic: [
                {
                    "role": "assistant",
                    "content": [{"type": "tool_use", "id": id, "name": tool, "input": args}],
                },
                {
                    "role": "user",
                    "content": [
                        {"type": "tool_result", "tool_use_id": id, "content": output, "novel": n}
                    ],
                },
            ],
            Responses: [
                {"type": "function_call", "call_id": id, **function},
                {"type": "function_call_output", "call_id": id, "output": output, "novel": n},
            ],
            Chat: [
                {
                    "role": "assistant",
                    "tool_calls": [{"id": id, "type": "function", "function": function}],
                },
                {"role": "tool", "tool_call_id": id, "content": output, "novel": n},
            ],
        }[next(Api for Api in (Anthropic, Responses, Chat) if isinstance(api, Api))]
    body = {"model": api.model.partition(":")[2], "max_tokens": 9, "reasoning_effort": "none"}
    body |= {
        "tools": [{"name": tool, "function": {"name": tool}}],
        "cache_control": {"type": "ephemeral"},
    }
    return body | {"input" if isinstance(api, Responses) else "messages": items}


def outputs(count, label="out"):
    return [f"{label} {n} of the work\n" * 300 for n in range(count)]


def talk(client, api, start, stop, label="out"):
    for count in range(start, stop):
        assert client.ask(history(api, outputs(count, label))).status_code == 200
