"""Small Blender scenes with known answers."""

import shutil
import textwrap

import pytest

from solpi_visual import render

HEAD = """\
import bpy
from math import radians

for thing in list(bpy.data.objects):
    bpy.data.objects.remove(thing)
scene = bpy.context.scene
scene.render.engine, scene.cycles.samples, scene.cycles.max_bounces = "CYCLES", 12, 2
scene.view_settings.view_transform = "Standard"


def paint(name, colour):
    thing, material = bpy.context.object, bpy.data.materials.new(name)
    material.use_nodes = True
    material.node_tree.nodes["Principled BSDF"].inputs[0].default_value = (*colour, 1)
    thing.name = name
    thing.data.materials.append(material)


def camera(name, at, angles, lens):
    bpy.ops.object.camera_add(location=at, rotation=[radians(angle) for angle in angles])
    bpy.context.object.name, bpy.context.object.data.lens = name, lens


"""
STILL_LIFE = """\
bpy.ops.mesh.primitive_plane_add(size=7)
paint("floor", (0.5, 0.5, 0.45))
bpy.ops.mesh.primitive_cube_add(size=1.2, location=(-1.5, 0.5, 0.6), rotation=(0, 0, radians(25)))
paint("crate", (0.7, 0.2, 0.1))
bpy.ops.mesh.primitive_cylinder_add(radius=0.5, depth=1.4, location=(1.6, 1.1, 0.7))
paint("drum", (0.1, 0.3, 0.7))
GAP = 1.1
for n in range(3):
    bpy.ops.mesh.primitive_cone_add(radius1=0.35, depth=0.9, location=(n * GAP - 0.9, -1.6, 0.45))
    paint(f"cone{n}", (0.8, 0.6, 0.05))
bpy.ops.object.light_add(type="SUN", rotation=(radians(45), 0, radians(-40)))
bpy.context.object.data.energy = 2.5
camera("eye", (2.5, -8.0, 5.5), (56, 0, 17), 42)
"""


@pytest.fixture
def blender(write):
    """Writes scene.py with `faults`, and returns its true text, which reference.png shows."""
    if not shutil.which("blender"):
        pytest.skip("needs Blender")

    def blender(faults=(), body=STILL_LIFE, size=(320, 240)):
        true = faulty = HEAD + textwrap.dedent(body)
        if size:
            render(write("scene.py", true), "reference.png", size=size)
        for old, new in dict(faults).items():
            assert faulty.count(old) == 1
            faulty = faulty.replace(old, new)
        write("scene.py", faulty.encode())
        return true

    blender.still_life = STILL_LIFE
    return blender


@pytest.fixture
def drawing(write):
    """Writes scene.svg with `faults`, and returns its true text, which reference.png shows."""

    def drawing(faults=()):
        true = faulty = textwrap.dedent("""\
            <svg xmlns="http://www.w3.org/2000/svg" width="240" height="160">
              <rect width="100%" height="100%" fill="#f0eee6"/>
              <circle id="sun" cx="60" cy="50" r="24" fill="#e0a020"/> <!-- r="99" -->
              <rect id="door" x="140" y="60" width="40" height="70" fill="#2050b0"/>
            </svg>
            """)
        render(write("scene.svg", true), "reference.png")
        for old, new in dict(faults).items():
            faulty = faulty.replace(old, new)
        write("scene.svg", faulty)
        return true

    return drawing
