"""The real agents through the proxy, against strict mocks. Opt in with `tests/real_agents.sh`."""

import json
import os
import re
import socket
import subprocess
import time
from pathlib import Path

import pytest

from helpers import COMMAND, eventually, flat, handle_in
from mocks import Anthropic, Chat, Responses, Turn
from proxying import GUARDED
from solpi.session.log import LogReader
from solpi.session.records import Started

AGENTS = os.environ.get("SOLPI_TEST_AGENTS", "").split()
MODEL = "claude-sonnet-5-6"
WAYS = {
    "claude": (
        Anthropic,
        ["claude", "-p", "--model", MODEL, "--allowedTools=mcp__solpi"],
        "Bash",
        "command",
        "mcp__solpi__magnify",
    ),
    "codex": (
        Responses,
        [
            "codex",
            "exec",
            "--skip-git-repo-check",
        ],
        "exec_command",
        "cmd",
        "mcp__solpi.magnify",
    ),
    "pi": (
        Anthropic,
        ["pi", "--model", f"anthropic/{MODEL}", "-p"],
        "bash",
        "command",
        "mcp__solpi__magnify",
    ),
}
QUIET = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 120}
pytestmark = pytest.mark.skipif(not AGENTS, reason="opt in with tests/real_agents.sh")


@pytest.fixture(autouse=True)
def offline(monkeypatch, project):
    assert [name for _, name in socket.if_nameindex() if re.match("eth|en|wl", name)] == []
    Path.home().mkdir()
    settings = {"ANTHROPIC_API_KEY": "dummy", "OPENAI_API_KEY": "dummy", "PI_OFFLINE": "1"}
    for name, value in (settings | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}).items():
        monkeypatch.setenv(name, value)


class Restartable:
    """The proxy under test. The agent's launcher stands before it with no stages."""

    def __init__(self, upstream):
        self._command = [
            *COMMAND,
            "proxy",
            "--port",
            "18788",
            "--upstream",
            upstream,
            "--pipeline",
            "p.yaml",
        ]
        self._start()

    def _start(self):
        self._process = subprocess.Popen(self._command, stderr=subprocess.PIPE, text=True)
        assert any("proxy at" in line for line in self._process.stderr)

    def stop(self):
        self._process.terminate()
        self._process.communicate()

    def restart(self):
        self.stop()
        self._start()


@pytest.mark.parametrize("agent", AGENTS)
def test_forty_requests_with_a_rewrite_a_recall_an_image_and_a_restart(
    agent, write, solpi, project, monkeypatch
):
    Api, command, shell, argument, magnify = WAYS[agent]
    write("a.png", flat().data)
    write("p.yaml", "extends: default\nprices: {input: 1, output: 5, read: 0.3}\n")
    for n in range(38):
        write(f"f{n}.txt", f"the text of file {n}, line after line\n" * 150)
    write("solpi.yaml", "extends: scene")
    monkeypatch.setenv("SOLPI_PROXIED", "1")
    solpi("connect", agent, "--yes")

    def run(line):
        return Turn(calls=[(shell, {argument: line})])

    def recall(body):
        return run(f"solpi recall {handle_in(str(body))} --query 'file 0,'")

    def wait(body):
        # While this command blocks, no request is under way.
        return run("cat gate")

    os.mkfifo("gate")
    reads = [run(f"cat f{n}.txt") for n in range(36)]
    script = (
        *reads[:30],
        wait,
        *reads[30:],
        recall,
        Turn(calls=[(magnify, {"image": "a.png"})]),
        "Finished.",
    )
    with Api(*script) as api:
        proxy = Restartable(api.url)
        launcher = [*COMMAND, "proxy", "--observe", "--upstream", "http://127.0.0.1:18788", "--"]
        with subprocess.Popen(
            [*launcher, *command, "Go."],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
        ) as running:
            try:
                eventually(lambda: len(api.bodies) > 30 or running.poll() is not None, 120)
                assert running.poll() is None, api.rejections
                time.sleep(0.5)
                proxy.restart()
                (project / "gate").write_text("open")
                printed = running.communicate(timeout=120)[0]
            finally:
                running.terminate()
                proxy.stop()
    assert (api.rejections, len(api.bodies), "Finished." in printed) == ([], 40, True)
    assert "steps folded" in str(api.bodies[30])
    assert handle_in(str(api.bodies[30])) in str(api.bodies[31])
    assert re.search(r"\d+: the text of file 0,", json.dumps(api.bodies[-1]))
    assert len(api.images(api.bodies[-1])) == 1


