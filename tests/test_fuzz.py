"""Whatever our parsers are given, they return or raise an error that is meant for people."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings, strategies as st

from helpers import ROOT, encoded, speckled
from solpi import SolpiError
from solpi.agents import transcripts
from solpi.config.explain import resolved
from solpi.config.file_tests import run_tests
from solpi.config.loader import load, load_file
from solpi.core.shell_syntax import simple_commands
from solpi.hosts.conversation.exchange import Exchange
from solpi.hosts.conversation.pool import Conversations
from solpi.hosts.replay.drive import replay
from solpi.hosts.replay.priced import Priced
from solpi.providers.apis import WIRE_APIS
from solpi.system import images

WORDS = """
type role content text user assistant tool tool_use tool_result id name input tool_use_id
message payload response_item function_call function_call_output call_id output usage session
parentId image source data command Bash plan steps
""".split()  # noqa: SIM905
YAML = """
version extends stages use id with when before enabled guard tests given expect name output
contains fuse visual reduce pack after changed run watch keep limits prices path role default
${env:A} ./a.py:A
""".split()  # noqa: SIM905


def trees(words):
    word = st.sampled_from(words)
    leaves = word | st.none() | st.booleans() | st.integers(-1, 3) | st.text(max_size=3)
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(word, inner, max_size=5),
        max_leaves=12,
    )


def mutated(data, value, words):
    """`value` with one of its branches swapped for an arbitrary tree."""
    if isinstance(value, dict | list) and value and data.draw(st.integers(0, 5)):
        key = data.draw(
            st.sampled_from(list(value) if isinstance(value, dict) else range(len(value)))
        )
        copy = value.copy()
        copy[key] = mutated(data, value[key], words)
        return copy
    return data.draw(trees(words))


def damaged(data, whole):
    at = data.draw(st.integers(0, len(whole)))
    return (
        whole[:at] + data.draw(st.binary(max_size=4)) + whole[at + data.draw(st.integers(0, 9)) :]
    )


PIPELINE = {
    "extends": "default",
    "stages": [
        "visual",
        {
            "use": "fuse",
            "id": "f",
            "before": "visual",
            "when": {"role": "shell"},
            "with": {"after": [{"changed": "a", "run": "b"}]},
        },
    ],
    "tests": [{"name": "n", "given": [{"output": "a"}], "expect": {"contains": "a"}}],
}
CALL = {"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": "ls"}}
MESSAGES = [
    {"role": "user", "content": "Go."},
    {
        "role": "assistant",
        "content": [{"type": "text", "text": "On it."}, CALL],
        "usage": {"input_tokens": 9},
    },
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "a"}]},
]


@settings(max_examples=300)
@given(data=st.data())
def test_pipeline_files(write, data):
    sample = (ROOT / "examples" / "redact" / "solpi.yaml").read_bytes()
    text = (
        json.dumps(mutated(data, PIPELINE, YAML)).encode()
        if data.draw(st.integers(0, 3))
        else damaged(data, sample)
    )
    with suppress(SolpiError):
        definition = load_file(write("p.yaml", text), lambda *_: False, partly=True)
        assert isinstance(resolved(definition)["stages"], list)
        assert all(problem.place.line for problem in run_tests(definition))


@settings(max_examples=300)
@given(data=st.data())
def test_transcripts(write, data):
    rows = [{"type": message["role"], "message": message} for message in MESSAGES]
    index = data.draw(st.integers(0, 2))
    rows[index] = mutated(data, rows[index], WORDS)
    with suppress(SolpiError):
        recording = transcripts.read(write("t.jsonl", "\n".join(map(json.dumps, rows)).encode()))
        assert replay(Priced(recording), load("default")).cost >= 0


@settings(max_examples=400)
@given(data=st.data(), api=st.sampled_from(["anthropic", "anthropic", "openai", "openai-chat"]))
def test_request_bodies(data, api):
    body = {
        "model": "m",
        "tools": [{"name": "Bash"}],
        "input" if api == "openai" else "messages": MESSAGES,
    }
    sent = mutated(data, body, WORDS)
    with suppress(SolpiError):
        exchange = Exchange(WIRE_APIS[api], sent, Conversations(load("none"), stored=False))
        assert exchange.prepare({})[0] is sent


def test_a_call_id_that_is_not_text_makes_a_request_unreadable():
    body = {"model": "m", "messages": [{"role": "assistant", "content": [CALL | {"id": []}]}]}
    conversations = Conversations(load("none"), stored=False)
    with pytest.raises(SolpiError, match="must be text"):
        Exchange(WIRE_APIS["anthropic"], body, conversations).prepare({})


@pytest.mark.parametrize("text", ["${env:A}", "stages: ${env:A}", "tests: ${env:A}"])
def test_a_variable_cannot_stand_for_a_list_or_a_mapping(write, text):
    with pytest.raises(SolpiError, match="is not valid here"):
        load_file(write("p.yaml", text), lambda *_: False, partly=True)


@given(data=st.data(), kind=st.sampled_from(["PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "PPM"]))
def test_images(data, kind):
    with suppress(SolpiError):
        assert images.decode(damaged(data, encoded(speckled(4, 4), kind))).mode in ("RGB", "RGBA")


@given(
    st.lists(st.sampled_from([*"ab '\"\\\n;|&<>()`=#/-", "sudo ", "<<E", "bash -c ", "timeout "]))
)
def test_shell_lines(pieces):
    assert all(simple.words for simple in simple_commands("".join(pieces)))
