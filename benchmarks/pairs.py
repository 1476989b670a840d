"""What `compare` finds, and how fast: python benchmarks/pairs.py FOLDER [-v].

FOLDER holds NAME_reference.png, NAME_render.png and NAME_truth.json with `faults[].bbox`. If
flip-evaluator is installed, it is timed in the same run. Times include decoding both files.
"""

import importlib.util
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

from solpi_visual import compare
from solpi_visual.imaging import sources
from solpi_visual.imaging.geometry import overlap, padded

FRAME = 10**6, 10**6
VARIANTS = {
    "as they are": lambda image, path: image.save(path, "PNG"),
    "shifted 4 px": lambda image, path: image.rotate(0, translate=(4, 0)).save(path, "PNG"),
    "8% brighter": lambda image, path: image.point(lambda v: round(v * 1.08)).save(path, "PNG"),
    "JPEG 60": lambda image, path: image.save(path, "JPEG", quality=60),
}


def timed(function, *args):
    start = time.perf_counter()
    return function(*args), (time.perf_counter() - start) * 1e3


def score(boxes: list, faults: list) -> tuple[list, list]:
    missed = [f for f in faults if all(overlap(b, padded(f, 3, FRAME)) < 0.1 for b in boxes[:8])]
    around = [padded(fault, max(6, (fault[2] - fault[0]) // 2), FRAME) for fault in faults]
    return missed, [box for box in boxes if not any(overlap(box, area) for area in around)]


sources.DECODED_BYTES = 0
truths = sorted(Path(sys.argv[1]).glob("*_truth.json"))
files = [
    [str(t).replace("truth.json", f"{k}.png") for k in ("reference", "render")] for t in truths
]
with tempfile.NamedTemporaryFile() as changed:
    for variant, save in VARIANTS.items():
        rows, regions = [], 0
        for truth, (reference, render) in zip(truths, files, strict=True):
            faults = [fault["bbox"] for fault in json.loads(truth.read_text())["faults"]]
            save(Image.open(reference).convert("RGB"), changed.name)
            result, ms = timed(compare, changed.name, render)
            missed, false = score([region.bbox for region in result.regions], faults)
            rows.append((len(faults), len(missed), len(false), len(false) * (not faults), ms))
            regions += len(result.regions)
            if "-v" in sys.argv and (missed or false):
                print(f"  {truth.stem} {result.verdict}: missed {missed}, false {false[:5]}")
        total, missed, false, on_clean, times = zip(*rows, strict=True)
        print(
            f"{variant}: found {sum(total) - sum(missed)} of {sum(total)} in {regions} regions, "
            f"{statistics.mean(false):.2f} false a pair, {sum(on_clean)} on clean pairs, "
            f"median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms"
        )
if importlib.util.find_spec("flip_evaluator"):
    from flip_evaluator import evaluate

    times = [timed(evaluate, *pair, "LDR")[1] for pair in files]
    print(f"FLIP: median {statistics.median(times):.0f} ms")