@pytest.mark.skipif("claude" not in AGENTS, reason="needs Claude Code")
def test_a_hand_off_from_claude_code(solpi, write, state, monkeypatch):
    solpi("connect", "claude", "--yes")
    writes = Turn(calls=[("write", {"path": "made.txt", "content": "x"})])
    with (
        Anthropic("Noted.", "Handed over.", "Reported.") as host,
        Chat(writes, "It is made.") as worker,
    ):
        write(state / "solpi.yaml", f"model: {worker.model}\nbase_url: {worker.url}\n")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", host.url)
        for more in (["Use tabs."], ["-c", "solpi: make the file"], ["-c", "And?"]):
            subprocess.run(
                ["claude", "-p", "--model", MODEL, *more], stdin=subprocess.DEVNULL, check=True
            )
            solpi("sessions", "wait", "last")
    assert "Use tabs." in str(worker.bodies[0])
    assert all(text in str(host.bodies[-1]) for text in ("It is made.", "changed: made.txt", "$0."))


@pytest.mark.skipif("codex" not in AGENTS, reason="only Codex polls")
def test_codex_takes_the_proxys_own_polls():
    def poll(body):
        session = int(re.search(r"session ID (\d+)", str(body))[1])
        return Turn(calls=[("write_stdin", {"session_id": session, "yield_time_ms": 5000})])

    start = Turn(calls=[("exec_command", {"cmd": "sleep 13; echo built", "yield_time_ms": 250})])
    with Responses(start, poll, "Finished.") as api:
        proxy = [*COMMAND, "proxy", "--upstream", api.url, "--", *WAYS["codex"][1], "Go."]
        done = subprocess.run(proxy, stdin=subprocess.DEVNULL, capture_output=True, timeout=120)
    assert (api.rejections, b"Finished." in done.stdout) == ([], True)
    assert "built" in str(api.bodies[2]["input"][-2:])


def proxied(*command, options=()):
    command = [*COMMAND, "proxy", "--pipeline", str(GUARDED), *options, "--", *command]
    return subprocess.run(command, **QUIET)


def leak(shell, argument):
    return Turn(calls=[(shell, {argument: "cat secret.txt"})])


def assert_guarded(api, ran, state, agent):
    assert (api.rejections, "Finished." in ran.stdout) == ([], True), ran.stderr
    assert ("hunter2" in str(api.bodies), "secret withheld" in str(api.bodies)) == (False, True)
    records = (r for path in state.glob("sessions/wire*") for r in LogReader(path).records())
    assert {record.agent for record in records if isinstance(record, Started)} == {agent}


@pytest.mark.skipif("claude" not in AGENTS, reason="needs Claude Code")
def test_a_gateway_in_claude_codes_settings_is_the_upstream(write, state):
    write("secret.txt", "PASSWORD=hunter2")
    with Anthropic(leak("Bash", "command"), "Finished.") as api:
        settings = {"env": {"ANTHROPIC_BASE_URL": f"{api.url}/gateway"}}
        write(Path.home() / ".claude/settings.json", json.dumps(settings))
        ran = proxied(*WAYS["claude"][1], "Go.")
    assert_guarded(api, ran, state, "claude-code")
    assert api.last["path"].startswith("/gateway/v1/messages")


@pytest.mark.skipif("pi" not in AGENTS, reason="needs Pi")
@pytest.mark.parametrize(
    ("Api", "provider", "kind"),
    [
        (Anthropic, "anthropic", "anthropic-messages"),
        (Responses, "mine", "openai-responses"),
        (Chat, "openrouter", "openai-completions"),
    ],
)
def test_any_server_in_pis_settings_is_the_upstream(Api, provider, kind, write, state):
    write("secret.txt", "PASSWORD=hunter2")
    with Api(leak("bash", "command"), "Finished.") as api:
        models = [{"id": "m", "api": kind, "baseUrl": f"{api.origin}/gateway{api.prefix}"}]
        settings = {"providers": {provider: {"apiKey": "gateways-own", "models": models}}}
        write(Path.home() / ".pi/agent/models.json", json.dumps(settings))
        ran = proxied("pi", "--model", f"{provider}/m", "-p", "Go.")
    assert_guarded(api, ran, state, "pi")
    assert api.last["path"].startswith(f"/gateway{api.path}")
    assert "gateways-own" in str(api.last["headers"])


