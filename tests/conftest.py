import json
import os
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from solpi.cli import main

settings.register_profile(
    "suite", deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
settings.load_profile("suite")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """An empty project as the working folder, with a scratch home and a cleared environment."""
    for name in set(os.environ) - {
        "PATH",
        "LANG",
        "TMPDIR",
        "LD_LIBRARY_PATH",
        "PYTEST_CURRENT_TEST",
    }:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SOLPI_HOME", str(tmp_path / "state"))
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def state(project):
    return project.parent / "state"


@pytest.fixture
def write(project):
    def write(name, text):
        path = Path(project, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return path

    return write


@dataclass
class Ran:
    code: int
    data: bytes
    err: str

    @property
    def out(self):
        return self.data.decode()

    @property
    def json(self):
        return json.loads(self.data)


@pytest.fixture
def solpi(capsysbinary):
    """Run the command line in this process."""

    def solpi(*args):
        with pytest.raises(SystemExit) as exit:
            main([str(arg) for arg in args])
        out, err = capsysbinary.readouterr()
        return Ran(exit.value.code or 0, out, err.decode())

    return solpi


@pytest.fixture
def save(write):
    def save(rows, name="t.jsonl", ending="\n"):
        return write(
            name, "".join(json.dumps(row, ensure_ascii=False) + ending for row in rows).encode()
        )

    return save
