import io
import random

import numpy as np
import pytest
from PIL import Image as Pillow, ImageDraw, ImageFont

from solpi_visual.comparing.by_pixel import ByPixel

WORDS = ["pixel", "of", "the", "render", "and", "a", "light", "shadow", "moves", "by", "frame"]


def compared(reference, render, **options):
    return ByPixel(reference, render, **options).result


def write(pen, at, words, size=16, fill="#222", **options):
    pen.text(at, words, fill, ImageFont.load_default(size), **options)


def sentence(seed, count=9):
    return " ".join(random.Random(seed).choices(WORDS, k=count))


def page(height=700, bar=0, gap=20, heading=28, button="#2060c0", radius=4, indent=0, zoom=1):
    picture = Pillow.new("RGB", (640 * zoom, height * zoom), "white")
    pen, y = ImageDraw.Draw(picture), 60

    def box(*edges):
        return [value * zoom - (n > 1) for n, value in enumerate(edges)]

    write(pen, (30 * zoom, 40 * zoom), "Quarterly report", heading * zoom, anchor="ls")
    for section in range(3):
        for line in range(4):
            write(pen, (30 * zoom, y * zoom), sentence(10 * section + line), 16 * zoom)
            y += 24
        pen.rounded_rectangle(box(30 + indent, y, 150 + indent, y + 40), radius * zoom, button)
        y += 40 + gap
        if bar and not section:
            pen.rectangle(box(0, y, 640, y + bar), "#cc0000")
            y += bar
        pen.rectangle(box(0, y + 10, 640, y + 12), "#999")
        y += 30
    return picture


