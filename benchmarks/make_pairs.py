"""Render pairs for pairs.py with Mitsuba: python benchmarks/make_pairs.py FOLDER FIRST_SEED SCENES.

Even seeds are glossy scenes and odd ones cluttered. Each has one reference at 32 samples a pixel,
and four renders at 8 with 0-4 faults each. A fault's box holds the object's visible pixels in both
pictures, without its shadow or reflection.
"""

import colorsys
import json
import math
import random
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import drjit
import mitsuba as mi
import numpy as np
from PIL import Image

mi.set_variant("llvm_ad_rgb" if "--llvm" in sys.argv else "scalar_rgb")
drjit.set_thread_count(1)
Transform = mi.ScalarTransform4f
WIDTH, HEIGHT = 640, 480
RENDERS = 4
MIN_VISIBLE = 25
KINDS = "moved", "resized", "recoloured", "missing", "extra"


@dataclass(frozen=True)
class Thing:
    shape: str
    x: float
    y: float
    radius: float
    turn: float
    hsv: tuple
    finish: str


def rgb(value):
    return {"type": "rgb", "value": value}


def material(finish, colour):
    squares = {"type": "checkerboard", "color0": rgb(colour), "color1": rgb(0.08)}
    squares["to_uv"] = Transform().scale(4)
    metal = {"type": "roughconductor", "specular_reflectance": rgb(colour)}
    return {
        "matte": {"type": "diffuse", "reflectance": rgb(colour)},
        "checked": {"type": "diffuse", "reflectance": squares},
        "plastic": {"type": "roughplastic", "diffuse_reflectance": rgb(colour), "alpha": 0.06},
        "metal": {**metal, "alpha": 0.15},
        "mirror": {**metal, "alpha": 0.03},
    }[finish]


def new_thing(rng, others, glossy):
    finishes = ["plastic", "metal", "mirror"] if glossy else ["matte", "matte", "checked"]
    radius = rng.uniform(*rng.choice([(0.05, 0.09), (0.1, 0.2), (0.22, 0.35), (0.35, 0.6)]))
    reach = 2.6 if glossy else 2.1
    while True:
        x, y = rng.uniform(-reach, reach), rng.uniform(-reach, reach)
        room = 1.25 if glossy else 0.95
        if all(math.dist((x, y), (o.x, o.y)) > room * (radius + o.radius) for o in others):
            break
        radius = max(0.05, radius * 0.98)
    hsv = rng.random(), rng.uniform(0.3, 0.95), rng.uniform(0.3, 0.9)
    shape, finish = rng.choice(["sphere", "cube"]), rng.choice([*finishes, "plastic"])
    return Thing(shape, x, y, radius, rng.uniform(0, 90), hsv, finish)


def stage(rng, glossy):
    angle, height = rng.uniform(-0.5, 0.5), rng.uniform(2.4, 4.6)
    eye = [7 * math.sin(angle), -7 * math.cos(angle), height]
    lamp = Transform().look_at([rng.uniform(-5, 5), rng.uniform(-5, 1), 6], [0, 0, 0], [0, 1, 0])
    side = rng.uniform(0.7, 1.8)
    floor = rng.choice(["plastic", "metal", "mirror"] if glossy else ["matte", "plastic"])
    grey = rng.uniform(0.2, 0.55)
    return {
        "type": "scene",
        "integrator": {"type": "path", "max_depth": 5},
        "sensor": {
            "type": "perspective",
            "fov": rng.uniform(42, 52),
            "to_world": Transform().look_at(eye, [0, 0, 0.2], [0, 0, 1]),
            "film": {"type": "hdrfilm", "width": WIDTH, "height": HEIGHT},
        },
        "sky": {"type": "constant", "radiance": rgb(rng.uniform(0.2, 0.5)), "sampling_weight": 0.3},
        "lamp": {
            "type": "rectangle",
            "to_world": lamp.scale(side),
            "emitter": {"type": "area", "radiance": rgb(rng.uniform(25, 45) / side**2)},
        },
        "floor": {
            "type": "rectangle",
            "to_world": Transform().scale(14),
            "bsdf": material(floor, [grey * rng.uniform(0.85, 1.15) for _ in "rgb"]),
        },
        "wall": {
            "type": "rectangle",
            "to_world": Transform().translate([0, 4.5, 0]).rotate([1, 0, 0], 90).scale([14, 6, 1]),
            "bsdf": material("matte", [rng.uniform(0.35, 0.6) for _ in "rgb"]),
        },
    }


