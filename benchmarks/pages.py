"""`solpi compare` and `solpi fit` on pages with known faults: python benchmarks/pages.py FOLDER.

Each FOLDER/NAME holds page/index.html, reference.png, and truth.json, whose `faults` each have a
`file`, `line`, `selector`, `property` and `true` value. Each command starts with
an empty cache. The baseline is the page as it stands.
"""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image

VISIBLE = 16
"""Levels by which a pixel must differ to count."""


def solpi(folder: Path, home: str, *arguments: str) -> tuple[str, float]:
    command, start = [sys.executable, "-m", "solpi", *arguments], time.perf_counter()
    environment = os.environ | {"SOLPI_HOME": str(folder.parent / home)}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode < 2, done.stderr
    return done.stdout, time.perf_counter() - start


def differing(folder: Path, reference: Path) -> int:
    wanted = Image.open(reference).convert("RGB")
    size = "{}x{}".format(*wanted.size)
    solpi(folder, "compare", "render", "index.html", "../render.png", "--size", size)
    have = np.asarray(Image.open(folder.parent / "render.png").convert("RGB"), np.int16)
    return int((np.abs(have - np.asarray(wanted)).max(axis=2) > VISIBLE).sum())


def is_restored(fault: dict, folder: Path) -> bool:
    """To the letter, so `700` for `bold` does not count."""
    line = (folder / fault["file"]).read_text().split("\n")[fault["line"] - 1]
    if line.count("}") > 1:  # In a minified sheet, other rules may have the same declaration.
        rules = re.findall(rf"(?:^|(?<=[{{}}/])){re.escape(fault['selector'])}\{{[^}}]*}}", line)
        line = "".join(rules)
    name, value = re.escape(fault["property"]), re.escape(fault["true"])
    return bool(re.search(rf"(?<![\w-]){name}\s*:\s*{value}\s*(;|}}|!|$)", line))


def run(case: Path, scratch: Path) -> dict[str, float]:
    folder, reference = shutil.copytree(case / "page", scratch / "page"), case / "reference.png"
    faults, before = (
        json.loads((case / "truth.json").read_text())["faults"],
        differing(folder, reference),
    )
    output, comparing = solpi(
        folder, "compare", "compare", str(reference), "../render.png", "--json"
    )
    found = json.loads(output)
    named = {(style["selector"], style["property"]) for style in found["styles"]}
    _, fitting = solpi(folder, "fit", "fit", "index.html", str(reference), "--write")
    result = {
        "faults": len(faults),
        "named": sum((fault["selector"], fault["property"]) in named for fault in faults),
        "findings": len(found["styles"]) + len(found["regions"]),
        "restored": sum(is_restored(fault, folder) for fault in faults),
        "pixels": before,
        "left": differing(folder, reference),
        "compare s": round(comparing, 1),
        "fit s": round(fitting, 1),
    }
    print(case.name, *(f"{value} {key}," for key, value in result.items()), flush=True)
    return result


runs = []
for truth in sorted(Path(sys.argv[1]).resolve().glob("*/truth.json")):
    with tempfile.TemporaryDirectory() as scratch:
        runs.append(run(truth.parent, Path(scratch)))
total = sum(map(Counter, runs), Counter())
removed = [1 - each["left"] / each["pixels"] for each in runs]
print(
    f"{total['faults']} faults on {len(runs)} pages: {total['named']} named, in at most "
    f"{max(each['findings'] for each in runs)} findings a page; {total['restored']} restored.\n"
    f"Differing pixels removed: {1 - total['left'] / total['pixels']:.1%} of all, a mean of "
    f"{statistics.mean(removed):.1%} a page, and {min(removed):.1%} on the worst."
)
for command in ("compare", "fit"):
    seconds = [each[f"{command} s"] for each in runs]
    print(f"{command}: a median of {statistics.median(seconds):.0f} s, at most {max(seconds):.0f}")
