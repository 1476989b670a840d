"""A stage in a project's own files, and the modules beside it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from helpers import exchange
from solpi import User
from solpi.config.loader import load

STAGE = """\
from solpi import Stage
{imports}
class Mine(Stage):
    def on_result(self, part, ctx):
        {inside}
        return part.text + {value}
"""


@pytest.fixture
def stage(write):
    def stage(imports="", value="WORD", inside="", folder="stages"):
        write(f"{folder}/mine.py", STAGE.format(imports=imports, value=value, inside=inside))
        write(f"{folder}/words.py", "from deep.er.most import WORD")
        write(f"{folder}/deep/er/most.py", "from .. import base\nWORD = base.WORD")
        write(f"{folder}/deep/base/__init__.py", f"WORD = ' from {folder}'")
        return write("solpi.yaml", f"stages: [./{folder}/mine.py:Mine]")

    return stage


def shown(definition):
    pipeline = definition.start()
    pipeline.add(User("Go."))
    return exchange(pipeline, "text")[0].text


@pytest.mark.parametrize(
    ("imports", "value", "inside"),
    [
        ("import words", "words.WORD", ""),
        ("from words import WORD", "WORD", ""),
        ("from . import words", "words.WORD", ""),
        ("from .words import *", "WORD", ""),
        ("import deep.er.most", "deep.er.most.WORD", ""),
        ("import deep.er.most as most", "most.WORD", ""),
        ("", "words.WORD", "import words"),
    ],
)
def test_a_stage_imports_its_neighbours(stage, imports, value, inside):
    assert shown(load(stage(imports, value, inside))) == "text from stages"


def test_two_projects_modules_of_one_name_stay_apart(stage):
    one, two = (load(stage("", "words.WORD", "import words", folder)) for folder in "ab")
    assert (shown(one), shown(two)) == ("text from a", "text from b")


def test_a_neighbour_cannot_stand_in_for_an_installed_module(stage, write):
    write("stages/colorsys.py", "raise SystemExit")
    assert shown(load(stage("import colorsys", "colorsys.__name__"))) == "textcolorsys"


def test_neighbours_are_approved_with_the_stage_and_only_those_bytes_run(stage, solpi, write):
    path = stage("", "words.WORD", "import words")
    assert "which imports deep/base/__init__.py, deep/er/most.py, words.py" in solpi("check").out
    approved = load(path)
    write("stages/unrelated.py", "")
    assert "not approved" not in solpi("check").out
    write("stages/deep/base/__init__.py", "WORD = ' changed'")
    assert "not approved" in solpi("check").out
    assert shown(approved) == "text from stages"


def test_an_error_in_a_neighbour_names_its_line(stage, solpi, write):
    stage("import words")
    write("stages/words.py", "a = 1\n1 / 0")
    assert "words.py:2 failed to load: ZeroDivisionError" in solpi("check", "--trust").out


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "async def on_result(self, part, ctx): pass",
            "mine.py:3: the hook must be a plain `def on_",
        ),
        ("async def after_calls(self, ctx): yield", "mine.py:3: the hook must be a plain"),
        ("def on_result(self, part): pass", "def on_result(self, part, ctx)"),
        ("def on_results(self, part, ctx): pass", "did you mean 'on_result'?"),
        ("def before_cal(self, call, ctx): pass", "mine.py:3: before_cal is no hook; did you mean"),
        ("prompt: str = 'Be brief.'", "an option cannot be called prompt"),
        ("needs = 'shell'", "`needs` must be a tuple"),
        ("needs = ('progress',)", "`needs` must be a tuple"),
        ("needs: tuple[str, ...] = ('shell',)", None),
        ("guard = 'no'", "`guard` must be True or False"),
        ("def prompt(self, ctx): return print('noise') or 1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_stage_that_could_not_work_is_reported(solpi, write, body, message):
    write("mine.py", f"from solpi import Stage\nclass Mine(Stage):\n    {body}")
    write("solpi.yaml", "stages:\n  - ./mine.py:Mine")
    problems = solpi("check", "--trust", "--json").json["problems"]
    assert [(p["line"], message in p["message"]) for p in problems] == [(2, True)] * bool(message)


def test_many_threads_may_load_it_at_once(stage):
    path = stage("import words", "words.WORD")
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: shown(load(path)), range(64))) == {"text from stages"}


def test_its_folder_being_on_pythons_path_changes_nothing(stage, solpi, project, monkeypatch):
    stage("import words", "words.WORD")
    assert solpi("check", "--trust").code == 0
    monkeypatch.syspath_prepend(project / "stages")
    assert solpi("check").code == 0