@pytest.mark.skipif("pi" not in AGENTS, reason="needs Pi")
@pytest.mark.parametrize("Api", [Anthropic, Responses])
def test_pi_sends_its_whole_history_even_to_a_server_that_could_keep_it(Api, write, state):
    write("secret.txt", "PASSWORD=hunter2")
    model = {Anthropic: f"anthropic/{MODEL}", Responses: "openai/gpt-5.5"}[Api]
    with Api(leak("bash", "command"), "Finished.") as api:
        ran = proxied("pi", "--model", model, "-p", "Go on.", options=["--upstream", api.url])
    assert_guarded(api, ran, state, "pi")
    assert "Go on." in str(api.bodies[-1])


@pytest.mark.skipif("pi" not in AGENTS, reason="needs Pi")
def test_pis_own_pings_are_known_for_what_they_are(write):
    cost = {"input": 900, "output": 900, "cacheRead": 90, "cacheWrite": 1125}
    model = {"id": MODEL, "api": "anthropic-messages", "promptCache": {"short": 12}, "cost": cost}

    def reply(body):
        if body["max_tokens"] == 1:
            write("pinged", "")
        return "Finished."

    wait = Turn(calls=[("bash", {"command": "until [ -e pinged ]; do sleep 1; done; sleep 1"})])
    with Anthropic(wait, *[reply] * 99) as api:
        settings = {"providers": {"anthropic": {"baseUrl": api.url, "models": [model]}}}
        write(Path.home() / ".pi/agent/models.json", json.dumps(settings))
        ran = proxied(*WAYS["pi"][1], "Go.")
    assert re.search(r"2 requests, and \d+ to keep the cache alive", ran.stderr)


@pytest.mark.skipif("pi" not in AGENTS, reason="needs Pi")
def test_pi_does_not_start_with_an_api_that_the_proxy_cannot_read(write):
    with Chat() as api:
        own = {"api": "mistral-conversations", "baseUrl": api.url, "apiKey": "dummy"}
        settings = {"providers": {"mine": own | {"models": [{"id": "m"}]}}}
        write(Path.home() / ".pi/agent/models.json", json.dumps(settings))
        ran = proxied("pi", "--model", "mine/m", "-p", "Go.")
    assert (ran.returncode, "cannot read mine/m" in ran.stderr) == (2, True)
    assert api.bodies == api.rejections == []


@pytest.mark.skipif("codex" not in AGENTS, reason="needs Codex")
@pytest.mark.parametrize(
    "settings",
    [
        'openai_base_url = "URL"',
        'model_provider = "gw"\n[model_providers.gw]\n'
        'name = "gw"\nbase_url = "URL"\nenv_key = "GW"',
    ],
    ids=["built in", "gateway"],
)
def test_codex_resumes_a_session_with_and_without_the_proxy(settings, write, state, monkeypatch):
    write("secret.txt", "PASSWORD=hunter2")
    monkeypatch.setenv("GW", "its-own")
    monkeypatch.setenv("CODEX_API_KEY", "its-own")
    codex = WAYS["codex"][1]
    with Responses("One.", leak("exec_command", "cmd"), "Finished.", "Three.") as api:
        write(Path.home() / ".codex/config.toml", settings.replace("URL", api.url))
        subprocess.run([*codex, "First."], **QUIET)
        assert_guarded(api, proxied(*codex, "resume", "--last", "Second."), state, "codex")
        assert api.last["headers"]["authorization"] == "Bearer its-own"
        assert "Three." in subprocess.run([*codex, "resume", "--last", "Third."], **QUIET).stdout
    assert all(text in str(api.bodies[-1]) for text in ("First.", "Second.", "Third."))
