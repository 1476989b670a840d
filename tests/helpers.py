"""Small builders that many tests share."""

import io
import random
import re
import sys
import time
from pathlib import Path

from PIL import Image as Pillow

from solpi import Call, Image, Part, Reply, Result, User
from solpi.pipeline.bound_stage import BoundStage
from solpi.pipeline.pipeline import Pipeline

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "solpi"]


def encoded(picture, kind="PNG", **options):
    buffer = io.BytesIO()
    picture.save(buffer, kind, **options)
    return buffer.getvalue()


def flat(width=40, height=30, colour="red"):
    return Image(encoded(Pillow.new("RGB", (width, height), colour)), "image/png", width, height)


def speckled(width=64, height=48, seed=0):
    return Pillow.frombytes(
        "RGB", (width, height), random.Random(seed).randbytes(width * height * 3)
    )


def pipeline_of(*stages, **options):
    steps = [
        s if isinstance(s, BoundStage) else BoundStage(type(s).__name__.lower(), s) for s in stages
    ]
    pipeline = Pipeline(steps, **options)
    if not pipeline.history.items:
        pipeline.add(User("Do the task."))
    return pipeline


def exchange(pipeline, part, role="shell", command="make", **call):
    """Add a call and its result, and return the parts that the model sees."""
    command = command if role == "shell" else None
    pipeline.add(Reply(calls=(Call("c", "tool", role=role, command=command, **call),)))
    pipeline.add(Result("c", (Part(part) if isinstance(part, str) else part,)))
    return pipeline.history.items[-1].parts


def handle_in(text):
    return re.search(r"obs_[0-9a-f]{16}", text)[0]


def stored_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def is_running(pid):
    status = Path(f"/proc/{pid}/status")
    try:
        return "zombie" not in status.read_text()
    except OSError:
        return False
