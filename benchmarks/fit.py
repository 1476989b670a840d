"""`solpi fit` on Blender scenes with known answers: python benchmarks/fit.py FOLDER.

Each FOLDER/NAME holds scene.py and reference.*. Beside it, NAME.truth.json has the picture's
`size`, the names of the `boxes`, and each object's eight `corners` as x, y, z and their pixel.
NAME.pairs.json is used if it is there. The baseline is the scene as it stands.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from solpi_visual.mapping.scene_map import project
from solpi_visual.renderers.renderer import renderer_for


def errors(scene: Path, truth: dict) -> dict[str, float]:
    """In pixels. A box's corners in the frame count; of a round thing, its centre and spread."""
    size, found = tuple(truth["size"]), {}
    with renderer_for(scene) as renderer:
        scene_map = renderer.map(renderer.read(), size)
    for thing in (thing for thing in scene_map.things if thing.name in truth["corners"]):
        wanted = np.array(truth["corners"][thing.name])[:, 3:]
        got = project(scene_map.cameras[0].matrix(size), thing.corners)
        seen = wanted[((wanted >= 0) & (wanted < size)).all(axis=1)]
        if thing.name not in truth["boxes"]:
            spreads = [np.linalg.norm(each.std(axis=0)) for each in (wanted, got)]
            found[thing.name] = np.linalg.norm((wanted - got).mean(axis=0)) + np.ptp(spreads)
        elif len(seen):
            found[thing.name] = np.linalg.norm(seen[:, None] - got, axis=2).min(axis=1).mean()
    return found


def run(answer: Path, scratch: Path) -> tuple[list[tuple[float, float]], float]:
    name, truth = answer.name.removesuffix(".truth.json"), json.loads(answer.read_text())
    folder = shutil.copytree(answer.with_name(name), scratch / name)
    scene, pairs = folder / "scene.py", answer.with_name(f"{name}.pairs.json")
    command = [sys.executable, "-m", "solpi", "fit", scene, *folder.glob("reference.*"), "--write"]
    before, start = errors(scene, truth), time.perf_counter()
    subprocess.run(command + ["--pairs", pairs] * pairs.exists(), capture_output=True, check=True)
    seconds, after = time.perf_counter() - start, errors(scene, truth)
    shown = (f"{key} {before[key]:.1f} -> {after[key]:.1f}" for key in before)
    print(f"{name}, {seconds:.0f} s: {', '.join(shown)}", flush=True)
    return [(before[key], after[key]) for key in before], seconds


with tempfile.TemporaryDirectory() as scratch:
    os.environ["SOLPI_HOME"] = f"{scratch}/state"
    runs = [run(path, Path(scratch)) for path in sorted(Path(sys.argv[1]).glob("*.truth.json"))]
before, after = np.array([pair for pairs, _ in runs for pair in pairs]).T
whole = sum(all(error <= 1.5 for _, error in pairs) for pairs, _ in runs)
print(
    f"{len(after)} objects: within 6 px {sum(before <= 6)} -> {sum(after <= 6)}, "
    f"{sum(after > before + 0.1)} worse; {whole} of {len(runs)} scenes wholly within 1.5 px; "
    f"median {statistics.median(seconds for _, seconds in runs):.0f} s"
)
