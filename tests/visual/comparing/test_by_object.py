import re

import pytest

from solpi import InputError
from solpi.system.images import decode
from solpi_visual import compare, magnify, render


def compared(scene="scene.py", size=(320, 240)):
    render(scene, "render.png", size=size)
    return compare("reference.png", "render.png")


def differing(result):
    return {found.name: found for found in result.named("differs")}


def test_a_move_is_one_finding_in_scene_units_and_its_shadow_is_none(blender):
    blender({"(-1.5, 0.5, 0.6)": "(-1.1, 0.2, 0.6)", "radians(25)": "radians(40)"})
    result = compared()
    [crate] = differing(result).values()
    assert (crate.name, result.cameras, result.light, result.regions) == ("crate", (), None, ())
    assert (*crate.move, crate.turn / 30) == pytest.approx((-0.4, 0.3, 0, -0.5), abs=0.04)
    assert re.search(
        r"^crate \(line \d+\): move by \(-0\.\d+, 0\.\d+, 0\), turn", str(result), re.M
    )


def test_a_wrong_camera_is_one_finding(blender):
    blender({"(2.5, -8.0, 5.5), (56, 0, 17), 42": "(3.2, -8.4, 5.0), (58, 0, 19), 46"})
    result = compared()
    assert (differing(result), result.verdict) == ({}, "different")
    assert result.cameras[0].location == pytest.approx((2.5, -8, 5.5), abs=0.25)
    assert result.cameras[0].lens == pytest.approx(42, abs=1.2)


def test_a_wrong_sun_is_the_light_and_recolours_nothing(blender):
    blender({"radians(-40)": "radians(-5)"})
    result = compared()
    assert (differing(result), result.regions, result.light.shading) == ({}, (), True)
    assert "light (Sun line" in str(result)


@pytest.mark.parametrize("share", [0.68, 0.94])
def test_a_small_cylinder_is_resized(blender, share):
    new = f"radius={0.5 * share}, depth={1.4 * share}, location=(1.6, 1.1, {0.7 * share})"
    blender({"radius=0.5, depth=1.4, location=(1.6, 1.1, 0.7)": new})
    [drum] = differing(compared()).values()
    assert (drum.name, drum.move) == ("drum", None)
    assert drum.scale == pytest.approx([1 / share] * 3, rel=0.025)


def test_under_blenders_default_view_a_colour_is_the_one_to_put_in_the_scene(blender):
    filmic = 'scene.view_settings.view_transform = "Filmic"\n' + blender.still_life
    blender({"(0.1, 0.3, 0.7)": "(0.4, 0.3, 0.175)"}, filmic)
    [drum] = differing(compared()).values()
    assert [float(v) for v in drum.colour[1:-1].split(",")] == pytest.approx(
        (0.1, 0.3, 0.7), abs=0.06
    )


def test_a_drawing_is_compared_by_its_shapes_and_what_it_lacks_is_a_region(drawing):
    drawing({'cx="60"': 'cx="75"', "#e0a020": "#e04020", '<rect id="door"': "<desc"})
    result = compared("scene.svg", None)
    [sun] = result.objects
    assert (sun.name, sun.line, sun.colour) == ("sun", 3, "#e0a020")
    assert sun.move == pytest.approx((-15, 0), abs=0.2)
    assert [region.changes for region in result.regions] == [("missing",)]


def test_the_map_goes_with_any_copy_of_its_render(drawing, solpi, project):
    drawing({'x="140"': 'x="150"'})
    solpi("render", "scene.svg", "render.png")
    (project / "render.png").rename(project.parent / "copy.png")
    ran = solpi("compare", "reference.png", "../copy.png", "--json", "-o", "overlay.png")
    assert (ran.code, ran.json["objects"][0]["name"]) == (1, "door")
    red, _, blue = decode((project / "overlay.png").read_bytes()).getpixel((189, 100))
    assert red > blue + 60
    assert not compare("reference.png", "../copy.png", ignore=[[130, 50, 200, 140]]).named(
        "differs"
    )


def test_magnify_takes_a_name_and_shows_outlines_or_the_difference(drawing):
    drawing({'x="140"': 'x="150"'})
    render("scene.svg", "render.png")
    assert magnify("render.png", object="door").images[0].bbox == pytest.approx(
        (133, 43, 207, 147), abs=2
    )

    def shown(show):
        [crop] = magnify(
            "render.png", [120, 90, 200, 100], show=show, reference="reference.png", scale=1
        ).images
        picture = decode(crop.path.read_bytes())
        return [picture.getpixel((x, 5)) for x in (5, 25, 69)]

    assert shown("difference") == [(0, 0, 0), (255, 255, 216), (255, 255, 216)]
    assert shown("overlay")[:2] == [(240, 238, 230), (32, 80, 176)]
    assert shown("overlay")[2] != (240, 238, 230)
    with pytest.raises(InputError, match="did you mean 'door'"):
        magnify("render.png", object="dor")
