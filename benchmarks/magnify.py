"""`magnify` beside a Python process for each call: python benchmarks/magnify.py PHOTO."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

from solpi.config.loader import load
from solpi.stage import Services
from solpi.system.files import Files

BASELINE = """
import sys
from PIL import Image
box = tuple(map(int, sys.argv[2:]))
crop = Image.open(sys.argv[1]).crop(box)
crop.resize((crop.width * 2, crop.height * 2), Image.BICUBIC).save("out.png")
"""
RUNS = 9


def box(n: int) -> list[int]:
    return [500 + 7 * n, 300, 900 + 7 * n, 600]


def median_ms(function) -> float:
    times = []
    for n in range(RUNS):
        start = time.perf_counter()
        function(n)
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times)


def process(*args) -> None:
    subprocess.run(list(map(str, args)), check=True, stdout=subprocess.DEVNULL)


def measure(size: tuple[int, int]) -> None:
    names = [f"{size[1]}-{n}.png" for n in range(RUNS)]
    for n, name in enumerate(names):
        photo.resize((size[0] + n, size[1])).crop((0, 0, *size)).save(name)
    time.sleep(0.1)
    solpi = Path(sys.executable).with_name("solpi")

    def tool(name: str, n: int) -> None:
        assert next(magnify.invoke({"image": name, "bbox": box(n), "scale": 2})).image

    def command(n: int) -> None:
        process(solpi, "magnify", names[0], "--scale=2", "--bbox", *box(n + 20))

    baseline = median_ms(lambda n: process(sys.executable, "-c", BASELINE, names[0], *box(n)))
    cases = {
        "tool, new image": lambda n: tool(names[n], 0),
        "tool, new box": lambda n: tool(names[-1], n + 1),
        "tool, hit": lambda n: tool(names[-1], 0),
        "command, miss": command,
        "command, hit": command,
    }
    print(f"{size[0]}x{size[1]}: baseline {baseline:.0f} ms")
    for case, function in cases.items():
        ms = median_ms(function)
        print(f"  {case}: {ms:.1f} ms, {baseline / ms:.1f}x")


photo = Image.open(sys.argv[1]).convert("RGB")
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    os.environ["SOLPI_HOME"] = f"{folder}/state"
    magnify = load("scene").start(services=Services(files=Files(Path(folder)))).tools["magnify"]
    for frame in ((1920, 1080), (3840, 2160)):
        measure(frame)
