"""A small page with known answers."""

import shutil

import pytest

from solpi_visual import render

HTML = """\
<!doctype html>
<link rel="stylesheet" href="css/site.css">
<header><h1>Harbour Lantern Works</h1><p class="lead">Brass lamps, mended and made by hand</p></header>
<main>
  <section class="card"><h2>Storm lantern</h2><p class="price">$148 each</p>
    <p>Burns through any weather for eleven hours on a single filling of ordinary oil.</p></section>
  <section class="card"><h2>Cabin light</h2><p class="price">$96 each</p>
    <p>Hangs level in a rolling boat, and throws enough light to read charts under.</p></section>
</main>
<footer>Workshop visits every Thursday afternoon</footer>
"""
CSS = """\
:root { --accent: #2b6f77; }
body { margin: 0; font-family: sans-serif; color: #222831; line-height: 1.4; }
header { padding: 31px 40px; background: var(--accent); color: white; }
h1 { margin: 0 0 9px; font-size: 2.125rem; }
.lead { margin: 0; }
main { display: flex; gap: 26px; padding: 37px 40px; }
.card { flex: 1; padding: 18px; border: 2px solid #c9b48a; border-radius: 14px; }
h2 { margin: 0; font-weight: 700; }
.price { font-size: 29px; margin: 6px 0; color: rgb(176, 58, 46); }
footer { padding: 12px 40px; background: #ece7dc; }
"""


@pytest.fixture(autouse=True)
def _needs_a_browser():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")


@pytest.fixture
def page(write):
    """Writes the page with `faults`, and returns the true CSS, which reference.png shows."""

    def page(faults=(), css=CSS, html=HTML, size=(720, 440), **options):
        files = {"index.html": html, "css/site.css": css}
        for name, text in files.items():
            write(name, text.encode())
        render("index.html", "reference.png", size=size, **options)
        for old, new in dict(faults).items():
            [name] = [name for name, text in files.items() if text.count(old) == 1]
            files[name] = files[name].replace(old, new)
            write(name, files[name].encode())
        return css

    page.html, page.css = HTML, CSS
    return page
