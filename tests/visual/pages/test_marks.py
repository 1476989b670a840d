"""What is seen of a page: inside fields, components and frames, and not under other things."""

import pytest

from solpi_visual import fit

FORM = """<form><input placeholder="Family name"> <input value="Quay Street">
<select><option>Polished brass</select> <textarea>Leave it next door</textarea></form>"""
FIELDS = """
input, select, textarea { box-sizing: border-box; width: 160px; height: 60px; vertical-align: top }
input { padding: 0 14px }
select { padding-left: 22px }
textarea { padding-top: 11px }
"""
BADGE = (
    "<style>p { margin: 0; padding: 17px 40px; color: #803010 }</style><p><slot></slot> left</p>"
)
COMPONENT = f"""<template id=badge>{BADGE}</template>
<x-badge>Seven lanterns</x-badge><x-badge>Twelve wicks</x-badge>
<script>
for (const host of document.querySelectorAll("x-badge"))
  host.attachShadow({{ mode: "closed" }}).append(badge.content.cloneNode(true));
</script>"""


def fitted(project, name="css/site.css"):
    found = fit("index.html", "reference.png", write=True)
    assert found.comparison.verdict == "same", str(found)
    return (project / name).read_text()


def test_the_padding_of_fields_is_found_from_their_text(page, project):
    faults = {"0 14px": "0 30px", "left: 22px": "left: 8px", "top: 11px": "top: 24px"}
    true = page(faults, page.css + FIELDS, page.html.replace("<main>", FORM + "<main>"))
    assert fitted(project) == true


def test_a_components_template_is_fitted_for_all_its_instances(page, project):
    html = page.html.replace("<main>", COMPONENT + "<main>")
    page({"17px": "6px", "#803010": "#106080"}, html=html)
    assert fitted(project, "index.html") == html


def test_a_frame_of_the_same_site_is_fitted(page, project, write):
    inner = "<style>h3 { margin: 23px 50px }</style><h3>Opening hours</h3><p>Thursday until dusk"
    write("hours.html", inner)
    frame = "<iframe src=hours.html width=500 height=130></iframe>"
    page({"gap: 26px": "gap: 50px"}, html=page.html.replace("<main>", frame + "<main>"))
    write("hours.html", inner.replace("23px", "9px"))
    assert fitted(project, "hours.html") == inner


@pytest.mark.parametrize(
    "hiding",
    [
        "aside { position: fixed; inset: 380px 45% 0 0; overflow: hidden; background: #eee }",
        "aside { position: absolute; top: 0; left: 340px; width: 380px; height: 9px;"
        " overflow: hidden }",
    ],
    ids=["covered", "cut off"],
)
def test_words_that_are_not_seen_are_not_looked_for(page, project, hiding):
    words = " ".join(f"w{n * 37 % 301}" + "ab" * (n % 4) for n in range(260))
    html = f"{page.html}<p>{words}</p><aside>{words[::-1]}</aside>"
    true = page({"padding: 31px": "padding: 52px"}, page.css + hiding, html)
    assert fitted(project) == true
