"""The input limits in docs/security.md, at their stated values."""

from pathlib import Path

import httpx2
import pytest

from solpi.config.loader import load
from solpi.hosts.conversation.pool import Conversations
from solpi.hosts.proxy.server import Proxy, serving
from solpi.system.permissions import Permissions
from solpi.system.shell import Shell
from solpi.testing import ScriptedModel, call

MIB = 2**20


def sparse(path, size):
    with Path(path).open("wb") as file:
        file.truncate(size)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (lambda n: "#" * (256 * 1024 + n), "the limit is 262,144"),
        (lambda n: f"a: [{'1,' * (49_998 + n)}]", "more than 50,000 values"),
        (lambda n: "a: " + "[" * (32 + n) + "]" * (32 + n), "32 levels"),
    ],
)
def test_a_pipeline_file(solpi, write, text, message):
    for excess in (0, 1):
        ran = solpi("check", write("solpi.yaml", text(excess)))
        assert (message in ran.out + ran.err) is bool(excess)


def test_a_file_that_a_tool_reads(project):
    sparse("big", 256 * MIB + 1)
    (model := ScriptedModel(call("read", path="big"), "Done.")).run("none", project)
    assert "the limit is 268,435,456" in model.results[0]


def test_a_transcript(solpi):
    sparse("big.jsonl", 1024 * MIB + 1)
    assert "the limit is 1,073,741,824" in solpi("replay", "big.jsonl").err


def test_a_commands_output(project):
    part = Shell(project, Permissions(allow_all=True)).run("head -c 200M /dev/zero")
    assert part.ending == "stopped after printing 128 MiB"
    assert 128 * MIB < len(part.text) < 129 * MIB


def test_a_request_to_the_proxy():
    with serving(Proxy(Conversations(load("none")), {}), 0) as url:
        chunks = (bytes(size) for size in [*[MIB] * 512, 1])
        response = httpx2.post(f"{url}/v1/messages", content=chunks, timeout=60)
    assert (response.status_code, "larger than 512 MiB" in response.text) == (400, True)
