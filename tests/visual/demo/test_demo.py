import pytest

from mocks import Chat
from solpi.system.images import decode
from solpi_visual.demo.scene import scenes


@pytest.mark.parametrize("seed", range(30))
def test_a_scene_has_at_least_six_faults(seed):
    true, faulty = (text.splitlines() for text in scenes(seed))
    assert sum(a != b for a, b in zip(true, faulty, strict=True)) >= 6


def test_the_stand_in_inspects_a_crop_and_fits_the_scene(solpi, project):
    ran = solpi("demo", "a", "--seed", 101, "--json")
    assert (ran.code, ran.json["requests"], "rule-based" in ran.err) == (0, 3, True)
    assert {"the model called magnify", "the model called fit"} <= set(ran.json["stages"]["visual"])
    pictures = [
        decode((project / "a" / f"{name}.png").read_bytes()) for name in ("render", "reference")
    ]
    assert pictures[0].tobytes() == pictures[1].tobytes()


def test_a_model_that_only_claims_success_fails(solpi):
    with Chat("It matches now.") as api:
        ran = solpi("demo", "--model", "openai-chat:m", "--base-url", api.url)
    assert ran.code == 1
    assert "does not match" in ran.out


def test_it_never_overwrites_a_users_scene(solpi, write):
    mine = write("scene.svg", "<svg/>")
    assert solpi("demo", ".").code == 2
    assert mine.read_text() == "<svg/>"


def test_the_renderer_stays_in_the_project_and_spares_its_scene(solpi, write):
    scene = write(
        "s.svg", '<svg xmlns="http://www.w3.org/2000/svg"><image href="../private.png"/></svg>'
    )
    assert "outside the project" in solpi("render-svg", scene, "out.png").err
    assert "one of the inputs" in solpi("render-svg", scene, scene).err
