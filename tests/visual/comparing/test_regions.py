import tracemalloc

import cv2
import numpy as np
import pytest
from PIL import Image as Pillow

from solpi_visual.comparing.by_pixel import ByPixel
from solpi_visual.comparing.echoes import Sighting, gathered
from solpi_visual.comparing.findings import Region

RED, BLUE = (200, 50, 40), (40, 70, 200)


def floor(width=400, height=300):
    return cv2.resize(np.uint8([[[110, 110, 120]], [[170, 165, 160]]]), (width, height))


def with_disc(pixels, centre, radius, colour):
    return cv2.circle(pixels.copy(), centre, radius, colour, cv2.FILLED, cv2.LINE_AA)


def blurred_into(pixels, centre, radius, colour):
    soft = cv2.GaussianBlur(with_disc(np.zeros_like(pixels), centre, radius, (160,) * 3), (0, 0), 7)
    return (pixels + (np.array(colour) - pixels) * soft / 255).astype(np.uint8)


def regions(*pictures):
    rng = np.random.default_rng(1)
    noisy = [cv2.add(each, rng.integers(0, 14, each.shape, np.uint8)) for each in pictures]
    return ByPixel(*map(Pillow.fromarray, noisy)).result.regions


@pytest.mark.parametrize(
    ("centre", "colour"), [((200, 195), RED), ((290, 130), (0, 0, 0))], ids=["reflection", "shadow"]
)
def test_a_shadow_or_reflection_belongs_to_its_fault(centre, colour):
    render = with_disc(blurred_into(floor(), centre, 24, colour), (200, 110), 40, RED)
    [region] = regions(floor(), render)
    assert region.bbox == pytest.approx((160, 70, 240, 150), abs=5)
    assert "shadow or reflection" in region.detail


def seen(box, gain, weight, contrast):
    region = Region(box, ("recoloured",), "#000000", "#000000", gain)
    return Sighting(region, weight, contrast, soft=False, on_surface=False, on_object=False)


@pytest.mark.parametrize(("gain", "count"), [((1.3, 0.85, 0.9), 1), ((0.8, 0.9, 1.4), 2)])
def test_a_far_speck_is_a_mirrors_image_only_if_it_changed_as_a_fault_did(gain, count):
    fault = seen((0, 0, 80, 80), (3, 0.5, 0.6), 9e4, 90)
    assert len(gathered([fault, seen((500, 9, 509, 18), gain, 900, 30)])) == count


def test_a_mirror_may_show_the_side_of_a_fault_that_the_floor_reflects():
    fault = seen((0, 0, 80, 80), (3, 0.5, 0.6), 9e4, 90)
    on_floor = seen((0, 82, 80, 140), (0.6, 0.8, 2), 2e4, 50)
    speck = seen((500, 9, 509, 18), (0.8, 0.9, 1.4), 900, 30)
    assert len(gathered([fault, on_floor, speck])) == 1


def test_a_small_fault_beside_a_large_one_is_its_own():
    render = with_disc(with_disc(floor(), (200, 110), 40, RED), (265, 130), 7, BLUE)
    assert len(regions(floor(), render)) == 2


def test_two_faults_that_touch_are_two_regions():
    render = with_disc(with_disc(floor(), (200, 150), 60, RED), (256, 194), 12, BLUE)
    large, small = regions(floor(), render)
    assert large.bbox[:2] == pytest.approx((140, 90), abs=5)
    assert small.bbox == pytest.approx((244, 182, 269, 207), abs=5)


def test_an_object_below_a_fault_is_not_taken_for_its_reflection():
    render = with_disc(with_disc(floor(), (200, 70), 40, RED), (200, 170), 36, BLUE)
    assert len(regions(floor(), render)) == 2


def test_a_pattern_that_moved_is_not_taken_for_noise():
    def checked(left):
        pixels, (y, x) = floor(), np.indices((90, 90)) // 10
        pixels[100:190, left : left + 90] = np.where((x + y)[..., None] % 2, 40, 200)
        return pixels

    [region] = regions(checked(150), checked(154))
    assert region.offset == pytest.approx((-4, 0), abs=0.5)


def test_what_is_uncovered_is_not_taken_for_the_fault():
    large = with_disc(floor(), (200, 150), 80, RED)
    [region] = regions(with_disc(large, (270, 170), 9, BLUE), large)
    assert region.bbox == pytest.approx((261, 161, 280, 180), abs=7)


def test_a_cluster_of_fireflies_is_no_fault():
    reference, rng = floor(), np.random.default_rng(0)
    spot = reference[140:156, 180:204]
    spot[cv2.dilate(np.uint8(rng.random(spot.shape[:2]) < 0.2), np.ones((1, 2))) > 0] = 255
    assert not regions(reference, floor())


def test_a_faint_fleck_in_a_clipped_highlight_is_no_fault():
    bright = with_disc(floor(), (200, 150), 80, (255, 255, 225))
    assert not regions(bright, with_disc(bright, (200, 150), 2, (255, 255, 240)))


def test_a_large_scene_is_measured_in_its_own_pixels_and_in_little_memory():
    pictures = [with_disc(floor(3840, 2160), (x, 1500), 200, RED) for x in (2000, 2060)]
    tracemalloc.start()
    [region] = regions(*pictures)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert region.offset == pytest.approx((-60, 0), abs=1.5)
    assert peak < 40 * 3840 * 2160
