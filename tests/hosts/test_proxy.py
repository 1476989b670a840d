import base64
import gzip
import itertools
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import zstandard

from helpers import COMMAND, eventually, flat, handle_in, stored_bytes
from mocks import Anthropic, Chat, Fault, Responses, Turn
from mocks.server import KEY, walk
from proxying import GUARDED, every_api, history, outputs, proxied, talk
from solpi.config.loader import load
from solpi.hosts.conversation.exchange import Exchange
from solpi.hosts.conversation.pool import Conversations
from solpi.providers.apis import WIRE_APIS
from solpi.session.log import LogReader
from solpi.session.records import Accepted, Measured, Started


@every_api
def test_a_long_session_is_folded_the_same_across_a_restart(Api, solpi, state, monkeypatch):
    with Api(*["ok"] * 200) as api:
        with proxied(api) as client:
            talk(client, api, 0, 70)
        straight, change = api.bodies[:], client.proxy.conversations.cost_change
        monkeypatch.setenv("SOLPI_HOME", str(state / "again"))
        for start, stop in ((0, 25), (25, 60), (60, 70)):
            api.cached = set() if start == 0 else api.cached
            with proxied(api) as client:
                talk(client, api, start, stop)
    assert (api.rejections, api.bodies[70:] == straight, change < 0) == ([], True, True)
    last = straight[-1]
    assert last["tools"] == history(api, [])["tools"]
    assert [block["novel"] for block in walk(last) if "novel" in block][-1] == 68
    assert "solpi recall obs_" in str(last)
    assert "out 0 of the work" in solpi("recall", handle_in(str(last))).out
    assert KEY.encode() not in stored_bytes(state)


@every_api
def test_what_needs_no_change_goes_byte_for_byte(Api):
    with Api("ok") as api, proxied(api) as client:
        data = json.dumps(history(api, ["é"]) | {"unknown": [1.50]}, indent=3).encode()
        client.post(f"{api.path}?beta=true", content=data, headers={"x-novel": "1"})
        assert client.get("/v1/models").json()["error"]["message"] == "no /v1/models"
    assert (api.last["data"], api.last["headers"]["x-novel"]) == (data, "1")
    assert api.last["path"].endswith("?beta=true")


@pytest.mark.parametrize("Api", [Responses, Chat])
def test_cached_tokens_are_recorded(Api, state):
    with Api("ok", "ok") as api, proxied(api) as client:
        talk(client, api, 0, 2)
    records = LogReader(next(state.glob("sessions/*"))).records()
    assert [r.usage.cache_read for r in records if isinstance(r, Measured)] == [0, 64]


@pytest.mark.parametrize("status", [429, 529])
def test_errors_come_through_and_commit_nothing(status, state):
    with Anthropic(Fault(status, "busy")) as api, proxied(api) as client:
        response = client.ask(history(api, outputs(80)))
    assert (response.status_code, response.headers["retry-after"]) == (status, "0")
    assert response.json()["error"]["message"] == "busy"
    assert b"edited" not in next(state.rglob("log.jsonl")).read_bytes()


def test_a_reply_is_relayed_as_it_comes_and_a_hang_up_cancels_it():
    with Anthropic(Turn("Slow.", [("t", {})] * 99, pause=0.2)) as api, proxied(api) as client:
        with client.stream("POST", api.path, json=history(api, [])) as response:
            assert b"message_start" in next(response.iter_raw())
        eventually(lambda: api.hang_ups, 20)


def test_a_rejected_rewrite_falls_back_to_the_committed_view_with_its_guards():
    texts = [f"PASSWORD=hunter2 {text}" for text in outputs(80)]
    with Anthropic(Fault(400, "odd"), "ok", "ok", "ok") as api, proxied(api, GUARDED) as client:
        assert client.ask(history(api, texts)).status_code == 200
        client.post(f"{api.path}/count_tokens", json=history(api, texts[:2]))
        assert client.post(api.path, json={"messages": [{"odd": "hunter2"}]}).status_code == 400
    assert ["steps folded" in str(body) for body in api.bodies] == [True, False, False]
    assert "hunter2" not in str(api.bodies)


def test_a_guard_sees_results_whose_calls_are_on_the_server():
    with Responses("ok") as api, proxied(api, GUARDED) as client:
        body = history(api, ["PASSWORD=hunter2"])
        client.ask(body | {"input": body["input"][2:], "previous_response_id": "r"})
    assert [item["output"] for item in api.bodies[0]["input"]] == [
        "PASSWORD=[solpi: secret withheld]"
    ]


def test_it_keeps_a_history_inside_a_window_that_it_did_not_know():
    with Anthropic("ok") as api, proxied(api, "append-only") as client:
        api.window = 30_000
        assert client.ask(history(api, outputs(60))).status_code == 200
    assert len(api.rejections) == 1
    assert "drop_block" in str(api.bodies[0]["thinking"])


