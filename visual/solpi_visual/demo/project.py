"""Set up the demo's folder, run the agent in it, and judge the result."""

import itertools
from pathlib import Path
from typing import Any

from solpi import InputError, SolpiError
from solpi.toolkit import disk
from solpi.toolkit.cli import say
from solpi.toolkit.images import decode
from solpi.toolkit.job import Job, session_page
from solpi_visual.demo.scene import scenes
from solpi_visual.demo.stand_in import StandIn
from solpi_visual.renderers import svg

_FILES = ("scene.svg", "reference.png", "render.png", "solpi.yaml", "report.html")
_STAMP = ".solpi-demo"
TASK = "Correct scene.svg until it matches reference.png."
PIPELINE = """\
version: 1
extends: scene
stages:
  - use: visual
    with:
      watch: {scene: scene.svg, reference: reference.png, render: render.png}
"""


def run_demo(folder: Path | None, seed: int, options: dict[str, Any]) -> None:
    names = (Path("solpi-demo" if n == 1 else f"solpi-demo-{n}") for n in itertools.count(1))
    folder = (folder or next(name for name in names if not name.exists())).absolute()
    options["pipeline"] = options["pipeline"] or str(folder / "solpi.yaml")
    model = options.pop("model")
    job = Job(TASK, project=folder, once=True, model=model or StandIn(), **options)
    reference = _write_project(folder, seed)
    if not model:
        label = "No --model given: a small rule-based agent, not an LLM, stands in for the model."
        say(label, err=options["as_json"])
    job.execute(lambda session: _judge(folder, reference, session))


def _write_project(folder: Path, seed: int) -> bytes:
    true, faulty = scenes(seed)
    files = {
        "scene.svg": faulty.encode(),
        "reference.png": svg.draw(true),
        "render.png": svg.draw(faulty),
        "solpi.yaml": PIPELINE.encode(),
    }
    taken = [name for name in _FILES if (folder / name).exists()]
    if taken and not (
        (folder / _STAMP).exists() and (folder / _STAMP).read_text() == _state(folder)
    ):
        raise InputError(f"{folder} has its own {', '.join(taken)}; name another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    (folder / _STAMP).write_text(_state(folder))
    return files["reference.png"]


def _state(folder: Path) -> str:
    """Hash the demo's files. A folder is reused only if they are as a demo left them."""
    return " ".join(disk.digest(folder / name) for name in _FILES if (folder / name).exists())


def _judge(folder: Path, reference: bytes, session: Path) -> dict[str, Any]:
    """Compare a fresh render with the original reference, whatever the agent did or claimed."""
    from PIL import ImageChops, ImageStat

    try:
        pictures = [
            decode(data).convert("RGB")
            for data in (reference, svg.draw((folder / "scene.svg").read_text()))
        ]
        worst = max(high for _, high in ImageStat.Stat(ImageChops.difference(*pictures)).extrema)
    except (OSError, ValueError, SolpiError):
        worst = 255
    ok = worst <= 8
    outcome = "matches" if ok else "does not match"
    report = folder / "report.html"
    report.write_text(session_page(session), encoding="utf-8")
    (folder / _STAMP).write_text(_state(folder))
    message = (
        f"Checked pixel by pixel: the scene {outcome} the reference.\nEach pass is in {report}"
    )
    return {"ok": ok, "message": message, "report": report}
