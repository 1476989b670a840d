"""`solpi.run` and `Saver`."""

import asyncio
import importlib.metadata
import json
import resource
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import solpi
from helpers import flat
from mocks import Anthropic, Turn
from solpi import Call, InputError, Reply, Saver, run
from solpi.session.log import LogReader
from solpi.session.records import Added, Measured
from solpi.testing import ScriptedModel, call


def test_the_package_lists_its_names_and_its_version():
    assert {"run", "Saver", "Stage", "__version__"} <= set(dir(solpi))
    assert all(getattr(solpi, name) for name in dir(solpi))
    assert solpi.__version__ == importlib.metadata.version("solpi")


def test_run_returns_an_outcome_from_any_thread_and_leaves_the_process_alone(capfd, write):
    write("a.png", flat().data)
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    with Anthropic(Turn(calls=[("bash", {"command": "echo 42"})]), "It is 42.", "Yes.") as api:
        options = {"model": api.model, "base_url": api.url, "images": ["a.png"], "yes": True}
        with ThreadPoolExecutor() as pool:
            outcome = pool.submit(run, "Go.", **options).result()

        async def follow_up():
            return run("Sure?", resume=outcome.session)

        second = asyncio.run(follow_up())
    assert (outcome.status, outcome.final, outcome.requests) == ("done", "It is 42.", 2)
    assert (outcome.cost_usd > 0, "reduce" in outcome.stages) == (True, True)
    assert (second.final, second.path, len(api.images(api.bodies[-1]))) == ("Yes.", outcome.path, 1)
    assert capfd.readouterr() == ("", "")
    assert handlers == [signal.getsignal(number) for number in signal.valid_signals()]


def test_run_asks_before_a_command_and_works_in_the_given_project(write, project):
    write("other/solpi.yaml", "limits: {requests: 2}")
    asked, model = [], ScriptedModel(*[call("bash", command=f"touch {name}") for name in "ab"])
    outcome = run(
        "Go.", model=model, project="other", ask=lambda a: asked.append(a) or "touch a" in a
    )
    assert (outcome.status, asked) == ("limit", ["run: touch a", "run: touch b"])
    assert sorted(path.name for path in project.glob("other/?")) == ["a"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "choose a model"),
        ({"model": "antropic:x"}, "did you mean 'anthropic'"),
        ({"max_requests": 0}, "must be at least 1"),
        ({"effort": "most"}, "'effort' cannot be"),
        ({"project": "absent"}, "is not a folder"),
        ({"project": "untrusted"}, "not approved"),
        ({"images": ["untrusted/solpi.yaml"]}, "is not an image"),
    ],
)
def test_run_raises_for_bad_input_and_leaves_no_session(options, message, write, state):
    write("untrusted/solpi.yaml", "base_url: http://127.0.0.1:1")
    with pytest.raises(InputError, match=message):
        run("Go.", **options)
    assert not list(state.glob("sessions/*"))


def test_ctrl_c_reaches_the_caller_and_the_session_can_go_on():
    def interrupt(request):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("Go.", model=ScriptedModel(interrupt))
    assert run(resume="last", model=ScriptedModel("Done.")).final == "Done."


