import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image as Pillow

from helpers import encoded, speckled
from solpi import InputError
from solpi_visual import compare, frames, magnify


def shot(number):
    return speckled(8, 6, number).resize((160, 120), Pillow.Resampling.NEAREST)


@pytest.fixture(autouse=True)
def clip(project):
    """Three shots of a second each, blurred but for their sixth frame."""
    writer = cv2.VideoWriter("v.avi", cv2.VideoWriter.fourcc(*"FFV1"), 10, (160, 120))
    for number in range(30):
        pixels = np.asarray(shot(number // 10))[..., ::-1].copy()
        writer.write(pixels if number % 10 == 5 else cv2.blur(pixels, (3, 3)))
    writer.release()


def test_the_sheet_has_each_shots_sharp_frame(solpi):
    assert solpi("frames", "v.avi", "--json").json["times"] == [0.5, 1.5, 2.5]


def test_a_frame_by_time_or_likeness_is_an_image_to_every_tool(write):
    render = write("r@2x.png", encoded(shot(1)))
    assert frames("v.avi", closest_to=render).times == (1.5,)
    assert frames("v.avi", at=1.5).picture.tobytes() == shot(1).tobytes()
    assert [compare(f"v.avi@{t}", render).verdict == "same" for t in ("0:01.5", "2.5")] == [
        True,
        False,
    ]
    assert magnify("v.avi@1.5", [0, 0, 9, 9]).id != magnify("v.avi@2.5", [0, 0, 9, 9]).id


def test_bad_videos_and_times_are_refused(write):
    for name, message in {"v.avi@9": r"is at 2\.900 s", "v.avi": "VIDEO@SECONDS"}.items():
        with pytest.raises(InputError, match=message):
            magnify(name)
    with pytest.raises(InputError, match="not a video"):
        frames(write("list.mp4", "ffconcat version 1.0\nfile v.avi\n"))


def test_init_picks_a_frame_and_the_scene_is_rendered(solpi, write, project):
    from solpi.testing import ScriptedModel

    write("my scene.svg", '<svg xmlns="http://www.w3.org/2000/svg" width="80" height="60"/>')
    assert (
        solpi("init", "--preset", "scene", "--scene", "my scene.svg", "--reference", "v.avi").code
        == 0
    )
    model = ScriptedModel("Done.")
    model.run("solpi.yaml", project)
    findings = model.requests[0].items[1].parts[-1].shown
    assert "render.png against v.avi@" in findings
    assert "pass 1" in findings


@pytest.mark.parametrize(("tool", "name"), [(frames, "v.avi"), (magnify, "v.avi@1")])
def test_a_video_over_8_gib_is_refused(tool, name):
    os.truncate("v.avi", 8 * 2**30 + 1)  # Sparse, so it takes no space.
    with pytest.raises(InputError, match="the limit is 8,589,934,592"):
        tool(name)


def test_init_has_the_same_size_limit_as_the_other_commands(solpi, write):
    write("scene.svg", '<svg xmlns="http://www.w3.org/2000/svg" width="80" height="60"/>')
    init = ("init", "--scene", "scene.svg", "--reference", "v.avi")
    write("v.avi", Path("v.avi").read_bytes() + b"JUNK" + (2**28).to_bytes(4, "little"))
    size = Path("v.avi").stat().st_size + 2**28
    os.truncate("v.avi", 8 * 2**30 + 1)
    assert "the limit is 8,589,934,592" in solpi(*init).err
    os.truncate("v.avi", size)
    assert solpi(*init).code == 0