def chart(title=16, top=40, most=50, values=(20, 35, 28, 42), width=60):
    picture = Pillow.new("RGB", (520, 360), "white")
    pen, unit = ImageDraw.Draw(picture), (320 - top) / most
    write(pen, (280, 10), "Monthly sales", title, anchor="mt")
    for n, value in enumerate(values):
        x = 120 + 105 * n
        pen.rectangle((x - width // 2, round(320 - value * unit), x + width // 2, 320), "#4c72b0")
        write(pen, (x, 330), WORDS[2 * n], 13, anchor="mt")
    for tick in range(0, 50, 10):
        y = round(320 - tick * unit)
        pen.line((56, y, 60, y), "black")
        write(pen, (52, y), str(tick), 13, anchor="rm")
    pen.rectangle((60, top, 500, 320), outline="black")
    return picture


def as_jpeg(picture, quality):
    picture.save(buffer := io.BytesIO(), "JPEG", quality=quality)
    return Pillow.open(buffer).convert("RGB")


@pytest.mark.parametrize("height", [700, 730], ids=["cut off", "taller"])
def test_added_rows_are_one_finding_and_what_they_push_down_is_none(height):
    [region] = compared(page(), page(height, bar=30)).regions
    assert (region.changes, region.render_colour) == (("extra",), "#cc0000")
    assert region.bbox == pytest.approx((0, 216, 640, 246), abs=1)


def test_removed_rows_are_missing():
    [region] = compared(page(730, bar=30), page()).regions
    assert (region.changes, "lacks 30 rows" in str(region)) == (("missing",), True)


def test_a_margin_that_repeats_is_one_finding():
    [region] = compared(page(), page(724, gap=28)).regions
    assert (len(region.parts), region.detail) == (3, "blank space of 38 -> 30 rows")


def test_a_line_height_that_is_one_pixel_off_is_found():
    def text(leading):
        picture = Pillow.new("RGB", (640, 400), "white")
        for line in range(12):
            write(ImageDraw.Draw(picture), (30, 30 + leading * line), sentence(line))
        return picture

    [region] = compared(text(24), text(25)).regions
    assert "blank space" in region.detail


@pytest.mark.parametrize("longer", ["missing", "extra"])
def test_a_page_may_be_many_times_as_long_as_the_other(longer):
    long = Pillow.new("RGB", (640, 9000), "white")
    long.paste(page())
    [region] = compared(*((long, page()) if longer == "missing" else (page(), long))).regions
    assert "8300" in region.detail


def test_a_fault_below_added_rows_is_found_in_the_renders_pixels():
    render = page(730, bar=30)
    ImageDraw.Draw(render).ellipse((540, 500, 569, 529), "green")
    assert (540, 500, 570, 530) in [region.bbox for region in compared(page(), render).regions]


def test_the_reference_may_show_only_the_top():
    result = compared(page(300), page())
    assert [region.bbox for region in result.regions] == [(0, 300, 640, 700)]
    assert "only the top" in str(result)
    assert "camera" not in str(result)
    assert compared(page(300), page(), ignore=[(0, 300, 640, 700)]).verdict == "same"


def test_a_retina_reference_may_have_another_height():
    reference = page(zoom=2)
    [region] = compared(reference, page(730, bar=30, zoom=2).reduce(2)).regions
    assert region.bbox == pytest.approx((0, 216, 640, 246), abs=2)


@pytest.mark.parametrize(
    ("fault", "changes", "words"),
    [
        ({"button": "#20a060"}, ("recoloured",), "#20a060 -> #2060c0"),
        ({"indent": 12}, ("moved",), "move by (-12.0, +0.0)"),
        ({"radius": 14}, ("reshaped",), "corner radius about 1"),
    ],
)
def test_things_that_change_alike_are_one_finding(fault, changes, words):
    [region] = compared(page(), page(**fault)).regions
    assert (region.changes, len(region.parts)) == (changes, 3)
    assert words in str(region)


def test_no_change_of_nothing_is_reported():
    words = str(compared(page(), page(radius=14)).regions[0])
    assert not any(each in words for each in ("move by", "scale by", "#2060c0 -> "))


def test_a_line_of_another_size_is_one_finding():
    [region] = compared(page(), page(heading=22)).regions
    assert (region.detail, region.size_ratio[0]) == ("text size", pytest.approx(28 / 22, abs=0.05))


def test_a_paragraph_of_other_words_is_one_finding():
    def text(seed):
        picture = page(height=800)
        for line in range(4):
            write(ImageDraw.Draw(picture), (30, 660 + 22 * line), sentence(seed + line))
        return picture

    [region] = compared(text(100), text(200)).regions
    assert region.changes == ("differs",)


def test_one_wrong_digit_is_found():
    pictures = [page(), page()]
    for picture, price in zip(pictures, ("Total 1,238.00", "Total 1,233.00"), strict=True):
        write(ImageDraw.Draw(picture), (400, 650), price, 13)
    assert len(compared(*pictures).regions) == 1


def test_a_title_comes_before_the_plot_area_that_it_squeezes():
    title, plot = compared(chart(), chart(title=22, top=48)).regions
    assert title.detail == "text size"
    assert ("the plot area" in plot.detail, "follow from it" in plot.detail) == (True, True)


def test_an_axis_range_is_one_finding_and_a_wrong_bar_another():
    regions = compared(chart(), chart(most=60, values=(20, 35, 14, 42))).regions
    ratios = {"y axis" in region.detail: region.size_ratio[1] for region in regions}
    assert (len(regions), ratios) == (2, pytest.approx({True: 1.2, False: 2}, abs=0.04))


def test_bars_are_measured_and_not_the_gaps_between_them():
    [region] = compared(chart(), chart(width=80)).regions
    assert (region.render_colour, len(region.parts)) == ("#4c72b0", 4)
    assert region.size_ratio == pytest.approx((0.75, 1), abs=0.01)


@pytest.mark.parametrize("quality", [30, 75])
@pytest.mark.parametrize("draw", [page, chart])
def test_jpeg_on_one_side_is_no_difference(draw, quality):
    assert compared(as_jpeg(draw(), quality), draw()).verdict == "same"


def test_jpeg_hides_no_fault():
    [region] = compared(as_jpeg(page(), 60), page(button="#20a060")).regions
    assert region.changes == ("recoloured",)


def test_anti_aliasing_on_one_side_is_no_difference_and_hides_no_move():
    def star(x):
        picture = Pillow.new("RGB", (1000, 1000), "white")
        pen = ImageDraw.Draw(picture)
        for angle in range(0, 360, 30):
            pen.pieslice((200, 200, 900, 900), angle, angle + 15, "#1458a0")
        pen.ellipse((x, 30, x + 150, 180), "red")
        return picture

    smooth = star(30).reduce(5)
    same, moved = (compared(smooth, star(x).resize((200, 200), 0)) for x in (30, 55))
    assert same.verdict == "same"
    assert [region.offset for region in moved.regions] == [pytest.approx((-5, 0), abs=0.7)]


@pytest.mark.parametrize("ink", ["#808080", "white", "black"])
def test_art_on_transparency_differs_from_an_empty_picture(ink):
    art, empty = (Pillow.new("RGBA", (120, 90)) for _ in range(2))
    ImageDraw.Draw(art).ellipse((20, 20, 70, 70), ink)
    result = compared(art, empty)
    assert [region.changes for region in result.regions] == [("missing",)]
    assert "transparency" in str(result)


def test_a_very_tall_page_is_compared_to_its_end():
    reference = Pillow.fromarray(np.vstack([page()] * 20))
    render = reference.copy()
    ImageDraw.Draw(render).rectangle((500, 13_950, 559, 13_969), "red")
    assert [r.bbox for r in compared(reference, render).regions] == [(500, 13_950, 560, 13_970)]


def test_pages_of_different_heights_can_be_drawn():
    assert ByPixel(page(300), page()).picture().width > 1000
