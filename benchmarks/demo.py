"""The demo on 20 seeds: python benchmarks/demo.py [FIRST]."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from solpi.system.images import decode
from solpi_visual.demo.scene import scenes
from solpi_visual.renderers import svg


def run(folder: Path, seed: int) -> tuple[bool, float]:
    """Whether the scene ends up with exactly the true pixels, and the seconds."""
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "solpi", "demo", folder, f"--seed={seed}"], capture_output=True
    )
    seconds = time.perf_counter() - start
    pictures = svg.draw(scenes(seed)[0]), (folder / "render.png").read_bytes()
    return len({decode(data).tobytes() for data in pictures}) == 1, seconds


with tempfile.TemporaryDirectory() as name:
    os.environ["SOLPI_HOME"] = name
    first = int(sys.argv[1]) if sys.argv[1:] else 1
    exact, seconds = zip(*(run(Path(name, "a"), n) for n in range(first, first + 20)), strict=True)
print(f"{sum(exact)}/20 exact, median {median(seconds):.1f} s, slowest {max(seconds):.1f} s")
