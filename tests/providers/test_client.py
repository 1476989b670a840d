"""The real loop and SDKs, over HTTP, against strict mocks of each provider's API."""

from contextlib import closing

import pytest

from helpers import flat, stored_bytes
from mocks import APIS, Anthropic, Chat, Fault, Responses, Turn
from mocks.server import KEY
from solpi import Notice, Reply, SolpiError, User
from solpi.core.transcript import Request
from solpi.providers.client import Client

every_api = pytest.mark.parametrize("Api", APIS)


@pytest.fixture
def run(solpi, monkeypatch):
    def run(api, *args):
        monkeypatch.setenv(api.key_name, KEY)
        ran = solpi("run", *args, "--model", api.model, "--base-url", api.url, "--json", "--yes")
        assert not api.rejections
        return ran

    return run


@every_api
def test_a_task_with_tools_images_and_a_follow_up(Api, run, write, project):
    write("given.png", flat(colour="blue").data)
    write("seen.png", flat(colour="red").data)
    write("AGENTS.md", "Always rhyme.")
    fused = {"path": "a.txt", "content": "hi", "then_run": {"command": "cat a.txt; exit 3"}}
    calls = [("read", {"path": "seen.png"}), ("write", fused), ("read", {"path": "absent"})]
    with Api(Turn("Looking.", calls), "All done.", "Again done.") as api:
        first = run(api, "Do it.", "--image", "given.png", "--pipeline", "scene")
        second = run(api, "More.", "--resume", first.json["session"])
    assert (first.code, first.json["status"], first.json["final"]) == (0, "done", "All done.")
    assert first.json["requests"] == 2
    assert first.json["cost_usd"] > 0
    assert first.json["usage"]["cache_read"] > 0
    assert (project / "a.txt").read_text() == "hi"
    assert [image.getpixel((0, 0)) for image in api.images(api.bodies[1])] == [
        (0, 0, 255),
        (255, 0, 0),
    ]
    assert all(text in str(api.bodies[1]) for text in ("Always rhyme.", "exit code 3", "absent"))
    assert second.json["final"] == "Again done."
    assert all(text in str(api.bodies[2]) for text in ("All done.", "More.", "magnify"))


@every_api
def test_passing_faults_and_dropped_streams_are_retried(Api, run, project):
    call = [("bash", {"command": "echo x >> count"})]
    script = (
        Fault(429),
        Fault(503),
        Turn("Half of this.", call, drop=True),
        Turn(calls=call),
        "Done.",
    )
    with Api(*script) as api:
        ran = run(api, "Go.")
    assert (ran.json["status"], ran.json["requests"]) == ("done", 2)
    assert (project / "count").read_text() == "x\n"
    assert api.bodies[0] == api.bodies[3]


@every_api
def test_a_rejection_fails_at_once_and_leaks_no_key(Api, run, state):
    with Api(Fault(401, f"the key {KEY} is wrong"), "Unused.") as api:
        ran = run(api, f"My key is {KEY}.")
    assert (ran.code, ran.json["status"], len(api.bodies)) == (1, "failed", 1)
    assert "401" in ran.err
    assert KEY not in ran.out + ran.err
    assert KEY.encode() not in stored_bytes(state)


@every_api
def test_the_calls_of_a_cut_off_reply_are_not_run(Api, run, project):
    with Api(Turn(calls=[("bash", {"command": "touch ran"})], cut_off=True), "Done.") as api:
        assert run(api, "Go.").json["status"] == "done"
    assert not (project / "ran").exists()
    assert "cut off" in str(api.bodies[1])


@every_api
def test_text_streams_in_pieces(Api):
    pieces = []
    with (
        Api("One, two.") as api,
        closing(Client(api.model, api.url, on_text=pieces.append)) as client,
    ):
        reply = client.reply(Request("S", (), (User("Hi"),)))
    assert "".join(pieces) == reply.text == "One, two."
    assert len(pieces) > 1


@pytest.mark.parametrize("Api", [api for api in APIS if api is not Chat])
def test_effort_reaches_the_provider(Api, run):
    with Api("Done.") as api:
        assert run(api, "Go.", "--effort", "high").json["status"] == "done"
    assert "high" in str(api.bodies[0]).lower()


