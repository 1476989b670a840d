"""What `compare` and `fit` make of a page."""

import pytest
from PIL import Image as Pillow

from solpi import InputError
from solpi_visual import compare, fit, render

FIVE = {
    "font-size: 29px": "font-size: 24px",
    "gap: 26px": "gap: 50px",
    "#2b6f77": "#3b8f57",
    "radius: 14px": "radius: 4px",
    "padding: 31px": "padding: 52px",
}


def compared(reference="reference.png", **options):
    render("index.html", "render.png", size=Pillow.open(reference).convert("L").size)
    return compare(reference, "render.png", **options)


def test_five_faults_are_five_findings_and_fit_restores_the_file(page, solpi, project):
    true = page(FIVE)
    assert str(compared()).splitlines() == [
        "different: 5 wrong values.",
        ":root: --accent #3b8f57 -> #2b6f77 (css/site.css:1)",
        "header: padding 52px 40px -> 31px 40px (css/site.css:3)",
        "main: gap 50 -> 26px (css/site.css:6)",
        ".card: border-radius 4 -> 14px (css/site.css:7)",
        ".price: font-size 24 -> 29px (css/site.css:9)",
    ]
    assert "--write applies this" in solpi("fit", "index.html", "reference.png").out
    assert (project / "css/site.css").read_text() != true
    assert solpi("fit", "index.html", "reference.png", "--write", "--json").json["written"]
    assert (project / "css/site.css").read_text() == true
    assert compared().verdict == "same"


@pytest.mark.parametrize(
    "fault",
    [
        {"2.125rem": "1.5rem"},
        {"line-height: 1.4": "line-height: 1.8"},
        {"font-weight: 700": "font-weight: 400"},
        {"2px solid": "6px solid"},
        {"rgb(176, 58, 46)": "rgb(120, 90, 46)"},
        {"0 0 9px": "0 0 0"},
    ],
    ids=str,
)
def test_a_value_is_written_back_as_its_author_wrote_it(page, project, fault):
    true = page(fault)
    assert fit("index.html", "reference.png", write=True).comparison.verdict == "same"
    assert (project / "css/site.css").read_text() == true


def test_a_width_is_found_from_where_the_lines_break(page, project):
    text = (
        f"<p class=story>{' '.join(f'word{n * 37 % 101}' + 'ab' * (n % 4) for n in range(60))}</p>"
    )
    page({"470px": "330px"}, ".story { width: 470px }", page.html.split("<header>")[0] + text)
    [found] = compared().styles
    assert (found.property, abs(int(found.wanted[:-2]) - 470) < 15) == ("width", True)


def test_the_map_serves_a_copy_of_the_render_after_the_page_is_gone(page, project):
    page({"gap: 26px": "gap: 50px"})
    render("index.html", "render.png")
    (project / "css/site.css").unlink()
    (project / "render.png").rename("copy.png")
    assert [style.property for style in compare("reference.png", "copy.png").styles] == ["gap"]


def test_a_reference_may_show_only_the_top(page):
    page({"padding: 31px": "padding: 52px", "#ece7dc": "#888"}, size=(720, 230))
    result = compared()
    assert ([style.selector for style in result.styles], result.regions) == (["header"], ())


def test_something_missing_is_named_and_no_margin_makes_up_for_it(page):
    page({'<p class="lead">Brass lamps, mended and made by hand</p>': ""})
    result = compared()
    assert [(r.changes, r.element) for r in result.regions] == [(("missing",), "header")]
    assert result.styles == ()


def test_something_extra_is_named_and_no_margin_makes_up_for_it(page):
    page({"</h1>": "</h1><div class=sale>Everything must go this weekend</div>"})
    result = compared()
    assert [(r.changes, r.element) for r in result.regions] == [(("extra",), "div.sale")]
    assert result.styles == ()


def test_a_weight_is_written_in_the_sheets_own_words(page, project):
    true = page(
        {"h2 { margin: 0; font-weight: bold": "h2 { margin: 0; font-weight: 400"},
        page.css.replace("700", "bold") + "footer { font-weight: bold }",
    )
    fit("index.html", "reference.png", write=True)
    assert (project / "css/site.css").read_text() == true


def test_the_background_of_an_empty_page_is_found(page):
    page({"#123456": "#654321"}, "body { background: #123456 }", page.html.split("<header>")[0])
    assert [style.wanted for style in compared().styles] == ["#123456"]


def test_what_follows_a_tall_missing_section_is_still_fitted(page):
    section = "<div style='height: 600px; background: teal'></div>"
    html = page.html.replace("<main>", section + "<main>")
    page({section: "", "gap: 26px": "gap: 50px"}, html=html, size=(720, 1150))
    result = compared()
    assert [style.wanted for style in result.styles] == ["26px"]
    assert [region.changes for region in result.regions] == [("missing",)]


