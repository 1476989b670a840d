"""The manual's examples work as they are written."""

import re

import pytest

from helpers import ROOT, flat

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, solpi, write):
    write("reference.png", flat().data)
    write("scene.svg", "<svg/>")
    write("scene.py", "")
    write("render.png", flat(colour="blue").data)
    write("docs/spec.md", "")
    text = page.read_text()
    for language, code in re.findall(r"```(yaml|python)\n(.*?)```", text, re.DOTALL):
        if language == "yaml":
            write("solpi.yaml", code)
            assert solpi("check", "--trust", "--json").json["problems"] == []
        else:
            exec(code, {"__name__": __name__})
            if "class Tail" in code:
                write("tail.py", code)
    for target in re.findall(r"]\(([^)#:]+)[#)]", text):
        assert (page.parent / target).exists()
