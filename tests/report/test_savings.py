import os
import shutil
import time
from contextlib import closing
from datetime import date, timedelta

import pytest

from helpers import ROOT, exchange, flat
from mocks import Anthropic, Responses, Turn
from mocks.server import KEY
from solpi import Call, Part, Reply, Result, User
from solpi.config.loader import load
from solpi.core.pricing import Prices
from solpi.core.transcript import POLL_ID, Usage
from solpi.hosts.conversation.exchange import Exchange
from solpi.hosts.conversation.pool import Conversations
from solpi.providers.anthropic import Messages
from solpi.providers.tariffs import tariff_of
from solpi.session.records import Measured, Pinged, Spent, Started
from solpi.session.store import StoredSession

MODEL = "anthropic:claude-sonnet-5-6"
LOG = Part("".join(f"step {n}\n" for n in range(3000)) + "error: x", exit_code=1, failed=True)
BY_SESSION = "savings", "--json", "--by", "session"
MARK = {"cache_control": {"type": "ephemeral"}}


@pytest.fixture(autouse=True)
def no_syncs(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture
def total(solpi):
    return lambda *options: solpi("savings", "--json", *options).json["total"]


@pytest.fixture
def run(solpi, write, state, monkeypatch):
    def run(kind, pipeline, calls, settings=""):
        monkeypatch.setenv(kind.key_name, KEY)
        with kind(*(Turn(calls=[call]) for call in calls), "Done.") as api:
            write(state / "solpi.yaml", f"model: {api.model}\nbase_url: {api.url}\n{settings}")
            options = ["--pipeline", pipeline] if pipeline else []
            return solpi("run", "Go.", "--yes", "--json", *options).json

    return run


def stored(name, started=None, days_ago=0, then=lambda pipeline: None, preset="default"):
    """Three requests without usage, of which two hold a log that `default` shortens."""
    with closing(StoredSession.named(name)) as session:
        pipeline = load(preset).start(session, clock=lambda: time.time() - days_ago * 86_400)
        if started:
            pipeline.log(started)
        pipeline.add(User("Go."))
        exchange(pipeline, LOG)
        exchange(pipeline, "ok", command="true")
        then(pipeline)
        pipeline.add(Reply("Done."))
    return session.path


def failing(write, lines):
    write("check", f'#!/bin/sh\nseq -f "compiling unit %g" {lines}; echo error: x; exit 1')
    write("Makefile", "all:\n\t@sh check\n")
    return "bash", {"command": "make"}


@pytest.mark.parametrize("kind", [Anthropic, Responses])  # The latter hardly caches.
def test_the_saving_is_the_difference_between_two_real_bills(run, solpi, write, kind):
    calls = [failing(write, 300)]
    for n in range(40):
        write(f"{n}.txt", "".join(f"line {line} of file {n}\n" for line in range(400)))
        calls.append(("read", {"path": f"{n}.txt"}))
    ours, plain = (run(kind, preset, calls) for preset in ("default", "none"))
    rows = {row["session"]: row for row in solpi(*BY_SESSION).json["by"]["session"]}
    row = rows[ours["session"]]
    assert row["saved_percent"] > 10
    assert (row["requests"], row["cost_usd"]) == (42, pytest.approx(ours["cost_usd"], abs=1e-6))
    assert row["cost_usd"] + row["saved_usd"] == pytest.approx(plain["cost_usd"], rel=0.05)
    assert rows[plain["session"]]["saved_tokens"] == 0


def test_none_would_have_cut_a_huge_output_too(run, solpi, write, total, project):
    calls = [failing(write, 50_000), ("bash", {"command": "true"})]
    ours = run(Anthropic, "default", calls)
    figures = total()
    replayed = solpi("replay", ours["path"], "--pipeline", "none", "--json").json
    solpi("report", "last", "-o", "r.html")
    plain = run(Anthropic, "none", calls)
    assert figures["cost_usd"] + figures["saved_usd"] == pytest.approx(plain["cost_usd"], rel=0.2)
    assert replayed["pipelines"]["none"]["tokens"] < 1.2 * plain["usage"]["prompt"]
    assert f"{figures['saved_tokens']:,} input tokens" in (project / "r.html").read_text()


def test_our_own_prompt_is_a_cost_at_the_users_own_prices(run, total):
    ours = run(Anthropic, None, [], "prices: {input: 1000, output: 1000}")
    figures = total()
    assert figures["cost_usd"] == pytest.approx(ours["cost_usd"])
    assert -0.5 * ours["cost_usd"] < figures["saved_usd"] < -0.05 * ours["cost_usd"]


def test_a_proxys_branches_count_each_request_once(total, state):
    def said(rounds, name):
        yield {"role": "user", "content": "Go."}
        for n in range(rounds):
            call = {"type": "tool_use", "id": f"c{n}", "name": "bash", "input": {"command": "make"}}
            result = {"type": "tool_result", "tool_use_id": f"c{n}", "is_error": True}
            yield {"role": "assistant", "content": [call]}
            yield {"role": "user", "content": [result | {"content": f"{name} {n}\n{LOG.text}"}]}

    def bill(preset):
        tariff, cost = tariff_of(Messages(), "claude-sonnet-5-6", Prices()), 0
        with Anthropic() as api, closing(Conversations(load(preset))) as held:
            for rounds, name in ((n, name) for n in range(2, 7) for name in "ab"):
                body = {"model": "claude-sonnet-5-6", "tools": [{"name": "bash"}]} | MARK
                turn = Exchange(Messages(), body | {"messages": [*said(rounds, name)]}, held)
                usage = Messages.usage.read(api.bill(turn.prepare({})[0]))
                turn.accept()
                turn.measure(usage)
                cost += tariff.cost(usage)
        [path] = (state / "sessions").iterdir()
        with closing(StoredSession(path)) as session:
            session.append(Started("/p", model=MODEL))
        figures = total()
        shutil.rmtree(path)
        return cost, figures

    (ours, figures), (plain, nothing) = bill("default"), bill("none")
    assert (figures["requests"], figures["cost_usd"]) == (10, pytest.approx(ours, abs=1e-6))
    assert figures["saved_usd"] == pytest.approx(plain - ours, rel=0.25)
    assert nothing["saved_tokens"] == 0


def test_without_measures_only_the_newest_branch_counts(total):
    def start_again(pipeline):
        pipeline.reload(pipeline.session.records[1].key)
        exchange(pipeline, "ok", command="ls")

    stored("wire-a", then=start_again)
    assert (total()["requests"], total()["saved_tokens"] <= 0) == (2, True)


def recall(pipeline):
    exchange(pipeline, "text " * 900, command="solpi recall obs_0123456789abcdef")


@pytest.mark.parametrize(
    "extra",
    [
        recall,
        lambda pipeline: pipeline.log(Pinged(Usage(20_000, 20_000), None)),
        lambda pipeline: pipeline.log(Spent("compact", Usage(900, output=100), None)),
    ],
)
def test_recalls_pings_and_summaries_come_off_the_saving(solpi, extra):
    stored("a")
    stored("b", then=extra)
    a, b = solpi(*BY_SESSION).json["by"]["session"]
    more = b["cost_tokens"] - a["cost_tokens"]
    assert more >= 1000
    assert a["saved_tokens"] - b["saved_tokens"] == pytest.approx(more, rel=0.1)


def test_a_history_that_is_sent_again_saves_only_a_cache_read(solpi):
    def measured(times):
        usage = Usage(9000, cache_read=8990, cache_write=10)
        return lambda pipeline: [pipeline.log(Measured(usage)) for _ in range(times)]

    stored("wire-a", then=lambda pipeline: (exchange(pipeline, LOG), measured(1)(pipeline)))
    stored("wire-b", then=lambda pipeline: (exchange(pipeline, LOG), measured(2)(pipeline)))
    once, twice = (row["saved_tokens"] for row in solpi(*BY_SESSION).json["by"]["session"])
    assert once < twice < 1.3 * once


def test_an_agents_own_ping_would_have_kept_its_cache_under_none_too(solpi):
    for name, ours in (("a", True), ("b", False)):
        with closing(StoredSession.named(name)) as session:
            now = [0]
            pipeline = load("none").start(session, clock=lambda now=now: now[0])
            pipeline.add(User("Go. " * 9000))
            pipeline.add(Reply("Gone."))
            now[0] = 1500
            pipeline.log(Pinged(Usage(12_000, 12_000), None, ours))
            now[0] = 4000
            pipeline.add(User("Again."))
            pipeline.add(Reply("Gone."))
    a, b = (row["saved_tokens"] for row in solpi(*BY_SESSION).json["by"]["session"])
    assert (a > 10_000, b) == (True, 0)


def test_a_poll_without_the_model_is_saved_whole(solpi):
    def poll(pipeline):
        pipeline.add(Reply(calls=(Call(POLL_ID, "wait"),)))
        pipeline.add(Result(POLL_ID, ()))

    stored("a")
    stored("b", then=poll)
    a, b = solpi(*BY_SESSION).json["by"]["session"]
    assert (b["requests"], b["saved_tokens"] > a["saved_tokens"] + 300) == (3, True)


def test_what_the_hard_limits_take_out_is_no_saving(write, total):
    def look(pipeline):
        for _ in range(6):
            exchange(pipeline, Part(image=flat(900, 900)))
            pipeline.request()

    stored("a", then=look, preset=write("p.yaml", "stages: []\nlimits: {images: 2}"))
    assert -0.3 * total()["cost_tokens"] < total()["saved_tokens"] <= 0


def test_it_groups_and_filters(solpi, total):
    stored("run", Started("/projects/a", model=MODEL), days_ago=10)
    stored("wire-a", Started("/projects/b[bold]\x1b[2J", model="claude-sonnet-5-6", agent="pi"))
    stored("wire-b")
    by = solpi("savings", "--json").json["by"]
    days = [str(date.today() - timedelta(n)) for n in (10, 0)]
    assert [(row["day"], row["sessions"]) for row in by["day"]] == [(days[0], 1), (days[1], 2)]
    priced = [(row["agent"], row["saved_usd"] is not None) for row in by["agent"]]
    assert priced == [("pi", True), ("solpi", True), ("unknown", False)]
    filters = ["--since=7d"], ["--until=yesterday"], ["--project=/projects"], ["--agent=pi"]
    assert [total(*each)["requests"] for each in filters] == [6, 3, 6, 3]
    out = solpi("savings").out
    assert (r"b[bold]\x1b[2J" in out, "leave out 3 requests" in out) == (True, True)
    assert "No stored request" in solpi("savings", "--agent", "codex").out
    assert solpi("savings", "--since", "soon").code == 2


def test_format_1_counts_and_a_damaged_log_is_named_and_skipped(solpi, state):
    shutil.copytree(ROOT / "tests" / "session" / "format-1", state / "sessions" / "old")
    log = stored("bad") / "log.jsonl"
    log.write_bytes(log.read_bytes().replace(b"Done.", b"Gone."))
    ran = solpi("savings", "--json")
    assert (ran.code, [row["session"] for row in ran.json["skipped"]]) == (0, ["bad"])
    assert "log.jsonl:" in ran.err
    assert (ran.json["total"]["sessions"], ran.json["total"]["saved_usd"] != 0) == (1, True)