def load(backdrop, things):
    shapes = {}
    for name, thing in things.items():
        half = thing.radius * (0.8 if thing.shape == "cube" else 1)
        place = Transform().translate([thing.x, thing.y, half]).rotate([0, 0, 1], thing.turn)
        bsdf = material(thing.finish, list(colorsys.hsv_to_rgb(*thing.hsv)))
        shapes[name] = {"type": thing.shape, "to_world": place.scale(half), "bsdf": bsdf}
    return mi.load_dict(backdrop | shapes, optimize=False)


def visible(backdrop, things):
    """For each object, which pixels show it. Its number is rendered as its colour."""
    film = backdrop["sensor"]["film"] | {"rfilter": {"type": "box"}}
    bare = {"type": "scene", "sensor": backdrop["sensor"] | {"film": film}}
    bare["integrator"] = {"type": "aov", "aovs": "number:albedo"}
    numbered = {
        name: replace(thing, finish="matte", hsv=(0, 0, number / 100))
        for number, (name, thing) in enumerate(things.items(), 1)
    }
    numbers = np.array(mi.render(load(bare, numbered), spp=1))[..., -1] * 100
    return {name: numbers.round() == number for number, name in enumerate(things, 1)}


def spoiled(rng, thing, kind):
    if kind == "moved":
        step, angle = max(0.06, thing.radius * rng.uniform(0.3, 1)), rng.uniform(0, math.tau)
        return replace(
            thing, x=thing.x + step * math.cos(angle), y=thing.y + step * math.sin(angle)
        )
    if kind == "resized":
        return replace(thing, radius=thing.radius * rng.choice([0.7, 0.8, 1.25, 1.4]))
    return replace(thing, hsv=((thing.hsv[0] + rng.uniform(0.1, 0.9)) % 1, *thing.hsv[1:]))


def with_faults(rng, things, seen, glossy):
    things, kinds = dict(things), {}
    showing = [name for name in things if seen[name].sum() >= MIN_VISIBLE]
    for name in rng.sample(showing, rng.randint(0, 4)):
        kind = rng.choice(KINDS)
        if kind == "extra":
            name += "_extra"
            things[name] = new_thing(rng, things.values(), glossy)
        elif kind == "missing":
            del things[name]
        else:
            things[name] = spoiled(rng, things[name], kind)
        kinds[name] = kind
    return things, kinds


def picture(scene, samples, seed):
    light = mi.render(scene, spp=samples, seed=seed)
    return Image.fromarray(np.array(mi.util.convert_to_bitmap(light)))


def write_pairs(folder, seed):
    rng, glossy = random.Random(seed), seed % 2 == 0
    backdrop, things = stage(rng, glossy), {}
    for number in range(rng.randint(14, 22) if glossy else rng.randint(40, 60)):
        things[f"thing{number}"] = new_thing(rng, things.values(), glossy)
    reference, seen = picture(load(backdrop, things), 32, 1000 + seed), visible(backdrop, things)
    for number in range(RENDERS):
        while True:
            wrong, kinds = with_faults(rng, things, seen, glossy)
            now = visible(backdrop, wrong)
            masks = {name: seen.get(name, False) | now.get(name, False) for name in kinds}
            if all(mask.sum() >= MIN_VISIBLE for mask in masks.values()):
                break
        faults = [{"kind": kinds[n], "bbox": Image.fromarray(masks[n]).getbbox()} for n in kinds]
        stem = f"{seed}{'abcd'[number]}_{'glossy' if glossy else 'cluttered'}"
        reference.save(folder / f"{stem}_reference.png")
        render = picture(load(backdrop, wrong), 8, seed * RENDERS + number)
        render.save(folder / f"{stem}_render.png")
        (folder / f"{stem}_truth.json").write_text(json.dumps({"faults": faults}))


out, first, count = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
out.mkdir(parents=True, exist_ok=True)
for each in range(first, first + count):
    write_pairs(out, each)
