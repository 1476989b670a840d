import shutil

import pytest

from helpers import flat
from solpi.system.images import decode
from solpi_visual import RenderError, render
from solpi_visual.renderers.blender import Blender
from solpi_visual.renderers.numbers import rewritten
from solpi_visual.renderers.renderer import renderer_for


def size_of(path):
    return decode(path.read_bytes()).size


def test_blender_names_its_objects_and_their_lines(blender, solpi, project):
    text = blender(size=None)
    ran = solpi("render", "scene.py", "out.png", "--size", "64x48", "--json")
    assert ran.json["objects"] == ["cone0", "cone1", "cone2", "crate", "drum", "floor"]
    assert size_of(project / "out.png") == (64, 48)
    with renderer_for(project / "scene.py") as renderer:
        lines = {thing.name: thing.line for thing in renderer.map(text, (64, 48)).things}
    assert '"drum"' in text.splitlines()[lines["drum"] - 1]
    assert "cone_add" in text.splitlines()[lines["cone2"] - 1]


def test_a_script_that_renders_saves_or_makes_video_gives_just_our_picture(blender, solpi, project):
    ending = """
settings = scene.render.image_settings
if hasattr(settings, "media_type"):
    settings.media_type = "VIDEO"
settings.file_format, scene.render.filepath = "FFMPEG", "//film"
if __name__ == "__main__":
    bpy.ops.render.render(animation=True)
    bpy.ops.wm.save_as_mainfile(filepath="saved.blend")
    raise SystemExit
"""
    blender(body=blender.still_life + ending, size=None)
    assert solpi("render", "scene.py", "out.png", "--size", "32x24").out == "out.png, 32x24\n"
    assert sorted(path.name for path in project.iterdir()) == ["out.png", "scene.py"]


def test_one_process_serves_until_a_scene_hangs_or_kills_it(blender, project):
    text = blender(size=None)
    with Blender(project / "scene.py") as renderer:

        def process():
            with pytest.raises(RenderError, match=r"^scene.py:2: ValueError: \d+$") as caught:
                renderer.map("import os\nraise ValueError(os.getpid())", (8, 8))
            return str(caught.value)

        first = process()
        assert process() == first
        renderer.timeout = 1
        with pytest.raises(RenderError, match="had not finished after 1 s"):
            renderer.render("while True: pass", (8, 8), None, False)
        renderer.timeout = 120
        with pytest.raises(RenderError, match=r"Blender ended .* Fatal: no memory"):
            renderer.map("import os; os.write(2, b'Fatal: no memory'); os._exit(1)", (8, 8))
        assert process() != first
    assert (project / "scene.py").read_text() == text


def test_a_scene_gets_no_key_and_sees_an_edited_module(blender, write, project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789abcdef")
    script = "import os, parts\nraise ValueError((os.environ.get('OPENAI_API_KEY'), parts.SIZE))"
    with Blender(project / "scene.py") as renderer:
        for size in (1, 2):
            write("parts.py", f"SIZE = {size}")
            with pytest.raises(RenderError, match=rf"\(None, {size}\)"):
                renderer.map(script, (8, 8))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.py", [], "/no/blender was not found; put blender on PATH, or set SOLPI_BLENDER"),
        (
            "a.obj",
            [],
            "no renderer is known for a.obj, only for .blend, .htm, .html, .pov, .py, .svg",
        ),
        ("a.svg", [], "a.svg is not valid SVG"),
        ("a.svg", ["--size", "big"], "write it like 640x480"),
        ("a.svg", ["--size", "9000x9"], "from 1 to 8192"),
        ("a.x", ["--command", "true"], "it wrote no picture"),
        ("a.x", ["--command", ": {scene} {output}"], "it wrote no picture"),
        ("a.x", ["--command", "seq 99; echo Error in {scene}; false {output}"], "Error in ./a.x"),
        ("a.x", ["--command", "sleep 9 # {scene} {output}", "--timeout", 0.2], "timed out"),
    ],
)
def test_a_failure_is_short_and_names_its_cause(solpi, write, monkeypatch, name, options, message):
    monkeypatch.setenv("SOLPI_BLENDER", "/no/blender")
    scene = write(name, "<")
    ran = solpi("render", name, "out.png", *options)
    assert (bool(ran.code), message in ran.err, len(ran.err) < 200) == (True, True, True)
    assert [path.name for path in scene.parent.iterdir()] == [name]


