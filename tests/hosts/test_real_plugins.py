"""The real agents with solpi's plugin, straight to a mock. Opt in with `tests/real_agents.sh`."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from helpers import COMMAND, ROOT, flat, handle_in
from hosts.test_real_agents import AGENTS, MODEL, offline  # noqa: F401
from mocks import Anthropic, Turn
from solpi.session.store import Session

SECRET = "hunter2hunter2"
PIPELINE = r"""
extends: default
stages:
  - use: fuse
    with: {after: [{changed: ./notes.txt, run: wc -l notes.txt}]}
  - use: ./redact.py:Redact
    with: {patterns: ['(?<=PASSWORD=)\S+']}
permissions: {deny: {commands: ["rm *"]}}
"""
TESTS = """
def test_it_fails():
    assert 24 * 360 == 86400

for n in range(90):
    globals()[f"test_number_{n}"] = lambda: None
"""
WAYS = {
    "claude": (
        ["claude", "-p", "--model", MODEL, "--allowedTools=Bash"],
        "Bash",
        "mcp__solpi-pipeline__obs_recall",
    ),
    "pi": (["pi", "--model", f"anthropic/{MODEL}", "-p"], "bash", "obs_recall"),
}
pytestmark = pytest.mark.parametrize("agent", [agent for agent in AGENTS if agent in WAYS])


@pytest.fixture(autouse=True)
def files(write, solpi):
    write("solpi.yaml", PIPELINE)
    write("test_it.py", TESTS)
    write("notes.txt", "")
    write(".env", f"DB_PASSWORD={SECRET}\n")
    shutil.copy(ROOT / "examples" / "redact" / "redact.py", ".")
    for n in range(60):
        write(f"f{n}.txt", "".join(f"the text of file {n}, line {k}\n" for k in range(200)))
    assert solpi("check", "--trust").code == 0


def talk(agent, api, turns, proxied=False, model=None, whole=True):
    """Each turn is a new process that resumes the last. Returns what they printed."""
    models = Path.home() / ".pi" / "agent" / "models.json"
    models.parent.mkdir(parents=True, exist_ok=True)
    provider = {"baseUrl": api.url} | ({"models": [model]} if model else {})
    models.write_text(json.dumps({"providers": {"anthropic": provider}}))
    proxy = [*COMMAND, "proxy", "--upstream", api.url, "--"] if proxied else []
    printed = ""
    for number, message in enumerate(turns):
        done = subprocess.run(
            [*proxy, *WAYS[agent][0], *["--continue"] * bool(number), message],
            env=os.environ | {"ANTHROPIC_BASE_URL": api.url},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )
        printed += done.stdout + done.stderr
    models.unlink()
    assert (api.rejections, api.script * whole) == ([], []), printed
    return printed


def run(agent, command):
    return Turn(calls=[(WAYS[agent][1], {"command": command})])


def reading(agent, first, stop):
    return [*(run(agent, f"cat f{n}.txt") for n in range(first, stop)), "Read."]


def newest_result(body):
    blocks = (b for m in body["messages"] if isinstance(m["content"], list) for b in m["content"])
    return [block for block in blocks if block["type"] == "tool_result"][-1]


@contextmanager
def connected(agent, solpi):
    assert solpi("connect", agent, "--yes").code == 0
    yield
    solpi("connect", agent, "--undo", "--yes")


def test_sixty_requests_over_several_turns(agent, solpi):
    def recall(body):
        handle = handle_in(str(body).partition("steps folded")[2])
        return Turn(calls=[(WAYS[agent][2], {"handle": handle, "query": "FAILED"})])

    commands = "pytest -v test_it.py", "cat .env", "echo one >> notes.txt", "rm notes.txt"
    script = [*(run(agent, command) for command in commands), "Begun."]
    for first in range(0, 48, 12):
        script += reading(agent, first, first + 12)
    script += [recall, run(agent, "true"), "Finished."]
    with connected(agent, solpi), Anthropic(*script) as api:
        printed = talk(agent, api, [f"Go, with PASSWORD={SECRET}", *["Go on."] * 5])
    failed, secret, after, refused = map(newest_result, api.bodies[1:5])
    assert (len(api.bodies), "Finished." in printed, SECRET in str(api.bodies)) == (60, True, False)
    assert failed["is_error"]
    assert "24 * 360" in str(failed) and "obs_" in str(failed)
    assert "test_number_45" not in str(failed)
    assert "secret withheld" in str(secret)
    assert "[after:succeeded] wc -l notes.txt" in str(after) and "1 notes.txt" in str(after)
    assert refused["is_error"] and Path("notes.txt").exists()
    assert "the text of file 3," not in str(api.bodies[-1])
    assert "test_it_fails" in str(newest_result(api.bodies[-2]))


def bill(api):
    prices = {"input_tokens": 1, "cache_read_input_tokens": 0.05, "output_tokens": 5}
    return sum(
        prices.get(kind, 1.25) * count for used in api.usages for kind, count in used.items()
    )


def test_the_plugin_saves_about_what_the_proxy_does(agent, solpi):
    def cost(**way):
        script = [turn for first in range(0, 60, 6) for turn in reading(agent, first, first + 6)]
        with Anthropic(*script) as api:
            talk(agent, api, [f"Go {way}.", *["Go on."] * 9], **way)
        return bill(api)

    plain, proxy = cost(), cost(proxied=True)
    with connected(agent, solpi):
        plugin = cost(proxied=False)
    reported = solpi("savings", "--json").json["total"]["saved_percent"]
    by_proxy, by_plugin = 1 - proxy / plain, 1 - plugin / plain
    print(f"{agent}: the proxy saves {by_proxy:.1%}, and the plugin {by_plugin:.1%}")
    assert reported == pytest.approx(50 * (by_proxy + by_plugin), abs=3)
    assert by_plugin > (by_proxy - 0.03 if agent == "pi" else by_proxy * 2 / 3) > 0


@pytest.mark.parametrize("guard", [True, False])
def test_without_solpi_the_agent_goes_on_unless_there_is_a_guard(agent, guard, solpi, write):
    if not guard:
        Path("solpi.yaml").unlink()
    with connected(agent, solpi), Anthropic(run(agent, "cat .env"), "Finished.") as api:
        [script] = Path.home().rglob("solpi.js")
        script.write_text(script.read_text().replace(COMMAND[0], "/nowhere/python"))
        printed = talk(agent, api, ["Go."])
    assert ("Finished." in printed, SECRET in str(api.bodies)) == (True, not guard)
    assert agent == "claude" or "solpi is not working" in printed


def test_a_watched_scene_is_compared_unasked_and_an_image_is_recalled(agent, solpi, write):
    def recall(body):
        return Turn(calls=[(WAYS[agent][2], {"handle": blobs.put(flat(77, 33).data)})])

    blobs = Session.with_stored_blobs("earlier").blobs
    svg = '<svg xmlns="http://www.w3.org/2000/svg" width="99" height="99">{}</svg>'
    write("true.svg", svg.format('<rect x="9" y="9" width="30" height="30" fill="red"/>'))
    write("a.svg", svg.format('<rect x="50" y="9" width="30" height="30" fill="red"/>'))
    solpi("render", "true.svg", "reference.png")
    watch = "{scene: a.svg, reference: reference.png, render: render.png}"
    write("solpi.yaml", f"extends: scene\nstages: [{{use: visual, with: {{watch: {watch}}}}}]")
    solpi("check", "--trust")
    script = run(agent, "sed -i s/50/20/ a.svg"), recall, "Finished."
    with connected(agent, solpi), Anthropic(*script) as api:
        talk(agent, api, ["Go."])
    counts = [len(api.images(body)) for body in api.bodies]
    assert counts == ([0, 0, 1] if agent == "claude" else [2, 3, 4])  # It takes no added image.
    assert api.images(api.bodies[2])[-1].size == (77, 33)
    assert all("differ" in str(body["messages"][-2:]) for body in api.bodies[:2])
    assert "mcp__solpi__magnify" in str(api.bodies[-1]["tools"])
    assert "the comparison says" in str(api.bodies[0]["system"])


def test_a_stage_that_hangs_is_left_behind_but_a_long_rule_is_waited_for(agent, solpi, write):
    def result(pipeline):
        write("solpi.yaml", pipeline)
        solpi("check", "--trust")
        with Anthropic(run(agent, "echo one | tee -a notes.txt"), "Finished.") as api:
            talk(agent, api, ["Go."])
        return str(newest_result(api.bodies[1])["content"])

    write(
        "hang.py",
        "import time, solpi\nclass Hang(solpi.Stage):\n  def on_result(s, p, c): time.sleep(999)",
    )
    rule = "{changed: notes.txt, run: sleep 17; echo late}"
    with connected(agent, solpi):
        assert "one" in result("stages: [./hang.py:Hang]")
        assert "late\\n" in repr(result(f"stages: [{{use: fuse, with: {{after: [{rule}]}}}}]"))


def test_with_its_own_pings_pi_is_not_rewritten_as_if_its_cache_were_cold(agent, solpi, write):
    def cost():
        def reply(body):
            if body["max_tokens"] > 1:
                return script.pop(0)
            write(f"ping{len(list(Path().glob('ping*')))}", "")
            return "Pong."

        wait = run(agent, "until [ -e ping6 ]; do sleep 1; done; rm ping*")
        script = [*reading(agent, 0, 12)[:-1], wait, *reading(agent, 12, 58)]
        with Anthropic(*[reply] * 99) as api:
            talk(agent, api, ["Go."], model=model, whole=False)
        assert (script, "steps folded" in str(api.bodies[:22])) == ([], False)
        return bill(api)

    if agent != "pi":
        pytest.skip("only Pi pings")
    prices = {"input": 900, "output": 900, "cacheRead": 90, "cacheWrite": 1125}
    model = {"id": MODEL, "api": "anthropic-messages", "promptCache": {"short": 12}, "cost": prices}
    model |= {"contextWindow": 1_000_000}  # For one of the user's own, Pi drops no stale thinking.
    write("solpi.yaml", "prices: {ttl: 12}")
    solpi("check", "--trust")
    plain = cost()
    with connected(agent, solpi):
        ours = cost()
    print(f"with pings, the plugin costs {ours / plain - 1:+.1%}")
    assert ours < plain


def test_a_skill_outlasts_a_rewrite(agent, solpi, write):
    if agent != "claude":
        pytest.skip("only Claude Code keeps one outside its rows")
    write(
        ".claude/skills/sk/SKILL.md", "---\nname: sk\ndescription: A skill.\n---\nNever touch prod."
    )
    write(".claude/settings.json", '{"permissions": {"allow": ["Skill"]}}')
    script = Turn(calls=[("Skill", {"skill": "sk"})]), *reading(agent, 0, 58), "Finished."
    with connected(agent, solpi), Anthropic(*script) as api:
        talk(agent, api, ["Go.", "Go on."])
    assert ("steps folded" in (last := str(api.bodies[-1])), last.count("touch prod")) == (True, 1)
