from datetime import UTC, datetime

import pytest

from helpers import ROOT
from mocks import Anthropic, Turn

BASELINES = ROOT / "benchmarks" / "baselines"


def stamp(seconds):
    return datetime.fromtimestamp(1_800_000_000 + seconds, UTC).isoformat()


def claude_code(*rounds, gap=1, **usage):
    """Each round is a tool's name, its arguments and its output."""
    yield {"type": "user", "timestamp": stamp(0), "message": {"content": "x" * 26}}
    for n, (name, args, output) in enumerate(rounds, 1):
        call = {"type": "tool_use", "id": f"t{n}", "name": name, "input": args}
        for block in ({"type": "text", "text": ""}, call):
            message = {
                "id": f"m{n}",
                "content": [block],
                "usage": {"input_tokens": 1010, "output_tokens": 100} | usage,
            }
            yield {"type": "assistant", "timestamp": stamp((n - 1) * gap), "message": message}
        result = {"type": "tool_result", "tool_use_id": f"t{n}", "content": output}
        yield {"type": "user", "timestamp": stamp(n * gap), "message": {"content": [result]}}


@pytest.mark.parametrize(
    ("options", "prices", "cost"),
    [
        ({}, "", 1010 * 1.25 + 1010 * 0.05 + 1000 * 1.25 + 1000),
        ({"gap": 301}, "", 1010 * 1.25 + 2010 * 1.25 + 1000),
        (
            {"gap": 301, "cache_creation": {"ephemeral_1h_input_tokens": 1}},
            "",
            2010 * 2 + 1010 * 0.05 + 1000,
        ),
        ({}, "write=1, read=1,output=0", 1010 + 2010),
    ],
)
def test_the_bill_follows_the_method(solpi, save, options, prices, cost):
    path = save(claude_code(*[("T", {}, "y" * 2596)] * 2, **options))
    report = solpi("replay", path, "--pipeline", "none", "--prices", prices, "--json").json
    assert report["pipelines"]["none"]["cost"] == pytest.approx(cost, abs=1)


def test_figures_are_net_of_rewrites_recalls_and_our_own_prompt(solpi, save):
    read = ("Read", {"file_path": "a.py"}, "def the_function_to_edit(argument): pass\n" * 20)
    filler = [("Grep", {"pattern": str(n)}, f"match {n}\n" * 300) for n in range(14)]
    edit = ("Edit", {"file_path": "a.py", "old_string": "def the_function_to_edit(argument)"}, "ok")
    path = save(claude_code(read, *filler, edit))
    args = "--pipeline", BASELINES / "last-10.yaml", "--pipeline", "default"
    masked, default = solpi("replay", path, *args, "--json").json["pipelines"].values()
    assert (masked["miss_rate"], masked["name_miss_rate"] > 0, masked["cost_change"] > 0.5) == (
        1,
        True,
        True,
    )
    assert (default["miss_rate"], default["rewrites"], default["cost_change"] > 0) == (0, 0, True)


def test_a_long_session_saves_and_show_prints_the_view(solpi, save):
    path = save(
        claude_code(*[("Grep", {"pattern": f"p{n}"}, f"match {n}\n" * 300) for n in range(200)])
    )
    figures = solpi("replay", path, "--json").json["pipelines"]["default"]
    assert (figures["cost_change"] < -0.2, figures["pin_loss"]) == (True, 0)
    assert "not task success" in solpi("replay", path).out
    view = solpi("replay", path, "--show", 150).out
    assert ("searched p0, p1" in view, "match 148" in view, "match 149" in view) == (
        True,
        True,
        False,
    )


def test_unreadable_files_are_named_and_skipped(solpi, save, write, monkeypatch):
    save(claude_code(("T", {}, "a\u2028b")), "../home/.claude/projects/p/good.jsonl", "\r\n")
    for name, text in {
        "empty": "",
        "prose": "hello\nworld\n",
        "list": "[1]\n",
        "deep": "[" * 99_999 + "\n",
        "odd": '{"type":"user"}\n',
    }.items():
        write(f"../home/.codex/sessions/{name}.jsonl", text)
    report = solpi("replay", "--json").json
    assert (len(report["transcripts"]), len(report["skipped"])) == (1, 5)
    assert solpi("replay", "absent").code == solpi("replay", "--prices", "reed=1").code == 2