def test_words_below_the_reference_are_not_taken_for_their_repeats_above(page):
    card = page.html[page.html.index("<main>") : page.html.index("<footer>")]
    page({"gap: 26px": "gap: 50px"}, html=page.html + card * 2, size=(720, 480))
    result = compared()
    assert ([style.wanted for style in result.styles], result.regions) == (["26px"], ())


def test_a_fit_after_a_comparison_does_not_search_again(page):
    page({"gap: 26px": "gap: 50px"})
    compared()
    steps = []
    assert "gap: 26px" in fit("index.html", "reference.png", progress=steps.append).diff
    assert steps == []


def test_a_gap_that_no_value_sets_is_reported_and_no_rule_is_added(page, project):
    page(
        {"footer { margin-top: 23px }": ""},
        page.css.replace("37px 40px", "0.25in 40px") + "footer { margin-top: 23px }",
    )
    before = (project / "css/site.css").read_text()
    [region] = fit("index.html", "reference.png", write=True).comparison.regions
    assert "+23 px of space above footer" in str(region)
    assert (project / "css/site.css").read_text() == before


def test_a_correct_page_gets_no_edit_from_a_jpeg_or_a_scaled_picture(page):
    page(size=(1440, 1120), pixel_ratio=2)
    Pillow.open("reference.png").convert("RGB").resize((720, 560)).save("small.jpg", quality=60)
    found = fit("index.html", "small.jpg")
    assert (found.diff, found.comparison.verdict) == ("", "same")


def test_a_fault_is_found_in_a_jpeg(page):
    page({"gap: 26px": "gap: 50px", "#2b6f77": "#3b8f57"})
    Pillow.open("reference.png").convert("RGB").save("shot.jpg", quality=70)
    assert [style.property for style in compared("shot.jpg").styles] == ["--accent", "gap"]


def test_the_pixel_ratio_is_found(page):
    page({"gap: 26px": "gap: 50px"}, size=(1440, 1120), pixel_ratio=2)
    result = compared()
    assert [style.wanted for style in result.styles] == ["26px"]
    assert "pixel ratio of 2" in str(result)


def test_the_height_of_the_window_is_not_a_fault(page, write):
    hero = "header { height: 60vh; display: grid; align-content: center } footer { height: 900px }"
    page(css=page.css + hero.replace("60vh", "540px"), size=(720, 1400))
    write("css/site.css", page.css + hero)
    assert compared().verdict == "same"


def test_another_page_is_unaligned_and_gets_no_edit(page, write):
    page()
    write(
        "index.html",
        page.html.split("<header>")[0]
        + "<h1>Quite unrelated words</h1>"
        + "<p>Nothing here resembles anything</p>" * 4,
    )
    found = fit("index.html", "reference.png")
    assert (found.diff, found.comparison.verdict) == ("", "unaligned")


def test_free_and_ignore_narrow_the_search(page):
    page({"gap: 26px": "gap: 50px", "#ece7dc": "#888888"})
    diff = fit("index.html", "reference.png", free=["footer"]).diff
    assert ("#ece7dc" in diff, "gap" in diff) == (True, False)
    assert [s.property for s in compared(ignore=[[0, 380, 720, 560]]).styles] == ["gap"]
    with pytest.raises(InputError, match=r"'\.prise'.*\.price"):
        fit("index.html", "reference.png", free=[".prise"])


def test_styles_in_the_page_and_files_from_windows_keep_every_other_byte(page, write, project):
    html = page.html.replace(
        "<footer>",
        '<style>\n/* é */\nfooter { padding-left: 71px }</style><footer style="color: #703070">',
    )
    page(html=html)
    windows = {"index.html": html, "css/site.css": page.css}
    windows = {n: b"\xef\xbb\xbf" + t.replace("\n", "\r\n").encode() for n, t in windows.items()}
    write(
        "index.html", windows["index.html"].replace(b"71px", b"30px").replace(b"703070", b"207020")
    )
    write("css/site.css", windows["css/site.css"].replace(b"26px", b"50px"))
    fit("index.html", "reference.png", write=True)
    assert {name: (project / name).read_bytes() for name in windows} == windows


def test_nested_imported_and_conditional_rules_are_told_apart(page, write, project):
    inner = (
        "@media (max-width: 9px) { main { gap: 1px } } main { gap: 26px; .card { padding: 25px } }"
    )
    write("css/inner.css", inner)
    page(css='@import "inner.css";' + page.css.replace("gap: 26px;", ""))
    write("css/inner.css", inner.replace("26px", "44px").replace("25px", "11px"))
    fit("index.html", "reference.png", write=True)
    assert (project / "css/inner.css").read_text() == inner


def test_generated_css_is_left_to_the_model(page, write, project):
    page({"gap: 26px": "gap: 50px"})
    write("css/site.scss", "main { gap: $gap }")
    found = fit("index.html", "reference.png", write=True)
    assert "gap: 50px" in (project / "css/site.css").read_text()
    assert "change them at their source" in str(found)
    assert "main: gap 50 -> 26px (css/site.css)" in str(found)