def test_a_command_gets_names_as_text(solpi, write, project):
    write("a b; $(touch x).png", flat().data)
    solpi("render", "a b; $(touch x).png", "out.png", "--command", "cp {scene} {output}")
    assert (size_of(project / "out.png"), (project / "x").exists()) == ((40, 30), False)


@pytest.mark.skipif(not shutil.which("povray"), reason="needs POV-Ray")
def test_povray_names_the_line_that_it_cannot_parse(solpi, write):
    write("my scene.pov", "sphere { 0, 1 }\nspere { 0, 1 }\n")
    ran = solpi("render", "my scene.pov", "out.png")
    assert ("line 2" in ran.err, "spere" in ran.err, len(ran.err) < 400) == (True, True, True)


def test_a_drawing_in_millimetres_renders_and_overwrites_only_a_png(solpi, write, project):
    frame = 'width="25.4mm" height="12.7mm" viewBox="0 0 2 1"'
    write(
        "a.svg",
        f'<svg xmlns="http://www.w3.org/2000/svg" {frame}><rect width="2" height="1"/></svg>',
    )
    assert solpi("render", "a.svg", "a.png").out == "a.png, 96x48\n"
    assert solpi("compare", "a.png", "a.png").code == 0
    other = write("b.svg", "mine")
    assert (solpi("render", "a.svg", other).code, other.read_text()) == (2, "mine")


def test_the_map_holds_what_is_rendered(blender, solpi):
    hiding = """
import sys; sys.argv.index("--")
bpy.data.objects["drum"].hide_viewport = bpy.data.objects["crate"].hide_render = True
"""
    blender(body=blender.still_life + hiding, size=None)
    names = solpi("render", "scene.py", "out.png", "--size", "32x24", "--json").json["objects"]
    assert ("drum" in names, "crate" in names) == (True, False)


def test_a_drawing_is_centred_in_a_frame_of_another_shape(drawing, solpi, project):
    drawing()
    solpi("render", "scene.svg", "out.png", "--size", "240x240")
    picture = decode((project / "out.png").read_bytes())
    assert [picture.getpixel((5, y))[3] for y in (20, 120, 220)] == [0, 255, 0]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "a.py",
            "x = f(-1.5, a[0], b - 3, 2e0) / 2  # 7\n'8'",
            "x = f(-0.5, a[0], b - 4, 3) / 2  # 7\n'8'",
        ),
        (
            "a.py",
            "for n in range(4): c('#102030', vertices=8)",
            "for n in range(4): c('#112131', vertices=8)",
        ),
        ("a.pov", "#version 3.7; box { <-1, .5> } // 2", "#version 3.7; box { <0, 1.5> } // 2"),
        (
            "a.svg",
            '<svg width="9"><path d="M1-1 .5.5"/>',
            '<svg width="9"><path d="M2 0 1.5 1.5"/>',
        ),
        (
            "a.svg",
            "<style>a { fill: navy; stroke-width: 2px }",
            "<style>a { fill: #010181; stroke-width: 3px }",
        ),
    ],
)
def test_only_measures_count_as_numbers(project, name, text, expected):
    numbers = renderer_for(project / name).numbers(text)
    assert rewritten(text, numbers, [number.value + 1 for number in numbers]) == expected
    assert rewritten(text, numbers, [number.value for number in numbers]) == text


@pytest.mark.parametrize(("count", "mapped"), [(200, 200), (201, 0)])
def test_a_drawing_of_over_200_shapes_gets_no_map(write, count, mapped):
    shapes = '<rect width="4" height="4"/>' * count
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="8" height="8">{shapes}</svg>'
    assert len(render(write("scene.svg", svg), "render.png").objects) == mapped