def test_without_a_shell_or_when_observing_nothing_is_changed():
    with Chat("ok", "ok") as api:
        with proxied(api) as client:
            client.ask(no_shell := history(api, outputs(80), tool="look"))
        with proxied(api, observe=True) as client:
            client.ask(observed := history(api, outputs(80)))
    assert api.bodies == [no_shell, observed]
    assert client.proxy.conversations.cost_change < 0


def test_rewinds_and_sub_agents_are_each_their_own_history():
    with Anthropic(*["ok"] * 99) as api, proxied(api) as client:
        talk(client, api, 70, 72)
        folded = api.bodies[-1]
        with ThreadPoolExecutor(8) as pool:
            others = [
                history(api, outputs(3, str(n)), task=["Go.", "Other."][n % 2]) for n in range(32)
            ]
            assert {r.status_code for r in pool.map(client.ask, others)} == {200}
        talk(client, api, 71, 72)
    assert all(body in api.bodies for body in others)
    assert "steps folded" in str(folded)
    assert api.bodies[-1] == folded


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://example.com"},
        {"host": "example.com"},
        {"authorization": "Bearer sk-ant-oat01-x"},
        {"chatgpt-account-id": "1"},
    ],
)
def test_browsers_foreign_hosts_and_subscriptions_are_refused(headers):
    with Anthropic("ok") as api, proxied(api) as client:
        assert client.post(api.path, json=history(api, []), headers=headers).status_code == 403
    assert not api.bodies


def test_the_command_starts_an_agent_and_reports_the_saving(write):
    agent = "import httpx2, os; url = os.environ['OPENAI_BASE_URL'] + '/chat/completions'\n"
    agent += "httpx2.post(url, content=open('b').read()); exit(3)"
    with Chat("ok") as api:
        write("b", json.dumps(history(api, outputs(80))))
        command = [*COMMAND, "proxy", "--upstream", api.url, "--", sys.executable, "-c", agent]
        ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 3
    assert ("fuse will be off" in ran.stderr, "saw no model" in ran.stderr) == (True, False)
    assert "changed their estimated cost by -" in ran.stderr


def test_a_task_run_again_with_other_ids_or_in_a_second_proxy_goes_through():
    with Anthropic(*["ok"] * 3) as api, proxied(api) as first, proxied(api) as second:
        again = json.loads(json.dumps(history(api, ["other"])).replace('"c0"', '"new"'))
        assert [
            client.ask(body).status_code
            for client, body in ((first, history(api, ["one"])), (first, again), (second, again))
        ] == [200] * 3
    assert api.bodies[1:] == [again, again]


def through(api_name, messages, pipeline="default"):
    """What is sent for `messages`, once they are old and the cache is cold."""
    Api = {"anthropic": Anthropic, "openai": Responses}[api_name]
    body = history(Api.__new__(Api), outputs(14))
    key = "input" if Api is Responses else "messages"
    body[key][1:1] = messages
    clock = itertools.count(0, 99_999).__next__
    conversations = Conversations(load(pipeline), stored=False, clock=clock)
    sent = Exchange(WIRE_APIS[api_name], body, conversations).prepare({})[0][key]
    assert "steps folded" in str(sent)
    return sent


def round_of(content, *blocks):
    call = {"type": "tool_use", "id": "x", "name": "bash", "input": {"command": "./it"}}
    result = {"type": "tool_result", "tool_use_id": "x", "content": content}
    return [
        {"role": "assistant", "content": [*blocks, call]},
        {"role": "user", "content": [result]},
    ]


@pytest.mark.parametrize(
    "messages",
    [
        round_of([{"type": "document", "title": "KEPT"}]),
        round_of("text " * 999, {"type": "compaction", "content": "KEPT"}),
        round_of("x" * 999 + "<system-reminder>\nThe user sent a new message: KEPT" + "." * 999),
        [
            {
                "role": "user",
                "content": [
                    {"type": "text", "text": t} for t in ("<task-notification>" + "x" * 999, "KEPT")
                ],
            }
        ],
    ],
    ids=["document", "compaction", "mid-turn message", "message beside a report"],
)
def test_the_users_words_and_unread_blocks_are_never_folded(messages):
    assert "KEPT" in str(through("anthropic", messages))


