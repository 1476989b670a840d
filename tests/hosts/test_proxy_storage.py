"""The agent goes on whatever happens to the proxy's storage."""

import errno
import os
import shutil

import pytest

from helpers import handle_in
from mocks import Anthropic
from proxying import GUARDED, history, outputs, proxied, talk
from solpi.session.store import StoredSession
from solpi.system import disk

SECRET = "PASSWORD=hunter2\n"
HUGE = "".join(f"line {n}\n" for n in range(30_000))


def fill_disk(monkeypatch):
    def fsync(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)


@pytest.mark.parametrize("fault", ["full", "fills up", "not a folder", "removed and blocked"])
def test_without_storage_guards_hold_nothing_is_lost_and_the_user_is_told(
    fault, state, monkeypatch, caplog
):
    with Anthropic(*["ok"] * 9) as api, proxied(api, GUARDED) as client:
        if fault in ("fills up", "removed and blocked"):
            talk(client, api, 0, 2)
        if fault in ("full", "fills up"):
            fill_disk(monkeypatch)
        else:
            shutil.rmtree(state, ignore_errors=True)
            state.write_text("")
        texts = [*outputs(80), SECRET + HUGE, SECRET]
        for count in (80, 81, 82):
            assert client.ask(history(api, texts[:count])).status_code == 200
    sent = str(api.bodies[-1])
    assert ("hunter2" in str(api.bodies), sent.count("secret withheld")) == (False, 2)
    assert ("obs_" in sent, "line 15000" in sent) == (False, True)
    assert "cannot be written" in caplog.text


def test_earlier_folds_stay_and_the_log_catches_up_once_there_is_room(monkeypatch, solpi):
    with Anthropic(*["ok"] * 9) as api:
        with proxied(api) as client:
            talk(client, api, 70, 71)
            with monkeypatch.context() as for_a_while:
                fill_disk(for_a_while)
                talk(client, api, 71, 73)
            talk(client, api, 73, 74)
        with proxied(api) as client:
            talk(client, api, 73, 74)
    assert len({handle_in(str(body)) for body in api.bodies}) == 1
    assert (api.bodies[-1] == api.bodies[-2], solpi("sessions", "verify").code) == (True, 0)
    assert solpi("sessions", "list", "--json").json["sessions"][0]["requests"] == 73


def test_no_rewrite_is_paid_for_if_only_some_of_its_originals_can_be_stored(monkeypatch):
    write_file = disk.write_file

    def small_only(path, data, mode):
        if len(data) > 7000:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write_file(path, data, mode)

    monkeypatch.setattr(disk, "write_file", small_only)
    with Anthropic("ok") as api, proxied(api) as client:
        client.ask(body := history(api, outputs(80)))
    assert api.bodies == [body]


def test_a_log_that_can_only_be_read_still_gives_its_folds(monkeypatch, caplog):
    def refuse(name):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    with Anthropic(*["ok"] * 9) as api:
        for count in (70, 71):
            with proxied(api) as client:
                talk(client, api, count, count + 1)
            monkeypatch.setattr(StoredSession, "named", refuse)
    assert api.bodies[1]["messages"][:-2] == api.bodies[0]["messages"]
    assert "Read-only file system" in caplog.text


@pytest.mark.parametrize(
    "damage",
    [
        lambda lines: [*lines[:5], b"garbage\n", *lines[6:]],
        lambda lines: [line for line in lines if b"./show 1" not in line],
        lambda lines: [b'{"format":99}\n', *lines[1:]],
        lambda lines: [],
    ],
    ids=["garbled", "missing lines", "later format", "empty"],
)
def test_a_damaged_log_is_left_alone_and_a_new_one_goes_on(damage, state, caplog):
    with Anthropic(*["ok"] * 9) as api:
        with proxied(api, GUARDED) as client:
            talk(client, api, 3, 4)
        [log] = state.rglob("log.jsonl")
        log.write_bytes(damaged := b"".join(damage(log.read_bytes().splitlines(keepends=True))))
        for _ in range(2):
            with proxied(api, GUARDED) as client:
                assert client.ask(history(api, [*outputs(3), SECRET])).status_code == 200
    assert (log.read_bytes(), len(list(state.rglob("log.jsonl")))) == (damaged, 2)
    assert ("hunter2" in str(api.bodies), log.parent.name in caplog.text) == (False, True)
