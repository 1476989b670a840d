"""The proxy's saving beside replay's: python benchmarks/proxy_bill.py TRANSCRIPTS.

Each transcript is sent through the proxy, in Anthropic's format, to a mock on loopback. The mock
bills the marks and lifetimes that arrive, and asks for a recall when it lacks what the reply uses.
"""

import json
import logging
import sys
from pathlib import Path

import httpx2

from solpi import Call, Notice, Part, Reply, Result
from solpi.agents import VOCABULARY, transcripts
from solpi.config.loader import load
from solpi.core.content import quoted_lines, text_of
from solpi.core.meter import Meter
from solpi.hosts.conversation.pool import Conversations
from solpi.hosts.proxy.server import Proxy, serving
from solpi.hosts.replay.drive import RECALL_TOKENS, replay
from solpi.hosts.replay.evidence import Evidence
from solpi.hosts.replay.priced import Priced
from solpi.providers.apis import WIRE_APIS

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from mocks import Anthropic
from mocks.anthropic import lifetimes

WIRE = WIRE_APIS["anthropic"]


def message(item) -> dict:
    if isinstance(item, Reply):
        thinking = {"type": "thinking", "thinking": "." * item.thinking_bytes}
        calls = [
            {"type": "tool_use", "id": c.id, "name": c.name, "input": c.args} for c in item.calls
        ]
        return {
            "role": "assistant",
            "content": [thinking, {"type": "text", "text": item.text}, *calls],
        }
    if isinstance(item, Notice):  # A transcript stores a report without the tag that it is sent in.
        item = item.replace(text=f"<task-notification>{item.text}")
    content = WIRE.blocks(item, None) or text_of([item])
    if isinstance(item, Result):
        result = {"type": "tool_result", "tool_use_id": item.call_id, "is_error": item.failed}
        content = [result | {"content": content}]
    return {"role": "user", "content": content}


class Billing(Anthropic):
    """Bills at the transcript's prices, sizes and times."""

    def __init__(self, priced: Priced) -> None:
        super().__init__()
        self.meter, self.cost, self.now = Meter(priced.terms), 0, 0
        self.meter.prefix = priced.prefix
        self.arrived, self.billed = [], []

    def serve(self, http):
        body = json.loads(http.rfile.read(int(http.headers["content-length"])))
        pieces = WIRE.read(body["messages"], VOCABULARY)
        marks = [n for n, piece in enumerate(pieces, 1) if "'cache_control'" in str(piece.native)]
        prompt, *_, history = lifetimes(body)
        lasting = "all" if history == "1h" else "prompt" if prompt == "1h" else None
        self.follow([piece.item for piece in pieces])
        self.usage = self.meter.request(self.billed, self.now, marks, lasting)
        http.send_response(200)
        http.end_headers()
        http.wfile.write(json.dumps({"usage": {"input_tokens": self.usage.prompt}}).encode())

    def follow(self, items: list) -> None:
        """Thinking behind a change is dropped on Claude, and has to be thought again."""
        pairs, terms = zip(self.arrived, items, strict=False), self.meter.terms
        same = next((n for n, (old, new) in enumerate(pairs) if old != new), len(self.arrived))
        new = items[same:]
        if same < len(self.arrived) and terms.lost_reasoning:
            new = [i.replace(thinking_bytes=0) if isinstance(i, Reply) else i for i in new]
            self.cost += terms.lost_reasoning_price(items)
        self.arrived, self.billed = items, self.billed[:same] + new

    def answer(self, reply: Reply) -> None:
        self.cost += self.meter.terms.price(self.meter.answered(self.usage, reply))


class Agent:
    """Plays one stretch of a transcript."""

    def __init__(self, api: Billing, post) -> None:
        self.api, self.post, self.messages, self.evidence = api, post, [], Evidence()
        api.arrived, api.billed = [], []

    def add(self, item) -> None:
        self.messages.append(message(item))
        self.evidence.saw(item)

    def send(self) -> None:
        terms = self.api.meter.terms
        ttl = "1h" if terms.lifetimes and terms.ttl == 3600 else "5m"
        mark = {"cache_control": {"type": "ephemeral", "ttl": ttl}}
        system = [{"type": "text", "text": "Work."} | mark] * 2  # This leaves one mark free.
        body = {"model": "claude-sonnet-5-6", "tools": [{"name": "Bash"}], "system": system}
        self.post(body | mark | {"messages": self.messages}).raise_for_status()
        self.evidence.follow(self.api.billed)

    def ask_for(self, reply: Reply) -> None:
        self.send()
        for lines in map(quoted_lines, reply.calls):
            self.recall(self.evidence.missed(lines))
        self.recall(self.evidence.hidden_name(reply))
        self.api.answer(reply)

    def recall(self, missed: tuple[str, str] | None) -> None:
        if not missed:
            return
        text, length = missed[0], round(RECALL_TOKENS * self.api.meter.terms.bytes_per_token)
        start = max(0, min(text.find(missed[1]) - length // 3, len(text) - length))
        call = Call(f"recall{len(self.messages)}", "Bash", {"command": "solpi recall obs_0"})
        self.api.answer(asking := Reply(calls=(call,)))
        self.add(asking)
        self.add(Result(call.id, (Part(text[start : start + length]),)))
        self.send()


def play(priced: Priced, api: Billing, post) -> None:
    for events, sizes in zip(priced.recording.stretches, priced.sizes, strict=True):
        agent = Agent(api, post)
        api.meter.densities, api.meter.unseen = sizes.densities, sizes.unseen
        for index, event in enumerate(events):
            if event.sent and isinstance(item := event.item, Reply):
                agent.ask_for(item)
                more = round(sizes.thinking.get(index, 0) * priced.terms.bytes_per_token)
                agent.add(item.replace(thinking_bytes=item.thinking_bytes + more))
            else:
                agent.add(event.item)
            api.now = max(api.now, event.time)


def bill(priced: Priced, preset: str) -> float:
    with Billing(priced) as api, httpx2.Client(timeout=60) as client:
        held = Conversations(load(preset), stored=False, clock=lambda: api.now, terms=priced.terms)
        with serving(Proxy(held, {"anthropic": api.url}), 0) as url:
            play(priced, api, lambda body: client.post(f"{url}/v1/messages", json=body))
    return api.cost


logging.disable(logging.WARNING)
counted = set()
files = transcripts.find([Path(sys.argv[1])])
everyone = [Priced(transcripts.read(path, counted=counted)) for path in files]
for label, cost in {"proxy": bill, "replay": lambda p, name: replay(p, load(name)).cost}.items():
    default, none = (sum(cost(p, name) for p in everyone) for name in ("default", "none"))
    print(f"{label}: {default / none - 1:+.1%}")
