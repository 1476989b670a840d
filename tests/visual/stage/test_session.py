"""A watch that renders its scene."""

import json
import re

import pytest

from helpers import flat
from mocks import Anthropic, Chat, Gemini, Responses
from solpi.config.loader import load
from solpi.core.content import images_of, text_of
from solpi.hosts.loop.start import start_agent
from solpi.system.images import decode
from solpi.testing import ScriptedModel, call

MOVED = {'cx="60"': 'cx="75"'}


def edit(old, new, path="scene.svg"):
    return call("edit", path=path, edits=[{"old": old, "new": new}])


@pytest.fixture
def session(drawing, solpi, project):
    def session(faults, *script):
        session.true = drawing(faults)
        solpi("init", "--scene", "scene.svg", "--reference", "reference.png")
        model = ScriptedModel(*script, "Done.")
        start_agent(load("solpi.yaml"), model, project).run("Go.")
        return model

    return session


def test_the_task_comes_with_the_scene_the_reference_a_render_and_the_findings(session, project):
    [request] = session(MOVED).requests
    opening = request.items[1]
    assert '<circle id="sun" cx="75"' in text_of([opening])
    assert "sun (line 3): move by (-15, 0)" in text_of([opening])
    edges = [decode(image.data).getpixel((40, 50))[:3] for image in images_of(opening)]
    assert edges == [(224, 160, 32), (240, 238, 230)]
    assert len((project / "solpi.yaml").read_text().splitlines()) <= 9
    assert len(request.system + json.dumps([tool.schema for tool in request.tools])) < 4500


@pytest.mark.parametrize("Api", [Anthropic, Responses, Chat, Gemini])
def test_every_provider_takes_that_opening(Api, drawing, solpi, monkeypatch):
    drawing(MOVED)
    solpi("init", "--scene", "scene.svg", "--reference", "reference.png")
    with Api("Done.") as api:
        monkeypatch.setenv(api.key_name, "dummy")
        ran = solpi("run", "Go.", "--trust", "--model", api.model, "--base-url", api.url)
    assert (ran.code, api.rejections, "move by (-15, 0)" in str(api.bodies[0])) == (0, [], True)


def test_no_tool_sees_a_stale_render(session):
    looks = [
        call("compare", reference="reference.png", render="render.png"),
        call("read", path="render.png"),
        call("bash", command="ls render.png"),
    ]
    model = session(
        MOVED, [edit('cx="75"', 'cx="60"'), *looks[:1]], [edit("</svg>", "</sv"), looks[1]]
    )
    assert model.results[1].startswith("same: ")
    assert "not valid SVG" in model.results[3]
    assert "cannot read" in model.results[3]


def test_nor_does_one_under_an_after_rule_whose_success_is_one_line(write, project):
    write("red.png", flat().data)
    write("render.png", flat(colour="blue").data)
    write(
        "p.yaml",
        """\
        stages:
          - {use: fuse, with: {after: [{changed: scene, run: seq 900; cp $(cat scene) render.png}]}}
          - {use: visual, with: {watch: {render: render.png, reference: red.png}}}
        """,
    )
    look = call("compare", reference="red.png", render="./render.png")
    model = ScriptedModel([call("write", path="scene", content="red.png"), look], "Done.")
    model.run("p.yaml", project)
    assert ("different" in model.results[1], model.results[1].count("same: ")) == (False, 2)
    assert ("899" in model.results[1], images_of(model.requests[-1].items[-1])) == (False, [])


def test_a_file_that_the_scene_names_is_watched_too(session, write):
    write("tile.png", flat().data)
    write("blue.png", flat(colour="blue").data)
    link = {"</svg>": '<image href="tile.png" width="30" height="20"/></svg>'}
    model = session(
        link,
        lambda request: (
            write("tile.png", flat(colour="blue").data) and call("read", path="blue.png")
        ),
    )
    assert "pass 2" in model.results[0]


def test_fit_is_an_edit_with_a_new_comparison_and_any_pass_can_be_had_back(session, project):
    worse = edit('x="140"', 'x="152"')
    model = session(
        MOVED, call("fit"), call("undo"), worse, call("undo", to_pass=2), call("undo", to_pass=9)
    )
    fitted, undone, edited, restored, refused = model.results
    assert '\n  <circle id="sun" cx="60"' in fitted
    assert "pass 2: fit; 0 left; fixed sun; error 0 (best so far)" in fitted
    assert "pass 3: undo; 1 left; new sun" in undone
    assert "pass 4: door x 140 -> 152; 2 left; new door" in edited
    assert "(best is pass 2)" in edited
    assert ("\nsame: " in restored, "has no pass 9" in refused) == (True, True)
    assert (project / "scene.svg").read_text() == session.true


def test_passes_and_versions_stay_in_step_through_batches_slips_and_deletion(session, project):
    def after_deletion(request):
        (project / "scene.svg").unlink()
        return call("undo", to_pass=3)

    batch = [edit('cx="75"', 'cx="70"'), call("fit"), call("fit", scene="nope.svg")]
    model = session(MOVED, call("undo"), batch, after_deletion)
    assert "nothing to undo" in model.results[0]
    assert re.search(r"pass 3: [^\n]*; 0 left", model.results[2])
    assert (project / "scene.svg").read_text() == session.true


def test_another_reference_is_compared_anew(session, write, project):
    def swap(request):
        write("reference.png", (project / "render.png").read_bytes())
        return call("read", path="scene.svg")

    assert "\nsame: " in session(MOVED, swap).results[0]


def test_a_scene_needs_approval_like_a_command(drawing, solpi, write, project):
    drawing(MOVED)
    write("code.py", "open('ran', 'w')")
    solpi("init", "--scene", "code.py", "--reference", "reference.png")
    assert "not approved: run the file code.py" in solpi("run", "Go.", "--model", "openai:m").err
    fits = [call("fit", scene=name, reference="reference.png") for name in ("code.py", "scene.svg")]
    model = ScriptedModel(fits, call("undo"), "Done.")
    start_agent(load("scene"), model, project).run("Go.")
    assert "not allowed to run the code in code.py" in model.results[0]
    assert ("\nsame: " in model.results[1], (project / "ran").exists()) == (True, False)
    assert 'cx="75"' in (project / "scene.svg").read_text()


def test_fit_asks_before_it_writes_outside_the_project(drawing, project):
    drawing(MOVED)
    outside = (project / "scene.svg").rename(project.parent / "scene.svg")
    model = ScriptedModel(call("fit", scene="../scene.svg", reference="reference.png"), "Done.")
    start_agent(load("scene"), model, project, ask=lambda action: action.startswith("read")).run(
        "Go."
    )
    assert ("refused to let you write" in model.results[0], 'cx="75"' in outside.read_text()) == (
        True,
        True,
    )


def test_too_large_a_scale_gives_the_largest_and_says_so(session):
    [shown] = session(
        MOVED, call("magnify", image="render.png", bbox=[0, 0, 200, 100], scale=12)
    ).results
    assert "at x5.12, shown as 1024x512" in shown
    assert "(x12 would not fit)" in shown
