import hashlib
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image as Pillow

from helpers import flat
from solpi import SolpiError
from solpi.config.loader import load
from solpi.core.content import images_of, text_of
from solpi.hosts.loop.start import start_agent
from solpi.testing import ScriptedModel, call
from solpi.toolkit import disk
from solpi_visual import RenderError, compare, fit, render
from solpi_visual.pages import browser

GAP = {"gap: 26px": "gap: 50px"}


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def server(project):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=project)) as running:
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def colours(name):
    return {colour for _, colour in Pillow.open(name).convert("RGB").getcolors(10**6)}


def test_a_page_is_drawn_whole_with_its_scripts_run_and_its_animations_ended(write):
    write(
        "a.html",
        """<style>@keyframes in { to { background: lime } } body { margin: 0 }
        div { height: 1000px; animation: in 60s forwards }</style><div></div>
        <script>fetch("/h.txt").then(r => r.text()).then(h => document.body.style.height = h)
        </script>""",
    )
    write("h.txt", "1500px")
    assert render("a.html", "a.png").size == (1280, 1500)
    assert colours("a.png") == {(0, 255, 0), (255, 255, 255)}
    assert render("a.html", "a.png", size=(600, 400), pixel_ratio=2).size == (600, 400)


def test_a_file_reads_the_project_and_nothing_outside(write, project):
    secret = write("../secret.png", flat(colour="red").data).resolve()
    (project / "link.png").symlink_to(secret)
    write("img/own.png", flat(colour="blue").data)
    names = [
        "../img/own.png",
        "../../secret.png",
        "..%2f..%2fsecret.png",
        "/link.png",
        secret.as_uri(),
        secret,
    ]
    write("site/a.html", "".join(f'<img src="{n}"><iframe src="{n}"></iframe>' for n in names))
    assert "link.png was not found" in render("site/a.html", "a.png").problems
    assert ((0, 0, 255) in colours("a.png"), (255, 0, 0) in colours("a.png")) == (True, False)


def test_a_page_that_never_answers_runs_out_of_time(write):
    with pytest.raises(RenderError, match="did not answer within 3 s"):
        render(write("a.html", "<script>for (;;);</script>"), "a.png", timeout=3)
    assert render(write("a.html", "fine"), "a.png").size == (1280, 800)


def test_what_is_not_installed_is_named_with_its_mend(write, monkeypatch):
    monkeypatch.setenv("SOLPI_CHROMIUM", "/no/chromium")
    with pytest.raises(SolpiError, match=r"/no/chromium was not found.*apt install chromium"):
        render(write("a.html", ""), "a.png")
    monkeypatch.setattr(browser, "find_spec", lambda name: None)
    with pytest.raises(SolpiError, match="pip install"):
        render("a.html", "a.png")


def test_a_url_is_fitted_in_the_files_that_its_server_sends(page, server, project):
    true = page(GAP)
    assert fit(f"{server}/index.html", "reference.png", write=True).written
    assert (project / "css/site.css").read_text() == true
    with pytest.raises(RenderError, match="status 404"):
        render(f"{server}/absent", "a.png")


def test_comparing_asks_the_server_for_nothing(page, server, project, monkeypatch):
    page(GAP)
    render(f"{server}/", "render.png", size=(720, 440))
    asked = []
    monkeypatch.setattr(Quiet, "do_GET", lambda handler: asked.append(handler.path))
    assert ([s.wanted for s in compare("reference.png", "render.png").styles], asked) == (
        ["26px"],
        [],
    )


def test_styles_that_a_script_makes_are_returned_for_the_model(page, project):
    made = """<script>document.body.append(style = document.createElement("style"));
        style.sheet.insertRule("main { gap: 33px }"); style.dataset.viteDevId = "a.scss"</script>"""
    page({"33px": "60px"}, html=page.html + made)
    found = fit("index.html", "reference.png", write=True)
    assert str(found).startswith("These rules are not plain CSS")
    assert "main: gap 60 -> 33px (a.scss)" in str(found)
    assert not found.written


@pytest.mark.parametrize("served", [False, True], ids=["file", "url"])
def test_a_session_opens_with_the_causes_and_can_fit_and_undo(page, solpi, project, server, served):
    true = page(GAP)
    solpi(
        "init", "--scene", f"{server}/" if served else "index.html", "--reference", "reference.png"
    )
    edit = call("edit", path="css/site.css", edits=[{"old": "50px", "new": "26px"}])
    model = ScriptedModel(call("fit"), call("undo"), edit, "Done.")
    start_agent(load("solpi.yaml"), model, project).run("Go.")
    opening, fitted, undone, edited = (request.items[-1] for request in model.requests)
    assert ("main: gap 50 -> 26px" in text_of([opening]), list(images_of(opening))) == (True, [])
    assert ["same: the page" in text_of([each]) for each in (fitted, undone, edited)] == [
        True,
        False,
        True,
    ]
    assert "fixed main gap" in fitted.parts[-1].shown
    assert (project / "css/site.css").read_text() == true


def test_a_name_that_no_file_can_have_is_one_failed_request(write):
    problems = render(write("a.html", f'<img src="{"A" * 300}">'), "a.png", timeout=30).problems
    assert "AAAA" in problems[0]


def test_files_that_only_a_retina_screen_loads_are_no_difference(page, write):
    write("small.png", flat(colour="blue").data)
    write("sharp.png", flat(colour="red").data)
    picture = '<img width=90 height=60 srcset="small.png 1x, sharp.png 2x">'
    page(html=page.html + picture, size=(1440, 1200), pixel_ratio=2)
    assert str(fit("index.html", "reference.png").comparison).startswith("same")
    render("index.html", "render.png", size=(1440, 1200))
    assert "--pixel-ratio 2" in str(compare("reference.png", "render.png"))


def test_each_project_has_its_own_map_of_the_same_picture(page, project, monkeypatch):
    page(GAP)
    other = shutil.copytree(project, project.parent / "other")
    (other / "css/site.css").write_text("\n" + (other / "css/site.css").read_text())
    for folder in (project, other):
        monkeypatch.chdir(folder)
        render("index.html", "render.png", size=(720, 560))
    monkeypatch.chdir(project)
    assert compare("reference.png", "render.png").styles[0].line == 6


def test_a_map_is_stored_once_and_serves_another_folder_too(page, project, monkeypatch):
    page(GAP)
    render("index.html", "render.png", size=(720, 560))
    name = hashlib.sha256((project / "render.png").read_bytes()).hexdigest()
    assert len(list(disk.home().glob(f"cache/maps/{name}*"))) == 1
    monkeypatch.chdir(project / "css")
    assert compare("../reference.png", "../render.png").styles[0].wanted == "26px"
