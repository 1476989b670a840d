import textwrap

import pytest

from helpers import flat
from solpi import Image
from solpi.config.loader import load
from solpi.core.content import contents, text_of
from solpi.hosts.loop.start import start_agent
from solpi.system.images import decode
from solpi.testing import ScriptedModel, call
from solpi_visual.stage import policies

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
    assert "\nsame: nothing differs above noise." in right
    items = model.requests[-1].items
    assert items[2].parts[0].pinned
    assert decode(items[4].parts[-1].image.data).getpixel((0, 0)) == (0, 0, 255)


def test_the_tools_ask_before_leaving_the_project(project, write):
    write("../outside.png", flat().data)
    calls = [
        call("magnify", image="../outside.png", bbox=[0, 0, 9, 9]),
        call("compare", reference="../outside.png", render="x"),
    ]
    model = ScriptedModel(calls, "Done.")
    start_agent(load("scene"), model, project).run("Go.")
    assert all("not allowed to read outside" in text for text in model.results)


def test_every_pass_keeps_its_line_while_old_renders_go_and_the_reference_stays(project, write):
    write("red.png", flat(900, 900).data)
    write("scene", "0.png")
    for n in range(1, 41):
        write(f"{n}.png", flat(900, 900, (255 - 3 * abs(n - 7) - 20, 0, 0)).data)
    edits = [
        call("edit", path="scene", edits=[{"old": f"{n}.png", "new": f"{n + 1}.png"}])
        for n in range(40)
    ]
    model = ScriptedModel(
        call("read", path="red.png"), *edits, call("magnify", image="render.png", region=1), "Done."
    )
    model.run(
        write(
            "p.yaml",
            "extends: scene\nprices: {input: 1, output: 5, read: 0.3}\n"
            + textwrap.dedent(WATCHING),
        ),
        project,
    )
    items = model.requests[-1].items
    text = "\n".join([text_of(items), *model.results])
    assert all(f"pass {n + 1}: {n} -> {n + 1};" in text for n in range(40))
    assert "(best is pass 7)" in model.results[-2]
    pictures = [piece for piece in contents(items) if isinstance(piece, Image)]
    assert (pictures[0], len(pictures) < 30) == (flat(900, 900), True)
    assert "reference [0, 0, 900, 900]" in model.results[-1]


def test_each_watched_pair_is_compared_and_an_idle_edit_is_named(project, write):
    write("red.png", flat().data)
    pairs = "[{render: a.png, reference: red.png}, {render: b.png, reference: red.png}]"
    model = ScriptedModel(
        *[call("bash", command="cp red.png a.png; cp red.png b.png")] * 2, "Done."
    )
    model.run(write("p.yaml", f"stages: [{{use: visual, with: {{watch: {pairs}}}}}]"), project)
    assert (model.results[0].count("same: "), model.results[1].count("changed no pixel")) == (2, 2)
