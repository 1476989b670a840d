"""The proxy's overhead: python benchmarks/proxy.py.

It talks only to the tests' mock on loopback. If headroom-ai is installed, its `compress()` is timed
on the same message lists.
"""

import importlib.util
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx2
import msgspec

from solpi.config.loader import load
from solpi.hosts.conversation.exchange import Exchange
from solpi.hosts.conversation.pool import Conversations
from solpi.providers.apis import WIRE_APIS

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from mocks import Anthropic

WIRE = WIRE_APIS["anthropic"]
BODY = {"model": "claude-sonnet-5-6", "max_tokens": 9, "tools": [{"name": "Bash"}]}


class Unchecked(Anthropic):
    """Keeps nothing and checks nothing, so that only the proxy is measured."""

    def serve(self, http):
        http.rfile.read(int(http.headers["content-length"]))
        http.send_response(200)
        http.end_headers()
        for _ in range(self.chunks):
            http.wfile.write(b"data: {}\n\n" * 100)
            time.sleep(0.002 * (self.chunks > 1))


def rounds(count: int, task: str = "Go.") -> list[dict]:
    dice, messages = random.Random(0), [{"role": "user", "content": task}]
    for n in range(count):
        call = {
            "type": "tool_use",
            "id": f"c{n}",
            "name": "Bash",
            "input": {"command": f"cat {n}.py"},
        }
        text = "".join(f"value_{dice.random()} = compute({n})\n" for _ in range(100))
        result = {"type": "tool_result", "tool_use_id": f"c{n}", "content": text}
        messages += [
            {"role": "assistant", "content": [call]},
            {"role": "user", "content": [result]},
        ]
    return messages


def median_ms(function, values) -> float:
    times = []
    for value in values:
        start = time.perf_counter()
        function(value)
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times[1:])


@contextmanager
def proxy_process(upstream: str, preset: str):
    command = [
        sys.executable,
        "-m",
        "solpi",
        "proxy",
        "--port=0",
        f"--upstream={upstream}",
        f"--pipeline={preset}",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        yield next(line for line in process.stderr if "proxy at" in line).split()[-1], process.pid
        process.terminate()
        process.communicate()


def overhead() -> None:
    lists = [rounds(count) for count in range(240, 270)]
    bodies = [json.dumps(BODY | {"messages": messages}).encode() for messages in lists]
    with Unchecked() as api, httpx2.Client(timeout=60) as client:
        api.chunks = 1

        def time_at(url: str) -> float:
            return median_ms(lambda data: client.post(f"{url}/v1/messages", content=data), bodies)

        for preset in ("default", "append-only"):
            with proxy_process(api.url, preset) as (url, _):
                added = time_at(url) - time_at(api.url)
                print(f"{preset} adds {added:.1f} ms to {len(bodies[0]):,} bytes")
        with proxy_process(api.url, "default") as (url, pid), ThreadPoolExecutor(32) as pool:
            short = [BODY | {"messages": rounds(3, str(n))} for n in range(32)]
            for api.chunks in (100, 3000):
                sizes = pool.map(
                    lambda b: len(client.post(f"{url}/v1/messages", json=b).content), short
                )
                total, status = sum(sizes), Path(f"/proc/{pid}/status").read_text()
                peak = status.split("VmHWM:")[1].split()[0]
                print(f"32 streams, {total >> 20} MiB: peak {peak} KiB")
    held = Conversations(load("default"), stored=False)

    def ours(data: bytes) -> None:
        exchange = Exchange(WIRE, msgspec.json.decode(data), held)
        msgspec.json.encode(exchange.prepare({})[0])
        exchange.accept()

    print(f"parse, pipeline and encode: {median_ms(ours, bodies):.1f} ms")
    if importlib.util.find_spec("headroom"):
        from headroom import compress

        print(f"Headroom compress(): {median_ms(compress, lists[:8]):.1f} ms")


with tempfile.TemporaryDirectory() as state:
    os.environ["SOLPI_HOME"] = state
    overhead()
