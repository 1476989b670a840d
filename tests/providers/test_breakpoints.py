"""Where the cache is marked for GPT and for Claude through OpenRouter, by each host."""

import copy
from contextlib import closing

import httpx2
import pytest

from mocks import Anthropic, Chat, Fault, Responses
from mocks.anthropic import lifetimes
from mocks.server import KEY, walk
from solpi import Call, Part, Reply, Result, Saver, User
from solpi.core.transcript import Request
from solpi.providers.client import Client

GPT, CLAUDE = "gpt-5.6", "anthropic/claude-sonnet-5.6"
BREAKPOINT, CONTROL = "prompt_cache_breakpoint", "cache_control"
both_apis = pytest.mark.parametrize("Api", [Responses, Chat])


def provider(Api):
    return Api.model.partition(":")[0]


def marks(body, field):
    """How each text that holds the field starts, or "request" for the request itself."""
    return [each.get("text", "request")[:8] for each in walk(body) if field in each]


def send(Api, name, breakpoints, *script, lasting=None, **options):
    items = [User("Go.")]
    for n in range(4):
        items += [Reply(calls=(Call(f"c{n}", "bash"),)), Result(f"c{n}", (Part(f"out {n}"),))]
    with (
        Api(*script, "ok") as api,
        closing(Client(f"{provider(Api)}:{name}", api.url, **options)) as client,
    ):
        reply = client.reply(Request("Prompt", (), tuple(items), breakpoints, lasting))
    assert not api.rejections
    return api.bodies[-1], reply


@both_apis
def test_a_run_marks_the_anchors_for_gpt(Api):
    assert marks(send(Api, GPT, (1, 5))[0], BREAKPOINT) == ["Prompt", "Go.", "out 1"]


@both_apis
@pytest.mark.parametrize("name", ["gpt-5.5", "mine"])
def test_a_run_sends_other_models_nothing_new(Api, name):
    assert send(Api, name, (1, 5))[0] == send(Api, name, ())[0]


@pytest.mark.parametrize(
    ("breakpoints", "expected"),
    [((), ["Prompt", "out 3"]), ((1, 3, 5), ["Go.", "out 0", "out 1", "out 3"])],
)
def test_a_run_has_claude_cached_through_chat(breakpoints, expected):
    body, reply = send(Chat, CLAUDE, breakpoints)
    assert (marks(body, CONTROL), reply.usage.cache_write) == (expected, 32)
    assert "prompt_cache" not in str(body)


def test_a_run_has_claude_cached_through_responses_and_messages():
    body, _ = send(Responses, CLAUDE, (5,))
    assert (marks(body, CONTROL), marks(body, BREAKPOINT)) == (["request"], ["out 1"])
    assert send(Anthropic, CLAUDE, ())[1].usage.cache_write


@both_apis
def test_a_stages_lone_question_is_not_cached(Api):
    assert "cache" not in str(send(Api, CLAUDE, (), cache=False)[0])


@both_apis
@pytest.mark.parametrize(("name", "field"), [(GPT, BREAKPOINT), (CLAUDE, CONTROL)])
def test_a_run_goes_on_without_marks_that_the_server_refuses(Api, name, field):
    body, reply = send(Api, name, (5,), Fault(400, f"unknown field {field}"))
    assert (reply.text, "cache" in str(body)) == ("ok", False)


def request(Api, name, rounds, **fields):
    history = [{"role": "system", "content": "Prompt"}, {"role": "user", "content": "Go."}]
    for n in range(rounds):
        id, output = f"c{n}", f"out {n:<3} of the work\n" * 300
        call = {"name": "bash", "arguments": f'{{"command": "./show {n}"}}'}
        history += {
            Responses: [
                {"type": "function_call", "call_id": id, **call},
                {"type": "function_call_output", "call_id": id, "output": output},
            ],
            Chat: [
                {"role": "assistant", "tool_calls": [{"id": id, "function": call}]},
                {"role": "tool", "tool_call_id": id, "content": output},
            ],
        }[Api]
    body = {"model": name, "tools": [{"name": "bash", "function": {"name": "bash"}}], **fields}
    return body | {"reasoning_effort": "none", "input" if Api is Responses else "messages": history}


def prepared(Api, body):
    """A long history is rewritten at once, since none of it is cached yet."""
    given = copy.deepcopy(body)
    with Saver(provider(Api), "default") as saver:
        sent = saver.prepare(**body)
    assert body == given
    with Api() as api:
        api.check(sent | {"tools": []}, {"authorization": KEY})
    return sent


@both_apis
@pytest.mark.parametrize(
    ("name", "fields", "marked"),
    [
        (GPT, {}, True),
        (GPT, {"prompt_cache_options": {"mode": "explicit"}}, False),
        ("gpt-5.5", {}, False),
        ("mine", {}, False),
    ],
)
def test_a_saver_marks_a_rewrites_anchors_only_where_they_are_taken(Api, name, fields, marked):
    sent = prepared(Api, request(Api, name, 40, **fields))
    assert "obs_" in str(sent.get("input") or sent["messages"])
    assert bool(marks(sent, BREAKPOINT)) is marked


@pytest.mark.parametrize(
    ("name", "field", "mark", "most"),
    [(GPT, BREAKPOINT, {"mode": "explicit"}, 3), (CLAUDE, CONTROL, {"ttl": "1h"}, 4)],
)
@pytest.mark.parametrize("free", [0, 1])
def test_only_the_marks_that_the_agent_leaves_free_are_used(name, field, mark, most, free):
    body = request(Chat, name, 40)
    body["messages"][0]["content"] = [{"type": "text", "text": "P", field: mark}] * (most - free)
    assert [each[field] for each in walk(prepared(Chat, body)) if field in each] == [mark] * most


def test_a_saver_has_claude_cached_from_the_first_request_of_a_conversation():
    assert marks(prepared(Chat, request(Chat, CLAUDE, 0)), CONTROL) == ["Prompt", "Go."]
    assert marks(prepared(Responses, request(Responses, CLAUDE, 0)), CONTROL) == ["request"]
    assert not marks(prepared(Chat, request(Chat, CLAUDE, 0, tools=[])), CONTROL)
    first, *anchors, last = marks(prepared(Chat, request(Chat, CLAUDE, 40)), CONTROL)
    assert (first, bool(anchors), last) == ("Prompt", True, "out 39  ")


@both_apis
@pytest.mark.parametrize(("name", "field"), [(GPT, BREAKPOINT), (CLAUDE, CONTROL)])
def test_the_proxy_keeps_a_rewrite_and_drops_marks_that_the_server_refuses(Api, name, field):
    with (
        Api(Fault(400, f"unknown field {field}"), "ok", "ok") as api,
        Saver(provider(Api), "default") as saver,
    ):
        url = saver.serve(api.url).removesuffix("/v1") + api.path
        for rounds in (40, 41):
            body = request(Api, name, rounds)
            assert httpx2.post(url, json=body, headers={"authorization": KEY}).is_success
    assert [bool(marks(body, field)) for body in api.bodies] == [True, False, False]
    assert len(str(api.bodies[1])) < len(str(request(Api, name, 20)))


@pytest.mark.parametrize(
    ("lasting", "sent"), [(None, ["5m"] * 3), ("prompt", ["1h", "5m", "5m"]), ("all", ["1h"] * 3)]
)
def test_a_run_gives_each_breakpoint_its_lifetime(lasting, sent):
    body, _ = send(Anthropic, "claude-sonnet-5-6", (3,), lasting=lasting)
    assert lifetimes(body) == sent
