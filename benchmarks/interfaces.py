"""Each command on a usual input and on one ten times as large: python benchmarks/interfaces.py."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from solpi.session.store import Session
from solpi.testing import ScriptedModel, call

SOLPI = str(Path(sys.executable).with_name("solpi"))


def best_ms(function) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        function()
        times.append((time.perf_counter() - start) * 1e3)
    return min(times)


def command(*args, stdin: str = os.devnull):
    def run() -> None:
        with Path(stdin).open("rb") as given:
            ran = subprocess.run(args, stdin=given, capture_output=True)
        assert ran.returncode in (0, 1) and b"Traceback" not in ran.stderr, ran.stderr

    return run


def transcript(requests: int):
    yield {"type": "user", "message": {"content": "Go."}}
    for n in range(requests):
        use = {
            "type": "tool_use",
            "id": "c",
            "name": "Read",
            "input": {"file_path": f"{n % 50}.py"},
        }
        result = {"type": "tool_result", "tool_use_id": "c", "content": f"value_{n} = 1\n" * 200}
        yield {"type": "assistant", "message": {"id": str(n), "content": [use]}}
        yield {"type": "user", "message": {"content": [result]}}


def make_inputs(times: int) -> str:
    test = {"name": "t", "given": {"command": "make", "output": "a"}, "expect": {"contains": "a"}}
    Path("tests.yaml").write_text(json.dumps({"extends": "scene", "tests": [test] * 10 * times}))
    Path("t.jsonl").write_text("\n".join(map(json.dumps, transcript(150 * times))))
    Path("a.log").write_text(
        "".join(f"test_{n} PASSED\n" for n in range(50_000 * times)) + "error: x"
    )
    size = round(640 * times**0.5), round(480 * times**0.5)
    dice = np.random.default_rng(times)
    scene = Image.fromarray(dice.integers(0, 255, (12, 16, 3), np.uint8)).resize(size)
    scene.save("a.png")
    scene.paste("red", (99, 99, 150, 150))
    scene.save("b.png")
    video = cv2.VideoWriter("v.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 30, (640, 480))
    for n in range(300 * times):
        video.write(np.roll(np.asarray(scene)[:480, :640], n, axis=1))
    video.release()
    for n in range(2_000 * times):
        Path(f"src/{n % 100}").mkdir(parents=True, exist_ok=True)
        Path(f"src/{n % 100}/{n}.py").write_text("pass")
    Path("fuse.yaml").write_text(
        "stages: [{use: fuse, with: {after: [{changed: '*.py', run: ':'}]}}]"
    )
    time.sleep(0.1)
    return Session.with_stored_blobs("bench").blobs.put(Path("a.log").read_bytes())


def cases(handle: str) -> dict:
    def session(pipeline: str, *calls):
        return lambda: ScriptedModel(*calls, "Done.").run(pipeline, Path.cwd())

    same_edit = call("edit", path="a.log", edits=[{"old": "error: x", "new": "error: x"}])
    return {
        "bare Python": command(sys.executable, "-c", "pass"),
        "--help": command(SOLPI, "--help"),
        "check (10 tests)": command(SOLPI, "check", "tests.yaml"),
        "reduce (0.9 MB)": command(SOLPI, "reduce", stdin="a.log"),
        "recall --query (0.9 MB)": command(SOLPI, "recall", handle, "--query", "error"),
        "replay (150 requests)": command(SOLPI, "replay", "t.jsonl"),
        "report (150 requests)": command(SOLPI, "report", "t.jsonl"),
        "compare (640x480)": command(SOLPI, "compare", "a.png", "b.png"),
        "frames (10 s)": command(SOLPI, "frames", "v.mp4"),
        "read and edit, in a run (0.9 MB)": session(
            "default", call("read", path="a.log"), same_edit
        ),
        "10 rounds under an after rule (2,000 files)": session(
            "fuse.yaml", *[call("bash", command=":")] * 10
        ),
    }


columns = []
for scale in (1, 10):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["SOLPI_HOME"] = f"{folder}/.state"
        columns.append({name: best_ms(case) for name, case in cases(make_inputs(scale)).items()})
for name in columns[0]:
    print(f"| {name} | {columns[0][name]:,.0f} | {columns[1][name]:,.0f} |")
