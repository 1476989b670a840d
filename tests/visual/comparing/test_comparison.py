import numpy as np
import pytest
from PIL import Image as Pillow

from helpers import encoded, flat
from solpi.system.images import decode
from solpi_visual import compare
from solpi_visual.renderers import svg


def scene(shapes, zoom=1):
    ground = '<rect width="320" height="120" fill="#cde"/>'
    ground += '<rect y="120" width="320" height="120" fill="#574"/>'
    frame = f'width="{320 * zoom}" height="{240 * zoom}" viewBox="0 0 320 240"'
    return svg.draw(f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>{ground}{shapes}</svg>')


def disc(x=100, y=110, r=30, fill="#c03020"):
    return f'<circle cx="{x}" cy="{y}" r="{r}" fill="{fill}"/>'


def noisy(data, seed, sigma=8):
    pixels = np.asarray(decode(data).convert("RGB"), float)
    pixels += np.random.default_rng(seed).normal(0, sigma, pixels.shape)
    return encoded(Pillow.fromarray(pixels.clip(0, 255).astype(np.uint8)))


@pytest.fixture
def compared(write):
    return lambda reference, render: compare(write("a.png", reference), write("b.png", render))


@pytest.mark.parametrize(
    ("fault", "changes", "offset", "ratio"),
    [
        (disc(x=102), ("moved",), (-2, 0), 1),
        (disc(x=100.6), ("moved",), (-0.6, 0), 1),
        (disc(x=240, y=60), ("moved",), (-140, 50), 1),
        (disc(r=24), ("resized",), (0, 0), 1.25),
        (disc(fill="#c03040"), ("recoloured",), (0, 0), 1),
        (disc(x=108, r=33, fill="#2030c0"), ("moved", "resized", "recoloured"), (-8, 0), 30 / 33),
    ],
)
def test_a_fault_is_one_region_with_the_whole_objects_figures(
    compared, fault, changes, offset, ratio
):
    bystander = disc(x=270, y=200, r=20)
    [region] = compared(scene(disc() + bystander), scene(fault + bystander)).regions
    assert region.changes == changes
    assert region.offset == pytest.approx(offset, abs=0.25)
    assert region.size_ratio == pytest.approx((ratio, ratio), abs=0.015)
    assert (region.reference_colour, region.render_colour in fault) == ("#c03020", True)


def test_missing_and_extra_objects_are_ranked_and_given_no_offset(compared):
    regions = compared(scene(disc()), scene(disc(x=250, r=4, fill="#ff0"))).regions
    assert [(r.changes, r.offset) for r in regions] == [(("missing",), None), (("extra",), None)]


def test_noise_alone_is_no_difference_and_hides_no_fault(compared):
    reference = noisy(scene(disc()), 1)
    assert compared(reference, noisy(scene(disc()), 2)).verdict == "same"
    [region] = compared(reference, noisy(scene(disc(x=106)), 2)).regions
    assert region.offset == pytest.approx((-6, 0), abs=0.7)


def test_regions_are_in_the_renders_pixels(compared):
    [region] = compared(scene(disc(), zoom=2), scene(disc(x=110))).regions
    assert region.offset == pytest.approx((-10, 0), abs=0.3)


def test_the_command_exits_by_its_verdict(solpi, write):
    for name, image in {"a": flat(), "b": flat(colour="blue"), "c": flat(30, 90)}.items():
        write(name, image.data)
    runs = [solpi("compare", "a", other, "--json") for other in "abc"]
    assert [(r.code, r.json["verdict"]) for r in runs] == [
        (0, "same"),
        (1, "different"),
        (1, "unaligned"),
    ]
    assert runs[1].json["regions"][0]["bbox"] == [0, 0, 40, 30]
    assert solpi("compare", "a", "absent").code == 2


SHAPES = "".join(
    f'<rect x="{20 + 50 * (n % 6)}" y="{25 + 55 * (n // 6)}" width="{14 + n % 5 * 3}" '
    f'height="20" fill="#{(n * 2654435 + 3158064) % 0xC0C0C0:06x}"/>'
    for n in range(24)
)


def changed(data, change, kind="PNG", **options):
    return encoded(change(decode(data).convert("RGB")), kind, **options)


def test_a_shift_and_an_exposure_are_one_finding_each_and_hide_no_fault(compared):
    def spoil(picture):
        return picture.point(lambda level: level * 0.9).rotate(0, translate=(4, -2))

    result = compared(changed(scene(SHAPES + disc(55, 60, 6)), spoil), scene(SHAPES))
    assert (result.verdict, result.shift, len(result.regions)) == ("different", (4, -2), 1)
    assert result.exposure == pytest.approx((0.8, 0.8, 0.8), abs=0.02)
    assert "whole frame shifted" in str(result)


@pytest.mark.parametrize(
    "reference",
    [changed(scene(SHAPES), lambda p: p, "JPEG", quality=60), scene(SHAPES, zoom=3)],
    ids=["jpeg", "larger"],
)
def test_compression_and_resolution_are_no_difference(compared, reference):
    assert compared(reference, scene(SHAPES)).verdict == "same"


@pytest.mark.parametrize(
    "change", [lambda p: p.rotate(5), lambda p: p.point(lambda level: 0)], ids=["turned", "black"]
)
def test_another_view_gets_no_boxes(compared, change):
    result = compared(changed(scene(SHAPES), change), scene(SHAPES))
    assert (result.verdict, result.regions, "camera" in str(result)) == ("unaligned", (), True)


def test_sensitivity_finds_more_and_ignore_less(compared):
    assert compared(scene(disc()), scene(disc(fill="#c23020"))).verdict == "same"
    [region] = compare("a.png", "b.png", sensitivity=3).regions
    assert region.gain == pytest.approx((0.977, 1, 1), abs=0.002)
    assert not compare("a.png", "b.png", sensitivity=3, ignore=[[60, 70, 140, 150]]).regions


def test_transparency_takes_the_other_pictures_colour(compared):
    clear = svg.draw(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="320" height="240">{disc()}</svg>'
    )
    on_white = Pillow.alpha_composite(Pillow.new("RGBA", (320, 240), "white"), decode(clear))
    assert "laid over #ffffff" in str(result := compared(encoded(on_white), clear))
    assert result.verdict == "same"


def test_the_picture_has_three_panels_and_a_region_can_be_magnified(solpi, compared, project):
    compared(scene(disc()), scene(disc(x=110)))
    solpi("compare", "a.png", "b.png", "-o", "c.png")
    assert decode((project / "c.png").read_bytes()).size == (968, 264)
    assert solpi("compare", "a.png", "b.png", "-o", "a.png").code == 2
    crops = solpi("magnify", "b.png", "--region", 1, "--reference", "a.png", "--json").json[
        "images"
    ]
    assert [crop["bbox"] for crop in crops] == [pytest.approx([53, 63, 157, 157], abs=2)] * 2


def test_a_fine_grid_is_not_noise(compared):
    grid = "".join(f'<rect x="{x}" width="1" height="240" fill="#abc"/>' for x in range(0, 320, 8))
    assert compared(scene(grid), scene("")).verdict == "different"


def test_another_outline_gets_no_move_or_scale(compared):
    square = '<rect x="70" y="80" width="60" height="60" fill="#c03020"/>'
    [region] = compared(scene(disc()), scene(square)).regions
    assert (region.changes, region.offset) == (("reshaped",), None)


def test_another_backdrop_is_a_region_and_not_the_camera_or_the_exposure(compared):
    def on(colour):
        return scene(f'<rect width="320" height="240" fill="{colour}"/>{SHAPES}')

    for result in (compared(on(colour), on("#fff")) for colour in ("#124", "#ffd")):
        assert (result.verdict, result.exposure, result.shift) == ("different", None, None)
