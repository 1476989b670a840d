import pytest

from helpers import flat
from solpi.agent.start import start_agent
from solpi.config.loader import load
from solpi.testing import ScriptedModel, call
from solpi_visual import policies

WATCHING = """\
    stages:
      - {use: fuse, with: {after: [{changed: scene, run: cp $(cat scene) render.png}]}}
      - {use: visual, with: {watch: {render: render.png, reference: red.png}}}
    """


@pytest.mark.parametrize("name", ["local_edits", "magnify_when_unsure", "wait_for_renders"])
def test_each_policy_has_its_switch(project, write, name):
    model = ScriptedModel("Done.")
    model.run(
        write("p.yaml", f"stages: [{{use: visual, with: {{{name}: false, policy: Mine.}}}}]"),
        project,
    )
    texts = (policies.LOCAL_EDITS, policies.MAGNIFY_WHEN_UNSURE, policies.WAIT_FOR_RENDERS)
    system = model.requests[0].system
    assert [text for text in texts if text not in system] == [getattr(policies, name.upper())]
    assert system.endswith("Mine.")


def test_edit_render_and_compare_cost_one_request(project, write):
    write("red.png", flat().data)
    write("blue.png", flat(colour="blue").data)
    edits = [call("write", path="scene", content=name) for name in ("blue.png", "scene", "red.png")]
    model = ScriptedModel(call("read", path="red.png"), *edits, call("bash", command="ls"), "Done.")
    model.run(write("p.yaml", WATCHING), project)
    look, wrong, broken, right, later = model.results
    assert "[watch]" not in look + later
    assert "#0000ff -> #ff0000" in wrong
    assert "not an image" in broken
    assert right.endswith("same: nothing differs above noise.")
    items = model.requests[-1].items
    assert items[2].parts[0].pinned
    assert items[4].parts[-1].image == flat(colour="blue")


def test_the_tools_ask_before_leaving_the_project(project, write):
    write("../outside.png", flat().data)
    calls = [
        call("magnify", image="../outside.png", bbox=[0, 0, 9, 9]),
        call("compare", reference="../outside.png", render="x"),
    ]
    model = ScriptedModel(calls, "Done.")
    start_agent(load("scene"), model, project).run("Go.")
    assert all("not allowed to read outside" in text for text in model.results)
