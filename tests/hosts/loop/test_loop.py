import copy
import resource
import signal
import subprocess
from contextlib import closing

import pytest

from helpers import COMMAND, eventually
from mocks import Chat, Turn
from solpi import Result, SolpiError
from solpi.config.loader import load
from solpi.hosts.loop.start import start_agent
from solpi.session.store import Session, StoredSession
from solpi.testing import ScriptedModel, call


class Killed(BaseException):
    pass


class Doomed(Session):
    """Dies when its record number `last` is due: just before it is stored, or just after."""

    def __init__(self, last, stored):
        super().__init__()
        self.last, self.stored = last, stored

    def append(self, record):
        due = len(self.records) == self.last
        if self.stored or not due:
            super().append(record)
        if due:
            self.last = None
            raise Killed


def next_step(request):
    steps = [
        [call("bash", command="echo a >> ran"), call("bash", command="echo b >> ran")],
        call("write", path="x.src", content="1", then_run={"command": "echo c >> ran"}),
        "Done.",
    ]
    return steps[sum(hasattr(item, "calls") for item in request.items)]


@pytest.mark.parametrize("stored", [False, True])
def test_a_crash_at_any_record_loses_nothing_and_runs_nothing_twice(project, write, stored):
    rule = "stages: [{use: fuse, with: {after: [{changed: '*.src', run: echo d >> ran}]}}]"
    definition = load(write("solpi.yaml", rule))
    for last in range(3, 100):
        (folder := project / str(last)).mkdir()
        session, model = Doomed(last, stored), ScriptedModel(*[next_step] * 9)
        try:
            start_agent(definition, model, folder, session, yes=True).run("Go.")
            break
        except Killed:
            logged = copy.copy(session.records)
        assert start_agent(definition, model, folder, session, yes=True).run().status == "done"
        assert session.records[: len(logged)] == logged
        ran = (folder / "ran").read_text().split()
        assert len(ran) == len(set(ran))
        assert len(ran) == 4 or "unknown" in str(model.results)
    assert last > 15


def test_without_a_terminal_commands_are_refused_and_the_run_goes_on(project):
    then_run = call("write", path="a", content="1", then_run={"command": "touch ran"})
    model = ScriptedModel([call("bash", command="touch ran"), then_run], "Done.")
    assert start_agent(load("default"), model, project).run("Go.").status == "done"
    assert all("--yes" in text for text in model.results)
    assert [path.name for path in project.iterdir()] == ["a"]
    results = [item for item in model.requests[-1].items if isinstance(item, Result)]
    assert all(result.parts[-1].from_user for result in results)


def test_limits_stop_a_run_that_can_then_go_on(project, write):
    definition = load(write("solpi.yaml", "limits: {requests: 2, seconds: 1}"))
    model = ScriptedModel(*[call("read", path="x")] * 2, call("bash", command="sleep 60"), "Done.")
    agent = start_agent(definition, model, project, yes=True)
    assert agent.run("Go.").reason == "reached the limit of 2 requests"
    assert agent.run().reason == "reached the limit of 1 s"
    assert (agent.run().status, len(model.requests)) == ("done", 4)


def test_a_cost_limit_without_prices_is_refused(project, write):
    with pytest.raises(SolpiError, match="prices"):
        ScriptedModel().run(write("solpi.yaml", "limits: {cost: 1}"), project)


def command_for(api, *args):
    return [*COMMAND, "run", *args, "--model", "openai-chat:m", "--base-url", api.url]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_signal_during_a_command_then_resume(project, solpi, number):
    slow = [("bash", {"command": "echo x >> ran; sleep 3"}), ("bash", {"command": "touch second"})]
    with Chat(Turn(calls=slow), "Done.") as api:
        with subprocess.Popen(command_for(api, "Go.", "--yes"), stdout=subprocess.DEVNULL) as run:
            eventually((project / "ran").exists)
            assert "in use" in solpi("run", "--resume", "last").err
            run.send_signal(number)
        subprocess.run([*COMMAND, "run", "--resume", "last", "--yes"], check=True)
    assert (project / "ran").read_text() == "x\n"
    assert (project / "second").exists()
    told = "outcome is unknown" if number == signal.SIGKILL else "interrupted by the user"
    assert told in str(api.bodies[1])


def test_a_full_disk_is_a_clear_error_and_the_session_still_opens():
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    with Chat(Turn(calls=[("bash", {"command": "seq 100000"})])) as api:
        command = command_for(api, "Go.", "--yes")
        ran = subprocess.run(command, preexec_fn=small_disk, capture_output=True, text=True)
    assert ran.returncode == 2
    assert "File too large" in ran.stderr
    assert "Traceback" not in ran.stderr
    with closing(StoredSession.open("last")) as session:
        assert "seq 100000" in str(session.records)