def test_a_live_bill_agrees_with_the_replay_of_its_log(solpi):
    commands = [
        f"seq {n}000 {n}{'999' if n % 9 else '999; echo error: x; false'}" for n in range(1, 111)
    ]
    with Anthropic(*(Turn(calls=[("bash", {"command": c})]) for c in commands), "Done.") as api:
        live = solpi(
            "run", "Go.", "--model", api.model, "--base-url", api.url, "--yes", "--json"
        ).json
    assert (live["status"], api.rejections) == ("done", [])
    figures = solpi("replay", live["path"], "--json").json["pipelines"]["default"]
    assert figures["rewrites"] >= 2
    dollars_per_token = 2e-6
    assert figures["cost"] * dollars_per_token == pytest.approx(live["cost_usd"], rel=0.02)


def test_a_result_is_sized_by_how_much_the_recorded_prompt_grew(solpi, save):
    rows = list(claude_code(*[("T", {}, "y" * 26_000)] * 2))
    for row in rows[4:6]:
        row["message"]["usage"] = {"input_tokens": 14_110, "cache_read_input_tokens": 1010}
    report = solpi("replay", save(rows), "--pipeline", "none", "--json").json
    assert report["pipelines"]["none"]["tokens"] == pytest.approx(1010 + 15_120, rel=0.01)
    assert report["transcripts"][0]["bill_error"] == pytest.approx(0, abs=0.01)


def test_a_hidden_name_costs_a_recall(solpi, save):
    def cost(name):
        found = ("Grep", {"pattern": "a"}, "other\n" * 90 + "the_hidden_name\n" + "other\n" * 900)
        filler = [("Grep", {"pattern": str(n)}, f"match {n}\n" * 300) for n in range(14)]
        path = save(claude_code(found, *filler, ("Grep", {"pattern": name}, "none")))
        report = solpi("replay", path, "--pipeline", BASELINES / "last-10.yaml", "--json").json
        return report["pipelines"]["last-10"]["cost"]

    assert cost("the_hidden_name") > cost("the_unseen_name") + 2000


def test_each_way_of_using_solpi_is_priced_by_what_it_can_do(solpi, save):
    rounds = [("Grep", {"pattern": f"p{n}"}, f"match {n}\n" * 300) for n in range(90)]
    path = save(claude_code(*rounds, cache_creation={"ephemeral_1h_input_tokens": 1}))
    report = solpi("replay", path, "--ways", "--json").json
    ways = {name: own["default"] for name, own in report["ways"].items()}
    assert ways["plugin"]["rewrites"] == 0 < ways["api-key"]["rewrites"]
    assert report["pipelines"]["default"]["cost_change"] < ways["api-key"]["cost_change"] < 0


def test_pings_are_charged_also_after_the_last_request(solpi, save, tmp_path):
    (pinging := tmp_path / "p.yaml").write_text(
        "version: 1\nstages: []\nplanner: {keep_alive: 600}\n"
    )
    path = save(claude_code(*[("T", {}, "y" * 2596)] * 2, gap=400))
    figures = solpi("replay", path, "--pipeline", pinging, "--json").json["pipelines"]["p"]
    reads = 2 * 1010 + 2 * 2010
    assert (figures["pings"], figures["cost"]) == (3, round(2010 * 1.25 + reads * 0.05 + 1000))


def test_a_priced_model_gets_dollars(solpi, save):
    rows = list(claude_code(("T", {}, "y")))
    for row in rows:
        row["message"]["model"] = "claude-opus-4-6"
    [row] = solpi("replay", save(rows), "--pipeline", "none", "--json").json["transcripts"]
    assert row["cost_usd"]["none"] == pytest.approx((1010 * 6.25 + 100 * 25) / 1e6, abs=1e-4)
