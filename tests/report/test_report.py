import os
import re
import shutil
import subprocess
from contextlib import closing

import pytest

from helpers import exchange
from solpi import Part, Reply, User
from solpi.config.loader import load
from solpi.session.store import StoredSession

NASTY = "</pre><img src=x onerror=alert(1)><script>document.title='owned'</script>\x1b[2J"


def test_a_long_session_gives_a_small_page_in_which_text_stays_text(solpi, project, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    with closing(StoredSession.create()) as session:
        pipeline = load("default").start(session)
        pipeline.add(User(NASTY))
        for n in range(1000):
            log = Part(f"step {n}\n" * 500 + f"error: {NASTY}", exit_code=1, failed=True)
            exchange(
                pipeline,
                log if n % 2 else f"{NASTY}\n" * 30,
                command=f"make {NASTY}" if n % 2 else "cat a",
            )
            pipeline.request()
        pipeline.add(Reply(NASTY))
    solpi("report", "last", "-o", "r.html")
    page = (project / "r.html").read_text()
    assert (page.count("<script>"), page.count("<img"), len(page) < 2_000_000) == (1, 0, True)
    assert all(
        text in page for text in ("it pays", "after reduce", "after compact", "&lt;script&gt;")
    )
    assert "\x1b" not in solpi("sessions", "list").out + solpi("sessions", "show", "last").out


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser_the_demos_slider_moves_and_nothing_is_fetched(solpi, write, project):
    page = (project / solpi("demo", "d", "--json").json["report"]).read_text()
    assert not re.search(r"""(src|href)="(?!data:)|url\("(?!data:)""", page)
    # The frame's own policy still binds the report; the script that works it stands outside.
    write(
        "outer.html",
        """
        <iframe src="d/report.html" onload="
          const page = this.contentDocument, slider = page.querySelector('input');
          slider.value = 20;
          slider.dispatchEvent(new Event('input', {bubbles: true}));
          const clip = getComputedStyle(page.querySelector('.reference')).clipPath;
          document.body.textContent = clip + ' ' + page.images[0].naturalWidth"></iframe>
        """,
    )
    quiet = (
        "--disable-background-networking --disable-component-update --disable-sync --no-first-run"
    )
    options = ["--headless", "--disable-gpu", "--allow-file-access-from-files", *quiet.split()]
    options += [f"--user-data-dir={project}/profile", *["--no-sandbox"] * (os.geteuid() == 0)]
    shown = subprocess.run(
        ["chromium", *options, "--dump-dom", (project / "outer.html").as_uri()],
        capture_output=True,
        text=True,
    )
    assert re.search(r"inset\(0px 80% 0px 0px\) 640", shown.stdout)


def test_it_replaces_only_its_own_reports(solpi, write, save):
    save(
        [
            {"type": "user", "message": {"content": "Go."}},
            {"type": "assistant", "message": {"content": "Done."}},
        ],
        "index.jsonl",
    )
    page = write("index.html", "<title>solpi: my own page</title>")
    assert (solpi("report", "index.jsonl").code, "my own" in page.read_text()) == (2, True)
    page.unlink()
    assert [solpi("report", "index.jsonl").code for _ in range(2)] == [0, 0]
