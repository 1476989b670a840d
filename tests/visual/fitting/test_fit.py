import os
import re
import shutil
import subprocess

import pytest

from helpers import ROOT, flat
from solpi import InputError, SolpiError
from solpi_visual import compare, fit, render
from solpi_visual.renderers.renderer import renderer_for

NUMBER = r"-?\d+\.?\d*"


def assert_alike(text, true, within):
    """The same but for its numbers, and those close to the true ones."""
    assert re.sub(NUMBER, "#", text) == re.sub(NUMBER, "#", true)
    found, wanted = ([float(n) for n in re.findall(NUMBER, each)] for each in (text, true))
    assert found == pytest.approx(wanted, abs=within, rel=within)


def test_a_script_with_a_loop_gets_back_its_camera_spacing_colour_and_sun(blender, project):
    true = blender(
        {
            "(2.5, -8.0, 5.5), (56, 0, 17)": "(3.0, -8.0, 5.1), (58, 0, 17)",
            "GAP = 1.1": "GAP = 0.9",
            "(1.6, 1.1, 0.7)": "(1.2, 1.4, 0.7)",
            "(0.7, 0.2, 0.1)": "(0.2, 0.6, 0.1)",
            "radians(-40)": "radians(-15)",
        }
    )
    found = fit("scene.py", "reference.png", write=True, seconds=600)
    assert (found.written, found.comparison.verdict) == (True, "same")
    assert_alike((project / "scene.py").read_text(), true, 0.06)
    assert all(error.before > 3 > error.after for error in found.errors)


def test_a_blend_file_is_fitted_and_saved(blender, project):
    blender({"(1.6, 1.1, 0.7)": "(1.2, 1.4, 0.7)"})
    save = f"import bpy; bpy.ops.wm.save_as_mainfile(filepath='{project}/a.blend')"
    command = ["blender", "-b", "--factory-startup", "-P", "scene.py", "--python-expr", save]
    subprocess.run(command, check=True, capture_output=True)
    found = fit("a.blend", "reference.png", write=True, seconds=600)
    [row] = re.findall(r"^\+obj.*", found.diff, re.M)
    assert_alike(row, "+objects['drum'].location = 1.6, 1.1, 0.7", 0.02)
    render("a.blend", "render.png", size=(320, 240))
    assert compare("reference.png", "render.png").verdict == "same"


def test_frames_from_unknown_cameras_give_the_proportions_and_a_blunder_is_named(blender, project):
    from solpi_visual.mapping.scene_map import project as projected

    views = ["(4, -4, 3), (63, 0, 45)", "(-4.5, -3, 3.5), (60, 0, -56)", "(1, 5, 4), (54, 0, 169)"]
    body = """\
        bpy.ops.mesh.primitive_cube_add(size=1, location=(0, 0, 0.5))
        paint("chest", (0.7, 0.2, 0.1))
        bpy.context.object.scale = (2.0, 1.2, 1.0)
        bpy.ops.object.light_add(type="SUN", rotation=(0.7, 0.3, 0))
        """ + "".join(f'camera("c{n}", {view}, 50)\n        ' for n, view in enumerate(views))
    true = blender(body=body, size=None)
    for n in range(3):
        render("scene.py", f"{n}.png", size=(320, 240), camera=f"c{n}")
    faults = dict.fromkeys(views[1:], "(4.1, -4, 3), (63, 0, 45)")
    blender(faults | {"(2.0, 1.2, 1.0)": "(1.6, 1.45, 1.0)"}, body, None)
    with renderer_for(project / "scene.py") as renderer:
        maps = [renderer.map(text, (320, 240)) for text in (renderer.read(), true)]
    pairs = []
    for n in range(3):
        here, there = (
            projected(m.cameras[n].matrix((320, 240)), m.things[0].corners) for m in maps
        )
        pairs += [
            {"object": "chest", "camera": f"c{n}", "render": a, "reference": b}
            for a, b in zip(here[2:].round().tolist(), there[2:].round().tolist(), strict=True)
        ]
    pairs[7]["reference"][0] += 40
    found = fit("scene.py", ["c2=2.png", "0.png", "1.png"], pairs=pairs, seconds=600)
    width, depth, height = map(float, re.search(r"scale = \((.*)\)", found.text)[1].split(","))
    assert (width / height, depth / height) == pytest.approx((2, 1.2), rel=0.03)
    assert (found.blunders, "pair 8, at" in str(found)) == ((8,), True)
    with pytest.raises(InputError, match="a camera for each"):
        fit("scene.py", ["0.png"] * 4)


@pytest.mark.skipif(not shutil.which("povray"), reason="needs POV-Ray")
def test_a_scene_without_a_map_is_fitted_by_its_pixels(project):
    shutil.copytree(ROOT / "examples" / "povray", project, dirs_exist_ok=True)
    files, text = set(project.iterdir()), (project / "scene.pov").read_text()
    found = fit("scene.pov", "reference.png", seconds=600)
    for old, new in {"-2.0": "-1.6", "0.45, 0.15, 0.7": "0.1, 0.25, 0.8", "0.28": "0.2"}.items():
        text = text.replace(old, new)
    assert_alike(found.text, text, 0.01)
    assert set(project.iterdir()) == files


