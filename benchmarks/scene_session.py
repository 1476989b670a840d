"""60 passes over one scene, with and without a pipeline: python benchmarks/scene_session.py.

The same edits run through the real loop and renderer, and each request is priced as replay prices
it. Without a pipeline the model renders, compares and looks in requests of their own or, in the
`batched` row, sends all four calls in one reply.
"""

import os
import re
import tempfile
from pathlib import Path

from solpi.hosts.replay.bill import Meter
from solpi.pricing import Terms
from solpi.testing import ScriptedModel, call
from solpi_visual.demo.project import PIPELINE, TASK
from solpi_visual.demo.scene import scenes
from solpi_visual.renderers import svg

TRUE, FAULTY = scenes(1)
BY_HAND = [
    call("bash", command="solpi render scene.svg render.png"),
    call("bash", command="solpi compare reference.png render.png"),
    call("read", path="render.png"),
]


def edits():
    lines = [line.strip() for line in FAULTY.splitlines()[2:-1]]
    for number in range(60):
        old = lines[number % len(lines)]
        new = re.sub(r'x="(\d+)"', lambda found: f'x="{int(found[1]) + 1}"', old, count=1)
        lines[number % len(lines)] = new
        yield call("edit", path="scene.svg", edits=[{"old": old, "new": new}])


def cost(pipeline: str, script: list) -> tuple[float, int]:
    Path("scene.svg").write_text(FAULTY)
    start = [call("read", path="scene.svg"), call("read", path="reference.png")]
    model = ScriptedModel(start, *script, "Done.")
    assert model.run(pipeline, Path.cwd(), TASK).status == "done"
    meter, total = Meter(Terms(), claude=True), 0.0
    first = model.requests[0]
    meter.prefix = len(first.system + str(first.tools)) / meter.bytes_per_token
    for earlier, request in zip([first, *model.requests], model.requests, strict=False):
        total += meter.request(request.items, 0)[1]
        total += sum(map(meter.output, [i for i in request.items if hasattr(i, "calls")][-1:]))
        total += 500 * meter.terms.output * (request.items[: len(earlier.items)] != earlier.items)
    return total, len(model.requests)


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    os.environ["SOLPI_HOME"] = f"{folder}/state"
    Path("reference.png").write_bytes(svg.draw(TRUE))
    Path("solpi.yaml").write_text(PIPELINE)
    Path("none.yaml").write_text("limits: {requests: 300}")
    rows = {
        "scene": cost("solpi.yaml", list(edits())),
        "none": cost("none.yaml", [step for edit in edits() for step in (edit, *BY_HAND)]),
        "none, batched": cost("none", [[edit, *BY_HAND] for edit in edits()]),
    }
for name, (total, requests) in rows.items():
    share = rows["scene"][0] / total
    print(f"{name}: {requests} requests, cost {total:,.0f}; scene is {share:.0%} of it")
