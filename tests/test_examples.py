import shutil
import subprocess
import sys
import tomllib

import pytest

from helpers import COMMAND, ROOT, flat, handle_in
from mocks import Anthropic, Responses, Turn
from solpi.testing import ScriptedModel, call

EXAMPLES = ROOT / "examples"


def test_the_local_stage_passes_its_tests(solpi):
    report = solpi("check", EXAMPLES / "redact", "--trust", "--json").json
    assert (report["problems"], report["tests"]) == ([], 1)


def test_the_plugin_is_found_through_its_entry_point(write, project, monkeypatch):
    plugin = EXAMPLES / "plugin"
    points = tomllib.loads((plugin / "pyproject.toml").read_text())["project"]["entry-points"]
    write("x-1.dist-info/METADATA", "Name: x\nVersion: 1\n")
    write(
        "x-1.dist-info/entry_points.txt",
        f"[solpi.stages]\nsqueeze = {points['solpi.stages']['squeeze']}",
    )
    monkeypatch.setenv("PYTHONPATH", f"{project}:{plugin}")
    assert b"1 test passed" in subprocess.check_output([*COMMAND, "check", plugin])


def test_the_reference_is_what_the_code_generates():
    generated = subprocess.check_output([sys.executable, ROOT / "docs" / "reference.py"], text=True)
    assert generated == (ROOT / "docs" / "reference.md").read_text()


@pytest.mark.skipif(not shutil.which("povray"), reason="needs POV-Ray")
def test_the_povray_scene_can_be_corrected(project):
    shutil.copytree(EXAMPLES / "povray", project, dirs_exist_ok=True)
    fixes = {"-2.0": "-1.6", "0.45, 0.15, 0.7": "0.1, 0.25, 0.8", "0.28": "0.2"}
    edits = [call("edit", path="scene.pov", edits=[{"old": a, "new": b}]) for a, b in fixes.items()]
    model = ScriptedModel(*edits, "Done.")
    model.run("solpi.yaml", project)
    assert "recoloured" in model.results[0]
    assert "1 left; fixed" in model.results[1]
    assert "\nsame: " in model.results[2]


@pytest.mark.skipif(not shutil.which("blender"), reason="needs Blender")
def test_the_blender_scene_can_be_fitted(project):
    shutil.copytree(EXAMPLES / "blender", project, dirs_exist_ok=True)
    model = ScriptedModel(call("fit", seconds=600), "Done.")
    model.run("solpi.yaml", project)
    assert "\nsame: " in model.results[0]


@pytest.mark.parametrize(
    ("Api", "example"),
    [
        (Anthropic, "own_loop_anthropic"),
        (Responses, "own_loop_openai"),
        (Anthropic, "with_pydantic_ai"),
        (Anthropic, "with_langgraph"),
    ],
)
def test_a_users_own_loop_is_folded_and_gets_the_pipelines_tools(Api, example, write, monkeypatch):
    write("big.txt", "a line of the big file\n" * 600)
    write("a.png", flat().data)

    def recall(body):
        return Turn(calls=[("obs_recall", {"handle": handle_in(str(body)), "query": "big file"})])

    reads = [Turn(calls=[("read", {"path": "big.txt"})])] * 45
    with Api(*reads, recall, Turn(calls=[("magnify", {"image": "a.png"})]), "Done.") as api:
        monkeypatch.setenv(api.key_name, "dummy")
        monkeypatch.setenv(api.key_name.replace("API_KEY", "BASE_URL"), api.url)
        printed = subprocess.check_output([sys.executable, EXAMPLES / f"{example}.py", "Go."])
    assert (printed, api.rejections, len(api.images(api.bodies[-1]))) == (b"Done.\n", [], 1)
    assert "9: a line of the big file" in str(api.bodies[-1])
    assert str(api.bodies[-1]).count("big file") < 30 * 600
