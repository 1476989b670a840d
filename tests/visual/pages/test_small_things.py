"""Faults that move few words or none, so that edges and pixels must find them."""

import pytest

from solpi_visual import fit

ICON = '<svg viewBox="0 0 10 10"><path d="M1 9 5 1 9 9z M3 4h4v5H3z"/></svg>'
SWITCH = """i { display: block; position: relative; width: 36px; height: 20px; background: #246 }
i::before { content: ""; position: absolute; top: 2px; width: 18px; height: 16px; background: tan }
"""
BUTTONS = """b { display: inline-block; margin: 4px; padding: 9px; border: 1px solid #d8dce4 }
b.chosen { border-color: #d0506a }"""


@pytest.mark.parametrize(
    ("markup", "css", "fault"),
    [
        ("<i></i>", SWITCH, {"height: 16px": "height: 14px"}),
        (ICON, "svg { position: absolute; width: 30px; height: 30px }", {"h: 30px": "h: 21px"}),
        ("<b>Wicks</b><b class=chosen>Chains</b><b>Hooks</b>", BUTTONS, {"#d0506a": "#d8dce5"}),
    ],
    ids=["a pseudo-element's size", "no edit that shows nothing", "an edge in another colour"],
)
def test_the_fault_is_restored_and_nothing_else_is_changed(page, project, markup, css, fault):
    true = page(fault, page.css + css, page.html.replace("<main>", markup + "<main>"))
    assert fit("index.html", "reference.png", write=True).comparison.verdict == "same"
    assert (project / "css/site.css").read_text() == true
