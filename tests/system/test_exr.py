import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import OpenEXR
import pytest

from helpers import flat
from solpi import InputError
from solpi.system.images import decode, identify
from solpi.testing import ScriptedModel, call

GREY = 0.2159  # 128 in sRGB.


def planes(values, dtype=np.float32):
    return {name: np.full((6, 8), value, dtype) for name, value in values.items()}


def layer(name, *values):
    return {f"{name}.{letter}": value for letter, value in zip("RGBA", values, strict=False)}


def exr(*parts, dtype=np.float32, **header):
    named = [OpenEXR.Part(dict(header), planes(p, dtype), f"p{n}") for n, p in enumerate(parts)]
    OpenEXR.File(named).write("x.exr")
    return Path("x.exr").read_bytes()


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize(
    ("values", "pixel"),
    [
        ({"R": GREY, "G": 0.001, "B": 9}, (128, 3, 255)),
        ({"R": GREY / 2, "G": 0.5, "B": 0, "A": 0.5}, (128, 255, 0, 128)),
        ({"R": 0, "G": 0, "B": 0, "A": 0}, (0, 0, 0, 0)),
        ({"R": np.nan, "G": np.inf, "B": -np.inf, "A": np.inf}, (0, 255, 0, 255)),
        ({"Y": GREY}, (128, 128, 128)),
    ],
    ids=["linear", "premultiplied", "clear", "not finite", "grey"],
)
def test_light_becomes_srgb(values, pixel, dtype):
    assert decode(exr(values, dtype=dtype)).getpixel((3, 3)) == pixel


def test_the_finished_picture_is_found_among_layers_and_parts():
    passes = layer("View.AO", 1, 1, 1) | {"View.Depth.Z": 5}
    render, composite = layer("View.Combined", 1, 0, 0), layer("Composite.Combined", 0, 1, 0)
    files = exr(passes | render), exr(passes, render), exr(render, composite)
    assert [decode(data).getpixel((0, 0)) for data in files] == [(255, 0, 0)] * 2 + [(0, 255, 0)]


def test_stored_pixels_are_placed_in_the_frame():
    data = exr({"Y": 1, "A": 1}, dataWindow=((2, 1), (9, 6)), displayWindow=((0, 0), (19, 9)))
    assert (identify(data).width, decode(data).getbbox()) == (20, (2, 1, 10, 7))


@pytest.mark.parametrize(("channels", "message"), [(1, "80,000,000 pixels"), (9, "fewer layers")])
def test_limits_hold_before_decoding(channels, message):
    data = exr({f"{n}.Y": 1 for n in range(channels)})
    huge = data.replace(struct.pack("<4i", 0, 0, 7, 5), struct.pack("<4i", 0, 0, 8999, 8999), 1)
    with pytest.raises(InputError, match=message):
        identify(huge)


@pytest.mark.parametrize("length", [30, -5])
def test_a_truncated_file_is_refused(length):
    with pytest.raises(InputError, match=r"x\.exr is damaged"):
        decode(exr({"Y": 1})[:length], "x.exr")


def test_the_agent_and_the_commands_read_it(solpi, write, project):
    exr({"R": 1, "G": 0, "B": 0})
    assert solpi("compare", "x.exr", write("red.png", flat(8, 6).data)).code == 0
    assert solpi("magnify", "x.exr").code == 0
    (model := ScriptedModel(call("read", path="x.exr"), "Done.")).run("none", project)
    assert model.requests[-1].items[-1].parts[0].image.media_type == "image/png"


def test_other_images_load_no_further_library():
    code = (
        "import sys, solpi.system.images as i; i.decode(open(0, 'rb').read()); print(*sys.modules)"
    )
    ran = subprocess.run([sys.executable, "-c", code], input=flat().data, capture_output=True)
    assert {b"PIL", b"OpenEXR", b"pillow_heif", b"numpy"} & set(ran.stdout.split()) == {b"PIL"}
