import subprocess
import sys
import tomllib

from helpers import COMMAND, ROOT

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
