"""What each host declares is what it does."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

import httpx2
import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client

from hosts.test_plugins import Plugin
from mocks import Anthropic
from solpi import Saver, run
from solpi.agents import transcripts
from solpi.config.loader import always, choose, load
from solpi.hosts import abilities
from solpi.hosts.conversation.pool import Conversations
from solpi.hosts.proxy.server import Proxy, serving
from solpi.hosts.replay.drive import replay
from solpi.hosts.replay.priced import Priced
from solpi.testing import ScriptedModel, call

SPY = """\
from pathlib import Path
from solpi import Part, Stage, Tool

def mark(name):
    with Path("seen").open("a") as file:
        print(name, file=file)

class Spy(Stage):
    def prompt(self, ctx): return "SPY-PROMPT"
    def tools(self, tools, ctx):
        return [*tools, Tool("spy_tool", "", {"type": "object"}, lambda args: "ok")]
    def after_message(self, ctx): mark("after_message")
    def before_call(self, call, ctx): mark("before_call")
    def after_calls(self, ctx): mark("after_calls")
    def propose(self, view, ctx): mark("propose")
    def on_result(self, part, ctx):
        mark("on_result")
        for service in filter(ctx.offers, ("shell", "files", "model", "recall")):
            mark(service)
"""
USE = {"type": "tool_use", "id": "c", "name": "spy_tool", "input": {}}
BODY = {
    "model": "m",
    "max_tokens": 9,
    "tools": [{"name": "bash"}],
    "messages": [
        {"role": "user", "content": "Go."},
        {"role": "assistant", "content": [USE]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "ok"}]},
    ],
}


def in_a_run():
    run("Go.", model=(model := ScriptedModel(call("spy_tool"), "Done.")), pipeline="p.yaml")
    return model.requests[0]


def in_the_proxy():
    with Anthropic("ok") as api:
        proxy = Proxy(Conversations(load("p.yaml")), {"anthropic": api.url})
        with serving(proxy, 0) as url:
            httpx2.post(url + api.path, json=BODY, headers={"x-api-key": "dummy"})
    return api.bodies[0]["tools"], api.bodies[0].get("system")


def in_mcp():
    async def talk():
        arguments = ["-m", "solpi", "mcp", "--pipeline", "p.yaml"]
        server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        async with (
            stdio_client(server, sys.__stderr__) as streams,
            ClientSession(*streams) as client,
        ):
            started = await client.initialize()
            await client.call_tool("spy_tool")
            return started.instructions, await client.list_tools()

    return asyncio.run(talk())


def in_a_saver():
    with Saver("anthropic", "p.yaml") as saver:
        saver.record({}, request := saver.prepare(**BODY))
        saver.call("spy_tool", {})
    return request


def in_a_replay():
    model, requests = ScriptedModel(call("bash"), "Done."), []
    recording = transcripts.read(run("Go.", model=model, pipeline="none").path / "log.jsonl")
    replay(Priced(recording), load("p.yaml"), lambda number, request: requests.append(request))
    return requests[0]


def in_a_plugin():
    shutil.copy("p.yaml", "solpi.yaml")
    choose(Path.cwd(), None, always)
    plugin, spied = Plugin(), {"id": "c", "name": "spy_tool", "input": {}}
    plugin("message"), plugin("call", call=spied)
    plugin("result", call=spied, content="ok", failed=False, last=True)
    plugin("history", same=0, rest=[{"role": "user", "content": "Go."}], then="rewrite")
    sent = plugin("setup")
    plugin.server.close()
    return sent, in_mcp()


DRIVERS = in_a_run, in_a_plugin, in_the_proxy, in_mcp, in_a_saver, in_a_replay


@pytest.mark.parametrize(("host", "drive"), list(zip(abilities.HOSTS, DRIVERS, strict=True)))
def test_a_host_has_just_the_hooks_and_services_that_it_declares(host, drive, write):
    write("spy.py", SPY)
    write("p.yaml", "stages: [./spy.py:Spy]")
    sent = str(drive())
    once = [
        hook for hook, sign in (("prompt", "SPY-PROMPT"), ("tools", "spy_tool")) if sign in sent
    ]
    assert {*once, *Path("seen").read_text().split()} == {*host.hooks, *host.services}


def test_check_says_what_a_file_will_not_do_on_each_host(solpi, write):
    write("solpi.yaml", "extends: scene\nlimits: {cost: 2}")
    hosts = solpi("check", "--json").json["hosts"]
    assert hosts["solpi run"] == []
    assert "pack, compact will not rewrite old history" in hosts["solpi mcp"]
    assert {"visual will be off (no files)", "limits.cost will not apply"} < {*hosts["solpi proxy"]}
    assert "\n  in Saver:        fuse will be off (no shell)\n" in solpi("check").out