def test_guards_reach_reports_and_unread_blocks():
    secret = {"type": "text", "text": "PASSWORD=hunter2"}
    report = {"role": "user", "content": "<bash-stdout>PASSWORD=hunter2"}
    shell = [
        {"type": "shell_call", "call_id": "s"},
        {"type": "shell_call_output", "call_id": "s", "output": [{"stdout": secret["text"]}]},
    ]
    assert "hunter2" not in str(
        through(
            "anthropic",
            [*round_of([{"type": "search_result", "content": [secret]}]), report],
            GUARDED,
        )
    )
    sent = through("openai", shell, GUARDED)
    assert ("hunter2" in str(sent), [item.get("type") for item in sent[1:3]]) == (
        False,
        ["shell_call", "shell_call_output"],
    )


def test_a_digest_gives_each_outcome_to_its_own_call():
    calls = [
        {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(args)}
        for id, name, args in (
            ("a", "bash", {"command": "./lint"}),
            ("b", "apply_patch", {"path": "a.py"}),
        )
    ]
    texts = {"b": "apply_patch verification failed: no such line", "a": "clean"}
    digest = str(
        through(
            "openai",
            calls
            + [
                {"type": "function_call_output", "call_id": k, "output": v}
                for k, v in texts.items()
            ],
        )
    )
    assert "bash ./lint -> clean" in digest
    assert "apply_patch a.py -> FAILED" in digest


def test_a_scaled_image_stays_in_its_place_with_every_other_field():
    source = {
        "type": "base64",
        "media_type": "image/png",
        "data": base64.b64encode(flat(3000, 99).data).decode(),
    }
    blocks = [
        {"type": "text", "text": "before"},
        {"type": "image", "source": source},
        {"type": "text", "text": "after", "novel": 1},
    ]
    sent = through("anthropic", [{"role": "user", "content": blocks}])[0]["content"]
    assert (sent[1], sent[2]["source"] != source, sent[3]) == (blocks[0], True, blocks[2])
    assert "3000x99 image shown" in sent[4]["text"]


TOO_LONG = Fault(200, "Your input exceeds the context window.", "context_length_exceeded")


@every_api
def test_a_stream_that_says_too_long_is_compacted_and_the_agent_never_sees_it(Api):
    with Api(TOO_LONG, "Fits.") as api, proxied(api, "append-only") as client:
        response = client.ask(history(api, outputs(60)))
    assert ("exceeds" in response.text, "ts." in response.text) == (False, True)
    assert len(str(api.bodies[1])) < len(str(api.bodies[0])) / 2


@pytest.mark.parametrize("faults", [[TOO_LONG] * 2, [Fault(200, "Busy.", "server_error")]])
def test_a_stream_that_fails_for_good_comes_through_whole_and_commits_nothing(faults, state):
    with Responses(*faults) as api, proxied(api) as client:
        response = client.ask(history(api, outputs(80)))
    assert (response.text.count("event: "), faults[0].message in response.text) == (3, True)
    assert (len(api.bodies), client.proxy.counts.requests) == (len(faults), 0)
    assert not {Accepted, Measured} & set(map(type, records_in(state)))


def records_in(state):
    return [r for path in state.glob("sessions/*") for r in LogReader(path).records()]


@pytest.mark.parametrize(("name", "packer"), [("zstd", zstandard), ("gzip", gzip)])
def test_a_compressed_request_is_read(name, packer):
    with Responses("ok", "ok") as api, proxied(api, GUARDED) as client:
        for text in ("PASSWORD=hunter2", "plain"):
            data = packer.compress(json.dumps(history(api, [text])).encode())
            client.post(api.path, content=data, headers={"content-encoding": name})
        damaged = client.post(api.path, content=b"no", headers={"content-encoding": name})
    assert "secret withheld" in str(api.bodies[0])
    assert (api.last["data"], damaged.status_code) == (data, 400)


def test_a_request_that_goes_on_unread_is_reported(caplog):
    with Anthropic("ok") as api, proxied(api) as client:
        client.ask({"max_tokens": 9, "messages": [{"role": "user", "content": [{}]}]})
    assert "passed on unread" in caplog.text


def test_a_websocket_is_turned_down_so_that_the_client_falls_back():
    with Responses() as api, proxied(api) as client:
        headers = {"upgrade": "websocket", "connection": "upgrade"}
        assert client.get(api.path, headers=headers).status_code == 426


def test_a_session_says_once_where_it_works_and_for_whom(state, project, solpi):
    with Anthropic(*["ok"] * 4) as api:
        for label in "ab":
            with proxied(api) as client:
                client.headers["user-agent"] = "claude-cli/2.1.0 (external, cli)"
                talk(client, api, 4, 6, label)
    [started] = (record for record in records_in(state) if isinstance(record, Started))
    assert (started.root, started.model, started.agent) == (str(project), api.model, "claude-code")
    [row] = solpi("sessions", "list", "--json").json["sessions"]
    assert (row["status"], row["pid"], solpi("sessions", "verify").code) == ("idle", None, 0)
    assert "no session 'last'" in solpi("sessions", "show", "last").err
