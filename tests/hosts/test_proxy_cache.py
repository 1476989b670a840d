"""The proxy's own use of the cache: lifetimes, polls and pings."""

import json
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2
import openai
import pytest

from helpers import eventually
from mocks import Anthropic, Fault, Responses
from mocks.anthropic import lifetimes
from mocks.server import KEY
from solpi.config.loader import load
from solpi.core.pricing import Terms
from solpi.hosts.conversation.pool import Conversations
from solpi.hosts.proxy.server import Proxy, serving
from solpi.providers.anthropic import Messages
from solpi.session.log import LogReader
from solpi.session.records import Pinged

HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
MINUTES = {"cache_control": {"type": "ephemeral"}}
RUNNING = "Chunk ID: 1\nWall time: 5.0 seconds\nProcess running with session ID 7\nOutput:\n"


@contextmanager
def proxied(api, planner="{}", observe=False, **options):
    Path("p.yaml").write_text(f"version: 1\nextends: default\nplanner: {planner}\n")
    upstreams = dict.fromkeys(["anthropic", "openai"], api.url)
    proxy = Proxy(Conversations(load("p.yaml"), **options), upstreams, observe)
    with serving(proxy, 0) as url, httpx2.Client(headers={"x-api-key": KEY}) as client:
        proxy.ask = lambda body: client.post(url + api.path, json=body)
        proxy.sdk = openai.OpenAI(base_url=f"{url}/v1", api_key=KEY).responses
        yield proxy


def messages(rounds, mark, system_marks=1):
    said = [{"role": "user", "content": [{"type": "text", "text": "Go."}]}]
    for n in range(rounds):
        call = {"type": "tool_use", "id": f"c{n}", "name": "bash", "input": {"command": f"./{n}"}}
        result = {"type": "tool_result", "tool_use_id": f"c{n}", "content": f"out {n} " * 900}
        said += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    said[-1]["content"][0] |= mark
    system = [{"type": "text", "text": "Rule."} | mark] * system_marks or "Rule."
    body = {"model": "claude-sonnet-5-6", "max_tokens": 9, "tools": [{"name": "bash"}]}
    return body | {"system": system, "messages": said}


@pytest.mark.parametrize(
    ("mark", "system_marks", "sent"),
    [(HOUR, 2, ["1h", "1h", "5m"]), (HOUR, 0, ["1h", "5m"]), ({}, 0, [])],
)
def test_the_prompt_keeps_the_hour_and_history_gets_minutes(mark, system_marks, sent):
    with Anthropic("Ok.") as api, proxied(api) as proxy:
        proxy.ask(messages(0, mark, system_marks))
    assert lifetimes(api.bodies[0]) == sent


def test_a_rewrites_anchor_takes_the_one_free_mark_and_keeps_the_order():
    now = [0]
    with Anthropic(*["Ok."] * 12) as api, proxied(api, clock=lambda: now[0]) as proxy:
        for rounds in range(12):
            now[0] += 600 * (rounds == 11)
            proxy.ask(messages(rounds, HOUR, 2))
    assert "steps folded" in str(api.bodies[-1])
    assert (lifetimes(api.bodies[-1]), api.rejections) == (["1h", "1h", "5m", "5m"], [])


def test_a_server_that_refuses_a_lifetime_gets_the_agents_own_marks():
    refusal = Fault(400, "cache_control.ttl: not supported")
    with Anthropic(refusal, "Ok.") as api, proxied(api) as proxy:
        assert proxy.ask(body := messages(0, HOUR)).status_code == 200
    assert api.bodies[-1] == body


def polling(output=RUNNING, **arguments):
    def round_of(id, name, arguments, output):
        call = {"call_id": id, "name": name, "arguments": json.dumps(arguments), "id": f"fc_{id}"}
        return [{"type": "function_call", **call}, result_of(id, output)]

    start = round_of("a", "exec_command", {"cmd": "make"}, RUNNING)
    poll = round_of("b", "write_stdin", {"session_id": 7} | arguments, output)
    return [{"role": "user", "content": "Build."}, *start, *poll]


def result_of(id, output):
    return {"type": "function_call_output", "call_id": id, "output": output}


def respond(proxy, items, **options):
    options = {"model": "gpt-5.6", "store": False} | options
    *_, completed = proxy.sdk.create(input=items, stream=True, **options)
    return [item.to_dict() for item in completed.response.output]


def test_a_silent_command_is_polled_without_the_model_a_few_times_in_a_row():
    items = polling()
    with Responses(*["Ok."] * 3) as api, proxied(api, "{polls: 2}") as proxy:
        respond(proxy, items[:1]), respond(proxy, items[:3])
        for _ in range(2):
            [call] = respond(proxy, items)
            assert (call["name"], call["arguments"]) == ("write_stdin", '{"session_id": 7}')
            items += [call, result_of(call["call_id"], RUNNING)]
        assert (len(api.bodies), proxy.counts.polls) == (2, 2)
        respond(proxy, items)
    assert (len(api.bodies[2]["input"]), api.rejections) == (len(items), [])


@pytest.mark.parametrize(
    ("items", "options", "observe"),
    [
        (polling(RUNNING + "Password:"), {}, False),
        (polling(RUNNING.replace("running with session ID 7", "exited with code 0")), {}, False),
        (polling(chars="y\n"), {}, False),
        (polling(), {"store": True}, False),
        (polling(), {}, True),
    ],
    ids=["output", "ended", "typed", "stored", "observed"],
)
def test_anything_else_goes_to_the_model(items, options, observe):
    with Responses(*["Ok."] * 3) as api, proxied(api, observe=observe) as proxy:
        for count in (1, 3, 5):
            respond(proxy, items[:count], **options)
    assert len(api.bodies) == 3


BRIEF = Terms(ttl=2)


def test_pings_repeat_the_last_request_for_no_reply_and_are_counted(state):
    body = messages(1, MINUTES) | {"stream": True}
    with Anthropic(*["Ok."] * 9) as api, proxied(api, "{keep_alive: 4}", terms=BRIEF) as proxy:
        proxy.ask(body)
        eventually(lambda: len(pings_in(state)) == 2)
    del body["stream"]
    assert api.bodies[1:] == [body | {"max_tokens": 0}] * 2
    assert pings_in(state)[0].usage.cache_read > 0
    assert proxy.conversations.cost_change > 0


def pings_in(state):
    records = (r for log in state.rglob("wire*") for r in LogReader(log).records())
    return [record for record in records if isinstance(record, Pinged)]


def test_no_ping_is_sent_unasked_nor_for_a_lone_question_nor_after_a_refusal():
    with (
        Anthropic(*["Ok."] * 3, Fault(401)) as api,
        proxied(api, terms=BRIEF) as usual,
        proxied(api, "{keep_alive: 60}", terms=BRIEF) as asked,
    ):
        usual.ask(messages(1, MINUTES))
        asked.ask(messages(0, MINUTES) | {"model": "claude-haiku-5-5"})
        asked.ask(messages(2, MINUTES))
        time.sleep(4)
    assert [len(body["messages"]) for body in api.bodies] == [3, 1, 5, 5]


@pytest.mark.parametrize(
    "field", [{"thinking": {"type": "enabled"}}, {"tool_choice": {"type": "any"}}]
)
def test_a_request_that_cannot_go_without_a_reply_gets_no_ping(field):
    assert Messages().ping(messages(1, HOUR) | field) is None
