"""What the plugin adds to a tool call: python benchmarks/plugins.py.

Each real agent on the PATH reads 120 files against a mock on loopback, with and without the plugin.
Run it with no network. The figure is the median time from a reply to the next request.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from mocks import Anthropic, Turn

MODEL, CALLS = "claude-sonnet-5-6", 120
AGENTS = {
    "claude": (["claude", "-p", "--model", MODEL], "Read", "file_path"),
    "pi": (["pi", "--model", f"anthropic/{MODEL}", "-p"], "read", "path"),
}


class Timing(Anthropic):
    """Its own time is left out."""

    def check(self, body, headers):
        self.times.append([time.perf_counter()])

    def events(self, body, turn):
        yield from list(super().events(body, turn))
        self.times[-1].append(time.perf_counter())


def median_ms(agent: str, home: Path) -> float:
    command, tool, key = AGENTS[agent]
    reads = (Turn(calls=[(tool, {key: str(home / f"{n}.py")})]) for n in range(CALLS))
    with Timing(*reads, "Done.") as api:
        api.times, models = [], {"providers": {"anthropic": {"baseUrl": api.url}}}
        (home / ".pi/agent/models.json").write_text(json.dumps(models))
        environment = os.environ | {"ANTHROPIC_BASE_URL": api.url}
        subprocess.run(
            [*command, "Go."], env=environment, input=b"", capture_output=True, check=True
        )
    return 1e3 * statistics.median(new[0] - old[1] for old, new in pairwise(api.times))


def connect(agent: str, *options: str) -> None:
    command = [sys.executable, "-m", "solpi", "connect", agent, "--yes", *options]
    subprocess.run(command, capture_output=True, check=True)


with tempfile.TemporaryDirectory() as folder:
    os.chdir(home := Path(folder))
    (home / ".pi/agent").mkdir(parents=True)
    os.environ.update(HOME=folder, ANTHROPIC_API_KEY="dummy", PI_OFFLINE="1")
    os.environ.update(CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1")
    for n in range(CALLS):
        Path(f"{n}.py").write_text("".join(f"value_{n}_{k} = compute({k})\n" for k in range(100)))
    for agent in filter(shutil.which, AGENTS):
        plain = min(median_ms(agent, home) for _ in range(3))
        connect(agent)
        own = min(median_ms(agent, home) for _ in range(3))
        connect(agent, "--undo")
        print(f"{agent}: {own:.1f} ms against {plain:.1f}, so {own - plain:.1f} ms more")
