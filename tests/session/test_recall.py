from contextlib import closing

import pytest
from hypothesis import given, strategies as st

from helpers import flat
from solpi.session.excerpts import paginate
from solpi.session.store import StoredSession


@pytest.fixture
def put():
    with closing(StoredSession.create()) as session:
        yield session.blobs.put


@given(st.text(), st.integers(8, 40))
def test_pages_join_to_the_text_and_split_no_character(text, size):
    data = text.encode()
    pages = [paginate(data, n + 1, size).data for n in range(paginate(data, 1, size).count)]
    assert "".join(page.decode() for page in pages) == text
    assert max(map(len, pages)) <= size


def test_the_command_gives_exact_bytes_by_page_range_or_search(solpi, put):
    data = b"".join(b"line %d \xff\0\r\n" % n for n in range(1, 3001))
    handle = put(data)
    assert solpi("recall", handle, "--all").data == data
    assert solpi("recall", handle, "--lines", "2:3").data == b"line 2 \xff\0\r\nline 3 \xff\0\r\n"
    assert solpi("recall", handle, "--query", "LINE 2999").data == b"2999: line 2999 \xff\0\n"
    first, second = solpi("recall", handle), solpi("recall", handle, "--page", 2)
    assert data.startswith(first.data + second.data)
    assert "page 1 of 4" in first.err


def test_a_search_in_one_long_line_shows_the_match(solpi, put):
    found = solpi("recall", put(b"a" * 30_000 + b"needle" + b"b" * 30_000), "--query", "needle").out
    assert "aneedleb" in found
    assert len(found) < 500


def test_an_image_comes_back_whole(solpi, put):
    assert solpi("recall", put(flat().data)).data == flat().data


@pytest.mark.parametrize(
    "args", [["../../etc"], ["obs_" + "0" * 16], ["", "--lines", "9:2"], ["", "--page", "7"]]
)
def test_bad_requests_exit_2(solpi, put, args):
    assert solpi("recall", args[0] or put(b"one line"), *args[1:]).code == 2
