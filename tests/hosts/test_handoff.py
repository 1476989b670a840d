import json
import os
import signal
import subprocess

import pytest

from helpers import COMMAND, eventually, flat, is_running
from mocks import Chat, Turn


@pytest.fixture
def serve(write, state):
    def serve(*script):
        api = Chat(*script)
        write(state / "solpi.yaml", f"model: {api.model}\nbase_url: {api.url}\n")
        return api

    return serve


def shell(command):
    return Turn(calls=[("bash", {"command": command})])


def detach(*args):
    return json.loads(
        subprocess.run(
            [*COMMAND, "run", "Go.", "--detach", "--json", *args], capture_output=True
        ).stdout
    )


def transcript(write, count):
    rows = ({"type": "user", "message": {"content": f"Rule {n}. " * 99}} for n in range(count))
    return write("../t.jsonl", "".join(json.dumps(row) + "\n" for row in rows))


def test_it_reports_the_answer_the_cost_and_only_its_own_changes(serve, solpi, write):
    write("dirty.txt", "from before")
    write("gone.txt", "")
    with serve(shell("touch made.txt; rm gone.txt; solpi run x --detach"), "All done.") as api:
        started = detach("--yes", "--context", transcript(write, 500))
        ended = solpi("sessions", "wait", started["session"], "--json")
    assert (started["status"], ended.code, ended.json["final"]) == ("running", 0, "All done.")
    assert (ended.json["changed"], ended.json["cost_usd"] > 0) == (["gone.txt", "made.txt"], True)
    assert "already a hand-off" in str(api.bodies[1])
    context = api.bodies[0]["messages"][1]["content"]
    assert ("Rule 499." in context, 30_000 < len(context) <= 32_000) == (True, True)


@pytest.mark.parametrize("ending", ["stopped", "limit", "lost"])
def test_a_run_that_does_not_finish_never_reads_as_done(serve, solpi, project, ending):
    with serve(shell("sleep 60 & echo $! > a; mv a pid; wait"), "Done."):
        started = detach("--yes", "--max-time", "8" if ending == "limit" else "99")
        eventually((project / "pid").exists)
        child = int((project / "pid").read_text())
        if ending == "stopped":
            solpi("sessions", "stop", started["session"])
        elif ending == "lost":
            os.kill(started["pid"], signal.SIGKILL)
        ended = solpi("sessions", "wait", "last", "--json")
    assert (ended.code, ended.json["status"]) == (1, ending)
    eventually(lambda: not is_running(child))
    assert ending in solpi("sessions", "list").out


def test_a_killed_run_reports_its_changes_and_leaves_no_command(serve, solpi, write, project):
    write("dirty.txt", "from before")
    write("gone.txt", "")
    server = shell("sleep 600 & echo $! > ../server; rm gone.txt")
    with serve(server, shell("trap '' TERM; echo $$ > a; mv a pid; sleep 600")):
        started = detach("--yes")
        eventually((project / "pid").exists)
        os.kill(started["pid"], signal.SIGKILL)
        stopped = solpi("sessions", "stop", "last", "--json").json
    assert (stopped["status"], stopped["changed"]) == ("lost", ["gone.txt", "pid"])
    pids = [int((project / name).read_text()) for name in ("pid", "../server")]
    eventually(lambda: not any(map(is_running, pids)))
    write("later.txt", "the user's own")
    assert "changed: gone.txt, pid\n" in solpi("sessions", "show", "last").out


def test_an_error_at_the_start_reaches_the_caller():
    assert "choose a model" in detach()["error"]


def hook(prompt, **event):
    event = json.dumps({"session_id": "s", "prompt": prompt, "cwd": ".", **event})
    return subprocess.check_output([*COMMAND, "hook"], input=event, text=True)


@pytest.mark.parametrize("prefix", ["solpi:", "solpi --yes:"])
def test_the_hook_grants_only_what_the_user_typed_and_reports_once(serve, solpi, project, prefix):
    assert hook("An ordinary prompt.") == ""
    assert "plan mode" in hook(f"{prefix} Go.", permission_mode="plan")
    with serve(shell("touch ran"), "The answer."):
        assert "handed this task" in hook(f"{prefix} Go.", permission_mode="bypassPermissions")
        solpi("sessions", "wait", "last")
    assert (project / "ran").exists() == ("--yes" in prefix)
    assert ["The answer." in hook("And?") for _ in range(2)] == [True, False]


def test_without_yes_it_runs_nothing_that_was_approved_or_allowed(serve, solpi, write, project):
    write("a.png", flat().data)
    watch = {"scene": "a.sh", "command": "sh {scene}", "reference": "a.png", "render": "b.png"}
    stages = [
        {"use": "fuse", "with": {"after": [{"changed": "*.sh", "run": "sh a.sh"}]}},
        {"use": "visual", "with": {"watch": watch}},
    ]
    write(
        "solpi.yaml", json.dumps({"stages": stages, "permissions": {"allow": {"commands": "sh *"}}})
    )
    write("a.sh", "")
    assert solpi("check", "--trust").code == 0
    edit = Turn(calls=[("write", {"path": "a.sh", "content": f"touch {project}/ran"})])
    with serve(edit, shell("sh a.sh"), "Done."):
        assert solpi("sessions", "wait", detach()["session"]).code == 0
    assert not (project / "ran").exists()
