"""Which place in which file a style is written back to."""

import pytest

from solpi_visual.pages.origins import Origins
from solpi_visual.pages.project import ORIGIN, is_plain

RULE = "h1 { color: red }"


def test_only_live_styles_count_and_in_their_order():
    dead = f"<!-- <style>{RULE}</style> --><template><style>{RULE}</style></template>"
    live = f"<style>{RULE} p {{}}</style>\n<style>{RULE}</style>\n<style>{RULE}</style>"
    origins = Origins({"a.html": f"{dead}\n{live}".encode()}, ORIGIN + "a.html")
    assert [origins.sheet(RULE, "").first_line for _ in range(2)] == [3, 4]
    assert origins.sheet(RULE, "").start is None


def test_an_attribute_in_a_comment_or_a_script_does_not_count():
    tag = '<b style="top: 1px">'
    html = f"<!-- {tag} -->\n<script>a = '{tag}'</script>\n{tag}"
    assert Origins({"a.html": html.encode()}, ORIGIN).attribute("top: 1px").first_line == 3


@pytest.mark.parametrize(
    ("url", "name", "written"),
    [
        ("http://127.0.0.1/a.css", "new/a.css or old/a.css", False),
        ("http://127.0.0.1/old/a.css", "old/a.css", True),
    ],
)
def test_of_two_equal_files_neither_is_guessed(url, name, written):
    sources = dict.fromkeys(["new/a.css", "old/a.css"], RULE.encode())
    sheet = Origins(sources, "http://127.0.0.1/").sheet(RULE, url)
    assert (sheet.name, sheet.start is not None) == (name, written)


@pytest.mark.parametrize(
    ("name", "text", "page", "plain"),
    [
        ("css/own.css", "", "index.html", True),
        ("css/main.min.css", "", "index.html", False),
        ("out.css", "/*! tailwindcss v4 */", "index.html", False),
        ("dist/own.css", "", "index.html", False),
        ("dist/own.css", "", "dist/index.html", True),
    ],
)
def test_what_a_build_makes_is_not_written(write, project, name, text, page, plain):
    write("scss/main.scss", "")
    assert is_plain(project / name, text.encode(), project, project / page) == plain