def test_each_request_reads_all_of_the_last_from_the_cache(run):
    many = Turn(calls=[("bash", {"command": f"echo {n}"}) for n in range(15)])
    with Anthropic(Turn(calls=[("bash", {"command": "seq 3000"})]), many, many, "Done.") as api:
        run(api, "Go.")
    for earlier, later in zip(api.usages, api.usages[1:], strict=False):
        whole = earlier["cache_read_input_tokens"] + earlier["cache_creation_input_tokens"]
        assert later["cache_read_input_tokens"] >= whole > 0


def test_thinking_stays_valid_after_an_edit_of_history():
    with Anthropic("First.", "Second.") as api, closing(Client(api.model, api.url)) as client:
        reply = client.reply(Request("S", (), (User("A long task."),)))
        assert (
            client.reply(Request("S", (), (Notice("Short."), reply, User("On.")))).text == "Second."
        )
    assert "signature-1" in str(api.bodies[1])


def test_a_request_that_the_api_refuses_is_an_error():
    items = (User("Hi"), Reply("A prefill."))
    with (
        Anthropic("Unused.") as api,
        closing(Client(api.model, api.url)) as client,
        pytest.raises(SolpiError, match="400"),
    ):
        client.reply(Request("S", (), items))


def test_the_21st_image_after_a_3000_px_one_is_valid(run, write):
    write("wide.png", flat(3000, 200).data)
    write("small.png", flat().data)
    reads = [Turn(calls=[("read", {"path": "small.png"})] * 10)] * 2
    with Anthropic(Turn(calls=[("read", {"path": "wide.png"})]), *reads, "Done.") as api:
        assert run(api, "Look.").json["status"] == "done"
    assert len(api.images(api.bodies[-1])) == 21
    assert "3000x200 image shown at 1920x128" in str(api.bodies[-1])


def test_arguments_that_are_not_json_go_back_as_an_error(run):
    with Chat(Turn(calls=[("bash", '{"command": oops')]), "Done.") as api:
        assert run(api, "Go.").json["status"] == "done"
    assert "bad arguments" in str(api.bodies[1])


def test_cost_and_time_limits_stop_the_run(run):
    with Anthropic(Turn(calls=[("bash", {"command": "true"})]), Turn("Slow.", pause=2)) as api:
        costly = run(api, "Go.", "--max-cost", "0.000001").json
        slow = run(api, "--resume", "last", "--max-time", "1").json
    assert (costly["status"], costly["requests"]) == ("limit", 1)
    assert (slow["status"], slow["requests"]) == ("limit", 0)


def test_a_local_model_needs_no_key_and_has_no_price(solpi):
    with Chat("Done.") as api:
        ran = solpi("run", "Go.", "--model", "openai-chat:mine", "--base-url", api.url, "--json")
    assert (ran.json["status"], ran.json["cost_usd"]) == ("done", None)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["Go."], "choose a model"),
        (["Go.", "--model", "antropic:x"], "did you mean 'anthropic'?"),
        (["Go.", "--model", "anthropic:x"], "ANTHROPIC_API_KEY"),
        (["Go.", "--pipeline", "scen"], "did you mean 'scene'?"),
        (["Go.", "--image", "absent.png"], "absent.png"),
        (["--resume", "nothing"], "no session"),
        ([], "give a task"),
    ],
)
def test_bad_usage_names_the_mend_and_leaves_no_session(solpi, state, args, message):
    ran = solpi("run", *args, "--json")
    assert ran.code == 2
    assert message in ran.json["error"]
    assert not list(state.glob("sessions/*"))


def test_unusable_replies_are_paid_for_and_a_cut_off_one_is_not_retried(run):
    with Anthropic("", "Done.", Turn(cut_off=True)) as api:
        retried, cut_off = run(api, "Go.").json, run(api, "Other.").json
    assert retried["usage"]["prompt"] == 2 * (api.usages[0]["cache_creation_input_tokens"])
    assert (cut_off["status"], len(api.bodies)) == ("limit", 3)


def test_openai_is_told_not_to_store_responses(run):
    with Responses("Done.") as api:
        run(api, "Go.")
    assert api.bodies[0]["store"] is False


@every_api
def test_an_empty_reply_to_a_result_ends_the_turn_and_is_not_sent_back(Api, run):
    with Api(Turn("That is all.", [("bash", {"command": "true"})]), "", "Done.") as api:
        first = run(api, "Go.").json
        assert (first["status"], first["requests"], len(api.bodies)) == ("done", 2, 2)
        assert run(api, "More.", "--resume", "last").json["final"] == "Done."
    assert not any(reasoning in str(api.bodies[2]) for reasoning in ("signature-2", "sealed-2"))
