"""Time and peak memory of the whole `solpi compare` command by size: python benchmarks/sizes.py.

A page has an added row, a recoloured box and a larger heading on every screenful. A scene has
sampling noise and a moved disc. Times are of the processor, and include start-up and decoding.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

SIZES = {
    "page": [
        (640, 480),
        (1280, 2400),
        (1280, 7200),
        (3840, 2160),
        (1280, 20_000),
        (7680, 4320),
        (2560, 31_000),
    ],
    "scene": [(640, 480), (1920, 1080), (3840, 2160), (1280, 20_000), (7680, 4320), (10_000, 8000)],
}


def page(width, height, wrong):
    pixels, rng = np.full((height, width, 3), 255, np.uint8), np.random.default_rng(0)
    zoom, y = max(1, width // 1280), 0
    for line in range(height // (28 * zoom)):
        y += (28 + 9 * (wrong and line % 30 == 5)) * zoom
        letters = "".join(rng.choice(list("abcdefghiklmnoprstu   "), width // zoom // 12))
        if line % 30 == 10:
            colour = 200, 90 + 60 * wrong, 30
            cv2.rectangle(pixels, (40, y - 16 * zoom), (200 * zoom, y), colour, cv2.FILLED)
        else:
            scale = zoom * (0.6 if wrong and line % 30 == 20 else 0.5)
            cv2.putText(pixels, letters, (40, y), 0, scale, (30, 30, 30), zoom, cv2.LINE_AA)
    return pixels


def scene(width, height, wrong):
    pixels = cv2.resize(np.uint8([[[90, 110, 140]], [[190, 180, 170]]]), (width, height))
    radius = min(width, height) // 12
    for n in range(1, 5):
        centre = n * width // 5 + radius // 3 * (wrong and n == 2), n * height // 5
        cv2.circle(pixels, centre, radius, (50 * n, 40, 220 - 40 * n), cv2.FILLED, cv2.LINE_AA)
    return pixels + np.random.default_rng(int(wrong)).integers(0, 20, pixels.shape, np.uint8)


def write(kind, size, files):
    for wrong, file in enumerate(files):
        pixels = {"page": page, "scene": scene}[kind](*size, wrong)
        file.write_bytes(
            cv2.imencode(".png" if kind == "page" or pixels.size < 5e7 else ".jpg", pixels)[1]
        )


def measure(kind, size, folder):
    files = [folder / "reference", folder / "render"]
    # In another process, since a child's peak memory starts from its parent's.
    writer = multiprocessing.Process(target=write, args=(kind, size, files))
    writer.start()
    writer.join()
    command = [sys.executable, "-m", "solpi", "compare", *files]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        verdict = process.stdout.read().partition(",")[0].partition("\n")[0]
        usage = os.wait4(process.pid, 0)[2]
    seconds, millions = usage.ru_utime + usage.ru_stime, size[0] * size[1] / 1e6
    figures = f"{millions:.1f} MP, {seconds:.1f} s, {usage.ru_maxrss * 1024 / 1e6:.0f} MB"
    print(f"{kind} {size[0]}x{size[1]}: {figures}; {verdict}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, sizes in SIZES.items():
            for each in sizes:
                measure(name, each, Path(scratch))
