import json
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image as Pillow

from helpers import COMMAND, encoded, flat, speckled
from solpi import InputError
from solpi.system import images
from solpi.testing import ScriptedModel, call
from solpi_visual import magnify
from solpi_visual.imaging import sources
from solpi_visual.magnifying.receipts import sha256

BOX = [10, 5, 30, 25]


@pytest.fixture(autouse=True)
def source(write):
    return write("a.png", encoded(speckled()))


def pixels(crop):
    return images.decode(crop.path.read_bytes())


def test_the_pixels_and_the_receipt_are_right(source):
    result = magnify(source, BOX, scale=3, interpolation="nearest")
    [crop], [entry] = result.images, json.loads(result.receipt.read_text())["images"]
    assert pixels(crop).getpixel((4, 7)) == speckled().getpixel((11, 7))
    assert entry["source"] == {
        "sha256": sha256(source.read_bytes()),
        "size": [64, 48],
        "orientation": 1,
    }
    assert entry["pixel_sha256"] == sha256(pixels(crop).tobytes())
    assert entry["sha256"] == sha256(crop.path.read_bytes())
    assert entry["mapping"] == {
        "origin": [10, 5],
        "margin": [0, 0],
        "source_per_pixel": [1 / 3, 1 / 3],
    }


def test_tool_command_and_function_give_the_same_bytes(solpi, project, state):
    function = magnify("a.png", BOX)
    data, receipt = function.images[0].path.read_bytes(), function.receipt.read_bytes()
    shutil.rmtree(state)
    command = solpi("magnify", "a.png", "--bbox", *BOX, "--json").json
    assert (command["cached"], command["images"][0]["sha256"]) == (False, sha256(data))
    assert function.receipt.read_bytes() == receipt
    shutil.rmtree(state)
    model = ScriptedModel(call("magnify", image="a.png", bbox=BOX), "Done.")
    model.run("scene", project)
    assert model.requests[-1].items[-1].parts[0].image.data == data


def test_a_hit_goes_by_content_and_decodes_nothing(source, monkeypatch):
    first = magnify(source, BOX)
    monkeypatch.delattr(images, "decode")
    again = magnify(shutil.copy(source, "copy.png"), BOX)
    assert (again.id, again.cached, first.cached) == (first.id, True, False)


def test_an_overwrite_within_one_clock_tick_gives_the_new_pixels(write):
    for colour in ((255, 0, 0), (0, 0, 255)):
        path = write("r.png", encoded(Pillow.new("RGB", (40, 30), colour), compress_level=0))
        os.utime(path, ns=(0, 0))
        assert pixels(magnify(path, BOX).images[0]).getpixel((0, 0)) == colour


@pytest.mark.parametrize("name", ["image.png", "RECEIPT.json"])
@pytest.mark.parametrize(
    "harm",
    [
        lambda data: b"",
        lambda data: data[:-9] + b"0" + data[-8:].replace(b"0", b"1"),
        lambda data: b"[]",
    ],
)
def test_a_damaged_entry_is_set_aside_and_rebuilt(name, harm):
    file = magnify("a.png", BOX).receipt.with_name(name)
    good = file.read_bytes()
    file.write_bytes(harm(good))
    assert not magnify("a.png", BOX).cached
    assert file.read_bytes() == good
    assert len(list(file.parent.parent.glob("*.damaged-*"))) == 1


def test_concurrent_calls_agree(state):
    with ThreadPoolExecutor(8) as pool:
        seen = set(pool.map(lambda _: magnify("a.png", BOX).images[0].path.read_bytes(), range(32)))
    assert len(seen) == len(list(state.glob("cache/magnify/[0-9a-f]*"))) == 1


@pytest.mark.parametrize(
    ("size", "shown"),
    [((640, 480), (1024, 768)), ((4000, 1000), (1024, 256)), ((300, 20), (900, 60))],
)
def test_a_whole_frame_is_fitted(write, size, shown):
    [crop] = magnify(write("f.png", flat(*size).data), [0, 0, *size]).images
    assert crop.size == pixels(crop).size == shown
    assert f"x{shown[0] / size[0]:g}" in str(crop)


@pytest.mark.parametrize(
    "box", [[-1, 0, 9, 9], [0, 0, 65, 9], [30, 30, 10, 10], [5, 5, 5, 9], [99, 99, 200, 200]]
)
def test_a_bad_box_is_refused_with_the_size_and_a_box_that_works(box):
    with pytest.raises(InputError, match="64x48") as caught:
        magnify("a.png", box)
    assert magnify("a.png", json.loads(re.search(r"(\[[\d, ]+]) would work", str(caught.value))[1]))


def test_too_large_a_scale_gives_the_largest_that_fits():
    [crop] = magnify("a.png", [0, 0, 63, 48], scale=8, max_side=100).images
    assert (crop.size[0], crop.scale) == (100, 100 / 63)


def test_a_reference_at_another_resolution_shows_the_same_part(write):
    own, other = magnify("a.png", BOX, reference=write("b.png", flat(128, 96).data)).images
    assert (other.bbox, other.size) == ((20, 10, 60, 50), own.size)
    with pytest.raises(InputError, match="give reference_bbox"):
        magnify("a.png", BOX, reference=write("c.png", flat(50, 90).data))
    assert magnify("a.png", BOX, reference="c.png", reference_bbox=[0, 0, 9, 9]).images[1].size == (
        72,
        72,
    )


def test_ticks_go_in_a_margin_around_the_plain_crop():
    plain, ruled = (pixels(magnify("a.png", BOX, ticks=ticks).images[0]) for ticks in (False, True))
    assert ruled.crop((44, 22, *ruled.size)).tobytes() == plain.tobytes()


def test_a_normalized_box_and_an_overview():
    assert magnify("a.png", [0.25, 0.5, 1, 0.75], normalized=True).images[0].bbox == (
        16,
        24,
        64,
        36,
    )
    [whole] = magnify("a.png").images
    assert (whole.bbox, whole.ticks) == ((0, 0, 64, 48), True)
    with pytest.raises(InputError, match="normalized"):
        magnify("a.png", [0.25, 0.5, 1, 0.75])


def test_decoded_images_stay_under_their_budget(write, monkeypatch):
    monkeypatch.setattr(sources, "DECODED_BYTES", 30_000)
    for seed in range(5):
        magnify(write("b.png", encoded(speckled(seed=seed))), BOX)
    assert len(sources._decoded) == 2


@pytest.mark.parametrize("command", [["magnify"], ["compare", "a.png"]])
def test_bad_files_are_refused_under_a_memory_cap(write, command):
    os.mkfifo("pipe")
    files = {"cut": encoded(speckled())[:900], "text": b"hello", "huge": b"P6 30000 30000 255 "}
    for name in ("pipe", *(write(name, data).name for name, data in files.items())):
        capped = ["bash", "-c", 'ulimit -v 1000000; exec "$@"', "-", *COMMAND, *command, name]
        ran = subprocess.run(capped, capture_output=True, text=True, timeout=60)
        assert (ran.returncode, ran.stderr.count("\n"), name in ran.stderr) == (2, 1, True)
