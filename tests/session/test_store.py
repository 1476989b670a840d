from contextlib import closing

import pytest

from helpers import exchange, flat, handle_in, pipeline_of
from solpi import Part, SolpiError
from solpi.session.blobs import find
from solpi.session.records import Note
from solpi.session.store import StoredSession


@pytest.fixture
def stored():
    with closing(StoredSession.create()) as session:
        pipeline = pipeline_of(session=session)
        exchange(pipeline, Part("line\u2028é", flat()))
        exchange(pipeline, "x\n" * 40_000)
    return pipeline


def reopened():
    with closing(StoredSession.open("last")) as session:
        return session


def test_a_reopened_session_gives_the_same_request(stored):
    assert reopened().records == stored.session.records
    assert pipeline_of(session=reopened()).request() == stored.request()


def test_only_the_owner_can_read_it(stored, state):
    assert not [path for path in state.rglob("*") if path.stat().st_mode & 0o077]


def test_a_torn_last_line_is_set_aside(stored):
    log = stored.session.path / "log.jsonl"
    log.write_bytes(log.read_bytes() + b'{"crc":1,"rec')
    with closing(StoredSession.open("last")) as session:
        session.append(Note("a", "b"))
    assert reopened().records == [*stored.session.records, Note("a", "b")]
    assert [path.read_bytes() for path in log.parent.glob("torn-*")] == [b'{"crc":1,"rec']


def test_damage_elsewhere_is_reported_with_its_line(stored):
    log = stored.session.path / "log.jsonl"
    log.write_bytes(log.read_bytes().replace(b"Do the task", b"Do the tusk"))
    with pytest.raises(SolpiError, match=r"log.jsonl:3 is damaged"):
        reopened()


def test_a_damaged_blob_is_never_returned(stored):
    for blob in (stored.session.path / "blobs").iterdir():
        blob.write_bytes(b"other")
    with pytest.raises(SolpiError, match="damaged"):
        find(handle_in(stored.history.items[-1].parts[0].text))


def test_a_newer_format_is_refused_untouched(stored):
    log = stored.session.path / "log.jsonl"
    log.write_bytes(b'{"format":99}\nwho knows')
    with pytest.raises(SolpiError, match="upgrade solpi"):
        reopened()
    assert log.read_bytes().endswith(b"who knows")


def test_there_is_one_writer():
    with closing(StoredSession.create()), pytest.raises(SolpiError, match="in use"):
        reopened()