def test_one_wrong_digit_shows_against_a_jpeg(page):
    page({"$148": "$143"})
    Pillow.open("reference.png").convert("RGB").save("reference.jpg", quality=90)
    [region] = compared("reference.jpg").regions
    assert "$143" in str(region)


@pytest.mark.parametrize("thumb", ["#c1c1c1", "#f1f1f1"], ids=["with a thumb", "blank"])
def test_a_scrollbar_in_the_reference_is_not_blamed_on_a_style(page, thumb):
    page()
    framed = Pillow.new("RGB", (735, 560), "#f1f1f1")
    framed.paste(Pillow.open("reference.png"))
    framed.paste(thumb, (722, 20, 733, 200))
    framed.save("reference.png")
    assert compared().verdict == "same"


def test_the_width_of_narrow_columns_is_found_and_not_mimicked(page):
    words = " ".join(f"w{n * 37 % 301}" + "ab" * (n % 4) + "xyz"[n % 3] for n in range(200))
    html = f"{page.html.split('<header>')[0]}<p class=story>{words}</p>"
    css = ".story { width: 540px; column-count: 3; font: 15px sans-serif }"
    page({"540px": "700px"}, css, html)
    assert [(style.property, style.wanted) for style in compared().styles] == [("width", "540px")]


def test_a_sheet_without_leading_zeros_gets_none(page):
    page({".75rem": "2rem"}, page.css + "h1 { padding: .5rem .75rem .25rem }")
    assert [style.wanted for style in compared().styles] == [".5rem .75rem .25rem"]


def test_a_thick_border_inside_a_fixed_size_becomes_a_thin_one(page):
    css = (
        "i { display: inline-block; box-sizing: border-box; width: 60px; height: 48px; margin: 8px;"
    )
    html = page.html.replace("<main>", "<i></i>" * 6 + "<main>")
    page({"1px solid": "4px solid"}, f"{page.css}{css} border: 1px solid #888 }}", html)
    assert [style.wanted for style in compared().styles] == ["1px solid #888"]


def test_small_faults_are_found_in_a_jpeg_of_this_browsers_picture(page, project):
    true = page({"2px solid": "3px solid", "0 0 9px": "0 0 11px", "color: white": "color: #ddd"})
    Pillow.open("reference.png").convert("RGB").save("shot.jpg", quality=80)
    fit("index.html", "shot.jpg", write=True)
    assert (project / "css/site.css").read_text() == true.replace("white", "#fff")


def test_a_tables_width_and_the_padding_of_its_cells_are_told_apart(page, project):
    names = ["wick", "storm lantern", "copper hook and chain", "lens", "deck oil"]
    rows = (f"<tr><td>{4021 + 317 * n}<td>{name}<td>{names[n - 2]}" for n, name in enumerate(names))
    table = f"<table><tr><th>Number<th>Item<th>Comes with{''.join(rows)}</table>"
    css = """table { width: 640px; border-collapse: collapse; font: 15px sans-serif }
    th { padding: 6px 24px; border: 1px solid #999; font-size: 13px }
    td { padding: 5px 10px; border: 1px solid #999 }"""
    faults = {"640px": "448px", "5px 10px": "5px 20px", "6px 24px": "2px 24px", "13px": "17px"}
    page(faults, css, page.html.split("<header>")[0] + table)
    fit("index.html", "reference.png", write=True)
    assert (project / "css/site.css").read_text() == css


def test_a_window_as_tall_as_the_page_is_not_a_fault(page, write):
    bar = "aside { position: fixed; top: 0; right: 0; width: 39px; height: 100vh; background: red }"
    css = f"{page.css}footer {{ height: 1200px }}{bar}"
    page(css=css.replace("100vh", "1700px"), html=page.html + "<aside></aside>", size=(720, 1700))
    write("css/site.css", css)
    assert compared().verdict == "same"


def test_one_of_several_gaps_that_another_browser_changes_is_no_fault(page):
    words = "Harbour lantern", "Storm warning", "Cabin lighting", "Brass fittings", "Ordinary oil"
    rows = (f"<div>{w}</div><canvas height=2{n} width=9></canvas>" for n, w in enumerate(words))
    html = (
        page.html[: page.html.index("<header")]
        + "".join(rows)
        + "<div>Thursday afternoon</div><p>Workshop visits welcome</p><div>Closed otherwise</div>"
    )
    css = "body { font-family: sans-serif } canvas { display: block } p { margin-top: 30px }"
    faults = {f"height=2{n}": f"height={3 + 2 * n}" for n in range(3)} | {"top: 30px": "top: 18px"}
    page(faults, css, html, size=(1440, 1120), pixel_ratio=2)
    Pillow.open("reference.png").resize((720, 560), Pillow.LANCZOS).save("reference.png")
    assert not fit("index.html", "reference.png").diff
