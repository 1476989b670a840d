"""A real photograph: Greek coins from Pompeii, by the Brooklyn Museum, with no known copyright
restrictions. It comes with scikit-image, whose own segmentation says where the coins are."""

import random

import numpy as np
import pytest
from PIL import Image as Pillow
from skimage import data, feature, measure

from helpers import encoded
from solpi.testing import ScriptedModel, call
from solpi_visual import compare, fit, render

PER_UNIT = 96
"""Pixels, from 4 units up through a 36 mm lens."""


def true_coins():
    from scipy.ndimage import binary_fill_holes

    found = measure.regionprops(measure.label(binary_fill_holes(feature.canny(data.coins() / 255))))
    round_ones = [coin for coin in found if coin.area > 900 and coin.eccentricity < 0.5]
    return np.array(
        [(*coin.centroid[::-1], coin.equivalent_diameter_area / 2) for coin in round_ones[::3]]
    )


def script(coins):
    places = (coins - (191.5, 151, 0)) * (1, -1, 1) / PER_UNIT
    rows = "".join(
        f'coin("coin{n}", {x:.3f}, {y:.3f}, {r:.3f})\n' for n, (x, y, r) in enumerate(places)
    )
    return f"""\
def coin(name, x, y, radius):
    bpy.ops.mesh.primitive_cylinder_add(radius=radius, depth=0.01, location=(x, y, 0.005))
    paint(name, (0.7, 0.5, 0.1))

bpy.ops.mesh.primitive_plane_add(size=30)
paint("cloth", (0.1, 0.3, 0.5))
bpy.ops.object.light_add(type="SUN")
camera("eye", (0, 0, 4), (0, 0, 0), 36)
{rows}"""


def misses(text):
    rows = [row.strip(")").split(",")[1:3] for row in text.splitlines() if row.startswith('coin("')]
    pixels = np.array(rows, float) * (PER_UNIT, -PER_UNIT) + (191.5, 151)
    return np.linalg.norm(pixels - true_coins()[:, :2], axis=1)


@pytest.fixture
def astray(blender, write):
    """Each coin is 8 to 14 pixels off."""
    write("photo.jpg", encoded(Pillow.fromarray(data.coins()), "JPEG", quality=90))
    dice, coins = random.Random(1), true_coins()
    for coin in coins:
        angle = dice.uniform(0, 6.3)
        coin[:2] += dice.uniform(8, 14) * np.array([np.cos(angle), np.sin(angle)])
    blender(body=script(coins), size=None)


def test_each_object_is_a_finding_and_uneven_light_does_not_bar_the_finish(astray):
    def compared():
        render("scene.py", "render.png", size=(384, 303))
        return compare("photo.jpg", "render.png")

    before = compared()
    assert (before.photograph, before.cameras, before.regions) == (True, (), ())
    assert len(before.named("differs")) == len(true_coins()) >= 6
    assert misses(fit("scene.py", "photo.jpg", write=True, seconds=600).text).max() < 2
    after = compared()
    assert (after.verdict, after.light.shading, after.error < before.error / 3) == (
        "same",
        True,
        True,
    )


def test_a_session_takes_one_call(astray, solpi, project):
    solpi("init", "--scene", "scene.py", "--reference", "photo.jpg")
    model = ScriptedModel(call("fit", seconds=600), "Done.")
    model.run("solpi.yaml", project)
    assert "Box corners in the render" in model.requests[0].items[1].parts[-1].text
    assert "\nsame: " in model.results[0]
    assert misses((project / "scene.py").read_text()).max() < 2
