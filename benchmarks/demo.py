"""The demo on 20 seeds, with and without `fuse` and `watch`: python benchmarks/demo.py [FIRST]."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from solpi.images import decode
from solpi_visual.demo.scene import scenes
from solpi_visual.renderers import svg


def run(folder: Path, seed: int, *options: str) -> tuple[bool, int, float]:
    """Whether the scene ends up with exactly the true pixels, the requests, and the seconds."""
    command = [sys.executable, "-m", "solpi", "demo", folder, f"--seed={seed}", "--json", *options]
    start = time.perf_counter()
    report = json.loads(subprocess.run(command, capture_output=True).stdout)
    seconds = time.perf_counter() - start
    pictures = svg.draw(scenes(seed)[0]), (folder / "render.png").read_bytes()
    return len({decode(data).tobytes() for data in pictures}) == 1, report["requests"], seconds


with tempfile.TemporaryDirectory() as name:
    os.environ["SOLPI_HOME"] = name
    plain = Path(name, "plain.yaml")
    plain.write_text("stages: [visual]")
    first = int(sys.argv[1]) if sys.argv[1:] else 1
    seeds = range(first, first + 20)
    fused = [run(Path(name, "a"), seed) for seed in seeds]
    unfused = [run(Path(name, "b"), seed, f"--pipeline={plain}") for seed in seeds]
for label, rows in {"fuse and watch": fused, "without": unfused}.items():
    matched, requests, seconds = zip(*rows, strict=True)
    print(
        f"{label}: {sum(matched)}/20 exact, {sum(requests)} requests, slowest {max(seconds):.1f} s"
    )
print(
    f"worst ratio of requests: {max(a[1] / b[1] for a, b in zip(fused, unfused, strict=True)):.2f}"
)