class Chat:
    """A conversation whose usage tells which one it is."""

    tool, args = "bash", None

    def __init__(self, saver, number, task=None, size=10):
        self.saver, self.number, self.size = saver, number, size
        self.messages = [{"role": "user", "content": task or f"Task {number}."}]

    def prepare(self):
        self.request = self.saver.prepare(model="claude-sonnet-5-6", messages=self.messages)
        return self.request

    def record(self, explicit=False):
        id = f"{self.number}-{len(self.messages)}"
        use = {
            "type": "tool_use",
            "id": id,
            "name": self.tool,
            "input": self.args or {"command": f"./show {id}"},
        }
        usage = {"input_tokens": len(str(self.request)) // 3, "output_tokens": self.number}
        self.saver.record({"content": [use], "usage": usage}, *([self.request] if explicit else []))
        result = {"type": "tool_result", "tool_use_id": id, "content": f"out {id}\n" * self.size}
        self.messages += [
            {"role": "assistant", "content": [use]},
            {"role": "user", "content": [result]},
        ]


def measured(state):
    """For each stored task, whose usage each of its requests was given."""
    sessions = [LogReader(log.parent).records() for log in state.glob("sessions/*/log.jsonl")]
    return {
        task.text: [record.usage.output for record in records if isinstance(record, Measured)]
        for records in sessions
        for task in [record.item for record in records if isinstance(record, Added)][:1]
    }


def expected(numbers, turns):
    return {f"Task {number}.": [number] * turns for number in numbers}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("explicit", [True, False])
def test_interleaved_conversations_each_get_their_own_usage(state, order, explicit, caplog):
    with Saver("anthropic") as saver:
        chats = [Chat(saver, number) for number in (1, 2, 3)]
        for _ in range(4):
            for chat in chats:
                chat.prepare()
            for chat in chats[::order]:
                chat.record(explicit)
    # Unless it is told, it learns what a response answered from the next request.
    assert measured(state) == expected((1, 2, 3), 4 if explicit else 3)
    assert ("record(response, request)" in caplog.text) is not explicit


def test_a_request_that_is_tried_again_takes_the_place_of_the_first(state):
    with Saver("anthropic") as saver:
        chat = Chat(saver, 1)
        for _ in range(3):
            chat.prepare(), chat.prepare(), chat.record()
    assert measured(state) == expected([1], 3)


def test_a_second_sample_is_never_taken_for_another_threads_response(state):
    with Saver("anthropic") as saver, ThreadPoolExecutor(1) as elsewhere:
        one, two = Chat(saver, 1), Chat(saver, 2)
        one.prepare(), elsewhere.submit(two.prepare).result(), one.record(), one.record()
        elsewhere.submit(two.record).result(), one.record()
    assert measured(state) == expected((1, 2), 1)


def test_the_estimated_saving_does_not_depend_on_other_conversations():
    def change(pipeline, tasks):
        with Saver("anthropic", pipeline) as saver:
            chats = [Chat(saver, n, task, size=900) for n, task in enumerate(tasks, 1)]
            for chat in chats * 40:
                chat.prepare(), chat.record()
        return saver.cost_change

    assert change("none", ["One.", "One."]) == pytest.approx(0)
    assert change("thrifty", ["Two.", "Two."]) == pytest.approx(change("thrifty", "AB"), abs=0.01)


@pytest.mark.parametrize("reply", ["text", Reply(calls=(Call(1, "t"),))])
def test_a_bad_reply_from_a_model_object_fails_the_run_and_not_the_session(reply):
    model = type("Model", (), {"reply": lambda *_: reply})()
    assert "not a valid Reply" in run("Go.", model=model).reason
    assert run(resume="last", model=ScriptedModel("Done.")).status == "done"


def test_threads_need_not_say_which_request_they_record(state):
    def talk(number):
        chat = Chat(saver, number)
        for _ in range(3):
            chat.prepare(), all_prepared.wait(60), chat.record()

    all_prepared = threading.Barrier(8)
    with Saver("anthropic") as saver, ThreadPoolExecutor(8) as pool:
        list(pool.map(talk, range(1, 9)))
    assert measured(state) == expected(range(1, 9), 3)


def test_600_tasks_at_once_stay_within_a_few_file_descriptors(state):
    async def talk(number, all_prepared):
        chat = Chat(saver, number)
        for _ in range(2):
            chat.prepare(), await all_prepared.wait(), chat.record()

    async def talk_at_once():
        barrier = asyncio.Barrier(600)
        await asyncio.gather(*(talk(number, barrier) for number in range(1, 601)))

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        with Saver("anthropic") as saver:
            asyncio.run(talk_at_once())
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert measured(state) == expected(range(1, 601), 2)


@pytest.mark.parametrize("numbers", [(1, 2), (1, 1)], ids=["they part", "they are twins"])
def test_conversations_with_one_opening_are_sent_as_if_each_were_alone(numbers, monkeypatch, state):
    def sent(numbers):
        monkeypatch.setenv("SOLPI_HOME", str(state / str(numbers)))
        with Saver("anthropic", "thrifty") as saver:
            chats, requests = [Chat(saver, n, "Go.", size=600) for n in numbers], []
            for _ in range(80):
                first, *_ = [chat.prepare() for chat in chats]
                requests.append(first["messages"])
                for chat in chats:
                    chat.record(explicit=True)
        return requests

    together = sent(numbers)
    assert "steps folded" in str(together[-1])
    assert together == sent(numbers[:1])


def test_a_stages_problems_and_idle_hooks_are_logged(write, caplog):
    write(
        "mine.py",
        """\
        from solpi import Stage
        class Mine(Stage):
            def on_result(self, part, ctx): 1 / 0
            def after_calls(self, ctx): return []
        """,
    )
    with Saver("anthropic", write("p.yaml", "stages: [./mine.py:Mine]")) as saver:
        chat = Chat(saver, 1)
        chat.prepare(), chat.record(), chat.prepare()
    assert [(r.name, r.levelname, r.getMessage()[:52]) for r in caplog.records] == [
        ("solpi", "WARNING", "under Saver, mine will not act after a reply's calls"),
        ("solpi", "WARNING", "mine: on_result failed at mine.py:3: ZeroDivisionErr"),
    ]


def test_a_tool_keeps_each_conversations_own_state(write):
    write(
        "mine.py",
        """\
        from solpi import Stage, Tool
        class Mine(Stage):
            def tools(self, tools, ctx):
                async def count(who):
                    ctx.remember({"n": ctx.state.get("n", 0) + 1})
                    return [who, ctx.state["n"]]
                return [*tools, Tool.of(count)]
        """,
    )
    with Saver("anthropic", write("p.yaml", "stages: [./mine.py:Mine]")) as saver:
        one, two, answers = Chat(saver, 1, "Hi"), Chat(saver, 2, "Hi"), []
        for chat in (one, two):
            chat.tool, chat.args = "count", {"who": str(chat.number)}
        for asking in ([one], [two, one], [one]):
            for chat in asking:
                chat.prepare(), chat.record()
            answers += [json.loads(saver.call("count", chat.args)) for chat in asking]
    assert answers == [["1", 1], ["2", 1], ["1", 2], ["1", 3]]
    assert (saver.owns("count"), saver.owns("bash")) == (True, False)
