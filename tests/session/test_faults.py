"""Break the storage in every way, and lose nothing that was acknowledged."""

import errno
import itertools
import os
import time
from contextlib import closing, suppress

import pytest

from helpers import exchange, flat, handle_in, pipeline_of
from solpi import Part
from solpi.config.loader import load
from solpi.core.content import text_of
from solpi.core.pricing import Prices, Tariff
from solpi.core.transcript import User
from solpi.session.records import Added, Edited, Note
from solpi.session.store import Session, StoredSession

SMALL_WINDOW = Tariff(overrides=Prices(window=3000))


def busy(session, rounds=6):
    """A session with an image, a receipt and a rewrite."""
    pipeline = load("default").start(session, tariff=SMALL_WINDOW)
    pipeline.add(User("Go."))
    exchange(pipeline, Part("A picture.", flat()))
    exchange(pipeline, Part("step\n" * 900 + "error: x", exit_code=1, failed=True))
    for n in range(rounds):
        exchange(pipeline, f"text {n} " * 250, command=f"cat {n}.txt")
        pipeline.request()
    return pipeline


@pytest.fixture
def stored():
    with closing(StoredSession.create()) as session:
        busy(session)
    assert any(isinstance(record, Edited) for record in session.records)
    return session


def test_a_log_cut_at_any_byte_opens_with_every_whole_record(monkeypatch):
    with closing(StoredSession.create()) as session:
        exchange(pipeline_of(session=session), Part("é\u2028", flat()))
    log = session.path / "log.jsonl"
    whole = log.read_bytes()
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    for size in range(whole.index(b"\n") + 1, len(whole)):
        log.write_bytes(whole[:size])
        with closing(StoredSession(session.path)) as cut:
            assert cut.records == session.records[: whole.count(b"\n", 0, size) - 1]


def test_whichever_write_fails_the_session_opens_whole_and_goes_on(monkeypatch, solpi):
    for doomed in itertools.count():
        calls = itertools.count()

        def fsync(descriptor, calls=calls, doomed=doomed):
            if next(calls) == doomed:
                raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(os, "fsync", lambda descriptor: None)
        with closing(StoredSession.create()) as session:
            monkeypatch.setattr(os, "fsync", fsync)
            with suppress(OSError):
                busy(session)
            if (written := next(calls)) > doomed:
                session.append(Note("test", "the disk has room again"))
        if written <= doomed:
            break
        with closing(StoredSession(session.path)) as reopened:
            assert reopened.records == session.records
    assert doomed > 20
    assert solpi("sessions", "verify").code == 0


def test_a_kill_during_a_rewrite_leaves_the_view_before_or_after_it(stored):
    log = stored.path / "log.jsonl"
    whole = log.read_bytes()
    start = whole.rindex(b"\n", 0, whole.index(b'"edited"')) + 1
    log.write_bytes(whole[: start + 200])
    with closing(StoredSession(stored.path)) as session:
        pipeline = load("default").start(session, tariff=SMALL_WINDOW)
        assert pipeline.history.items == [r.item for r in session.records if isinstance(r, Added)]
        assert "summed up" in text_of(pipeline.request().items)


@pytest.mark.parametrize(
    "harm",
    [lambda path: path.write_bytes(path.read_bytes().replace(b"t", b"T") + b"!\n"), os.remove],
)
def test_verify_finds_each_damaged_or_missing_file(stored, solpi, harm):
    assert solpi("sessions", "verify").code == 0
    named = (stored.path / "log.jsonl").read_text()
    blobs = [blob for blob in stored.path.glob("blobs/*") if blob.name[:16] in named]
    assert len(blobs) > 2
    for path in blobs + [stored.path / "log.jsonl"] * (harm is not os.remove):
        good = path.read_bytes()
        harm(path)
        assert solpi("sessions", "verify", "last").code == 1, path
        path.write_bytes(good)


def test_prune_spares_what_is_live_and_what_that_refers_to(stored, solpi, state):
    with closing(StoredSession.create()) as unneeded:
        unneeded.blobs.put(b"x" * 9999)
    with closing(StoredSession.create()) as live:
        handle = handle_in((stored.path / "log.jsonl").read_text())
        exchange(pipeline_of(session=live), f"see {handle}")
        assert solpi("sessions", "prune", "--json").json["removed"] == []
        pruned = solpi("sessions", "prune", "--older-than", 0, "--json").json
    assert (pruned["removed"], pruned["bytes"] > 9999) == ([unneeded.id], True)
    assert solpi("recall", handle).code == 0


def test_prune_spares_an_old_original_whose_handle_was_just_given_out_again(solpi, state):
    def handle():
        return Session.with_stored_blobs("reduce").blobs.put(b"a log")

    handle()
    os.utime(next(state.glob("sessions/reduce/blobs/*")), (0, time.time() - 40 * 86_400))
    given = handle()
    solpi("sessions", "prune")
    assert solpi("recall", given).out == "a log"