FAULTS = {'cx="60"': 'cx="71"', 'height="70"': 'height="55"', "#2050b0": "#20a0b0"}


def test_without_write_it_prints_the_diff_and_changes_nothing(drawing, solpi, project):
    drawing(FAULTS)
    before, ran = (project / "scene.svg").read_bytes(), solpi("fit", "scene.svg", "reference.png")
    assert '\n+  <circle id="sun" cx="60" cy="50" r="24" fill="#e0a020"/>' in ran.out
    assert ("sun 11.0 -> 0.0" in ran.out, "finding the camera" in ran.err) == (True, True)
    assert (project / "scene.svg").read_bytes() == before


def test_all_else_stays_byte_for_byte(drawing, solpi, project):
    def as_saved(text):
        return b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode().replace(b"<!--", b"<!-- \xe9")

    true, scene = drawing(FAULTS), project / "scene.svg"
    scene.write_bytes(as_saved(scene.read_text()))
    scene.chmod(0o640)
    os.symlink("scene.svg", "link.svg")  # noqa: PTH211
    assert solpi("fit", "link.svg", "reference.png", "--write", "--json").json["written"]
    assert (scene.read_bytes(), scene.stat().st_mode & 0o777) == (as_saved(true), 0o640)
    assert solpi("fit", "scene.svg", "reference.png", "--json").json["diff"] == ""


@pytest.mark.parametrize(
    ("free", "kept", "mended"),
    [
        ("sun", ['height="55"', "#20a0b0"], ['cx="60"']),
        ("door.colour", ['cx="71"', 'height="55"'], ["#2050b0"]),
        ("cx=65:80", ['height="55"'], ['cx="65"']),
    ],
)
def test_only_what_is_free_changes_and_within_its_bounds(drawing, free, kept, mended):
    drawing(FAULTS)
    text = fit("scene.svg", "reference.png", free=[free]).text
    assert [each for each in kept + mended if each not in text] == []


def test_a_pair_finds_what_is_too_far_for_outlines(drawing):
    true = drawing({'x="140" y="60"': 'x="10" y="85"'})
    pairs = [{"render": [11, 84], "reference": [139, 61]}]
    assert fit("scene.svg", "reference.png", pairs=pairs).text == true


def test_a_drawing_is_not_bent_to_a_reference_of_another_shape(drawing, write):
    drawing()
    with pytest.raises(InputError, match="is 240x140, but the scene renders as 240x160"):
        fit("scene.svg", write("cropped.png", flat(240, 140).data))


def test_a_right_scene_gets_no_edit_and_one_fault_is_not_blamed_on_the_camera(blender):
    body = blender.still_life.replace("size=7", "size=40").replace("range(3)", "range(0)")
    true = blender(body=body, size=(160, 120))
    assert fit("scene.py", "reference.png", seconds=600).diff == ""
    blender({"(-1.5, 0.5, 0.6)": "(-1.9, 0.5, 0.6)"}, body, None)
    found = fit("scene.py", "reference.png", seconds=600)
    assert found.diff.count("\n+b") == found.diff.count("\n@@") == 1
    assert_alike(found.text, true, 0.03)


def test_when_the_time_is_up_it_says_so(drawing):
    drawing(FAULTS)
    found = fit("scene.svg", "reference.png", seconds=1e-9)
    assert (found.diff, "ran out" in str(found), found.comparison.verdict) == (
        "",
        True,
        "different",
    )


def test_an_edit_during_the_fit_is_not_overwritten(drawing, write, project):
    drawing(FAULTS)
    with pytest.raises(SolpiError, match="was changed during the fit"):
        fit(
            "scene.svg",
            "reference.png",
            write=True,
            progress=lambda step: write("scene.svg", "mine"),
        )
    assert (project / "scene.svg").read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "pairs", "message"),
    [
        (["--free", "dor"], "[]", "did you mean 'door'?"),
        (["--free", "door=9:1"], "[]", "has no range"),
        ([], "[{", "is not JSON"),
        ([], '[{"render": [1], "reference": [1, 2]}]', "pairs must be like"),
        ([], '[{"object": "son", "render": [1, 2], "reference": [1, 2]}]', "did you mean 'sun'?"),
        ([], '\ufeff[{"object": "sun", "render": [200, 9], "reference": [1, 2]}]', "sun is not at"),
    ],
)
def test_bad_arguments_are_refused(drawing, solpi, write, options, pairs, message):
    drawing(FAULTS)
    ran = solpi("fit", "scene.svg", "reference.png", "--pairs", write("p.json", pairs), *options)
    assert (ran.code, message in ran.err) == (2, True)


def test_over_12_references_or_300_pairs_are_refused(drawing):
    drawing()
    with pytest.raises(InputError, match="from 1 to 12 references"):
        fit("scene.svg", ["reference.png"] * 13)
    pair = {"render": [60, 50], "reference": [60, 50]}
    with pytest.raises(InputError, match=r"301 pairs; the limit is 300$"):
        fit("scene.svg", "reference.png", pairs=[pair] * 301)
