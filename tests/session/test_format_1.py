"""Sessions of the first release."""

import shutil
from contextlib import closing

import pytest

from helpers import ROOT, handle_in
from solpi import Digest, Notice, Result
from solpi.config.loader import load
from solpi.session import format_1
from solpi.session.log import LogReader
from solpi.session.records import Added, Attached, Edit, Edited, Note
from solpi.session.store import StoredSession


@pytest.fixture
def old(state):
    return shutil.copytree(ROOT / "tests" / "session" / "format-1", state / "sessions" / "old")


def test_a_session_of_format_1_opens_whole(solpi, old):
    assert solpi("sessions", "verify").code == solpi("report", "old").code == 0
    assert solpi("sessions", "show", "old", "--json").json["final"] == "Done."
    with closing(StoredSession.open("old")) as session:
        items = load("default").start(session).history.items
        originals = [session.blobs.get(handle_in(item.text)) for item in items[1:2]]
    assert len({type(record) for record in session.records}) == 12
    assert b"text 0 " * 250 in originals[0]
    assert [item.parts[-1].image for item in items if isinstance(item, Result)][-1].width == 40


def test_reading_changes_nothing_and_writing_upgrades_it_once(solpi, old):
    stored, records = (old / "log.jsonl").read_bytes(), LogReader(old).records()
    solpi("report", "old")
    assert (old / "log.jsonl").read_bytes() == stored
    StoredSession.open("old").close()
    assert (old / "log.jsonl").read_bytes().startswith(b'{"format":2}\n')
    assert LogReader(old).records() == records


def test_the_new_fields_are_inferred(old):
    records = LogReader(old).records()
    results = [r.item for r in records if isinstance(r, Added) and isinstance(r.item, Result)]
    [[watched]] = (record.parts for record in records if isinstance(record, Attached))
    [[edit]] = (record.edits for record in records if isinstance(record, Edited))
    assert [result.parts[0].shortened_by for result in results[:3]] == ["", "reduce", ""]
    assert (watched.saves_request, edit.items[0].digest.handle) == (True, "obs_4d20526cb24a6488")
    assert [r.kind for r in records if isinstance(r, Note)] == [None, "pin_dropped"]


def test_an_old_digest_gives_up_its_facts():
    lines = [
        "[solpi: steps folded; obs_recall obs_0123456789abcdef]",
        "summary: it works",
        "changed a.py, b.py",
        "bash make -> FAILED",
        "changed c.py -> [then_run:failed] make",
        "progress: pass 1",
        "answered: Done.",
    ]
    [record] = format_1.upgraded(
        [Edited((Edit("compact", 1, 9, (Notice("\n".join(lines)),)),), "")]
    )
    assert record.edits[0].items[0].digest == Digest(
        "obs_0123456789abcdef", ("it works",), ("pass 1",), ("Done.",), ("a.py", "b.py", "c.py")
    )
