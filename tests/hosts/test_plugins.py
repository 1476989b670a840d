"""The process behind a plugin, with each event as the JavaScript would send it."""

import json
import subprocess
from pathlib import Path

import pytest

from helpers import COMMAND, flat, handle_in
from solpi.hosts.plugins import guarded
from solpi.hosts.plugins.formats import FORMATS
from solpi.hosts.plugins.server import Server
from solpi.providers.content import encoded

ASKING = """\
from solpi import Stage

class Asks(Stage):
    guard = True

    def before_call(self, call, ctx):
        print("noise")
        if "push" in (call.command or ""):
            ctx.confirm("push")

    def on_result(self, part, ctx):
        return part.text.replace("hunter2", "***")
"""
AFTER = "stages: [{use: fuse, with: {after: [{changed: a.txt, run: cat a.txt}]}}]\n"


class Plugin:
    def __init__(self, agent="pi"):
        self.server = Server(FORMATS[agent])

    def __call__(self, event, **fields):
        where = {"cwd": str(Path.cwd()), "session": "s", "model": "claude-sonnet-5-6"}
        return self.server.answer({"event": event, "where": where, **fields})

    def result(self, command, content, id="c", **fields):
        fields = {"failed": False, "last": True} | fields
        return self("result", call=bash(command, id), content=content, **fields)["content"]

    def age(self):
        """Let the cache expire."""
        self.server._hosted.pipeline.history.totals.last_request -= 9_999


@pytest.fixture
def plugin():
    started = []
    yield lambda agent="pi": started.append(Plugin(agent)) or started[-1]
    for each in started:
        each.server.close()


@pytest.fixture
def approved(write, solpi):
    def approved(pipeline):
        write("asks.py", ASKING)
        write("solpi.yaml", pipeline)
        assert solpi("check", "--trust").code == 0

    return approved


def bash(command, id="c"):
    return {"id": id, "name": "bash", "input": {"command": command}}


def rounds(agent, first, stop):
    for n in range(first, stop):
        id, args, text = f"c{n}", {"command": f"./step {n}"}, f"out {n} " * 700
        if agent == "pi":
            call = {"type": "toolCall", "id": id, "name": "bash", "arguments": args}
            yield {"role": "assistant", "content": [call]}
            yield {
                "role": "toolResult",
                "toolCallId": id,
                "content": [{"type": "text", "text": text}],
            }
        else:
            row = {"text": "", "toolUses": [], "handle": id}
            yield row | {
                "role": "assistant",
                "toolUses": [{"tool_use_id": id, "tool": "Bash", "input": args}],
            }
            yield row | {
                "role": "user",
                "toolResults": [{"tool_use_id": id, "text": text, "isError": False}],
            }


def rewritten(plugin, messages, **more):
    plugin("history", same=0, rest=messages)
    plugin.age()
    answer = plugin("history", same=len(messages), rest=[], then="rewrite", **more)
    return [messages[each] if isinstance(each, int) else each for each in answer["messages"]]


@pytest.mark.parametrize("agent", FORMATS)
def test_rewrites_build_on_one_another_also_after_a_restart_and_lose_nothing(agent, plugin):
    task = {"role": "user", "content": "Go.", "text": "Go.", "toolUses": []}
    whole = [task, *rounds(agent, 0, 12)]
    view = rewritten(first := plugin(agent), whole)
    assert (view[0], view[-8:], len(view) < len(whole)) == (task, whole[-8:], True)
    first.server.close()
    held = [*(view if FORMATS[agent].between_turns else whole), *rounds(agent, 12, 24)]
    later = rewritten(second := plugin(agent), held)
    assert (later[:2], later[-8:], str(later).count("steps folded")) == (view[:2], held[-8:], 2)
    recalled = second("recall", args={"handle": handle_in(str(later[2])), "query": "out 12"})
    assert "out 12" in recalled["content"][0]["text"]


def test_what_claude_code_keeps_outside_its_rows_outlasts_every_rewrite(plugin):
    claude, said = plugin("claude"), [{"type": "text", "text": "Never touch prod."}]
    rows = [{"role": "user", "text": "Go.", "toolUses": []}, *rounds("claude", 0, 12)]
    view = rewritten(claude, rows, asides={"c2": said})
    later = rewritten(claude, [*view, *rounds("claude", 12, 24)])
    assert [row["text"][:17] for row in later[1:3]] == ["[solpi: steps fol", "Never touch prod."]
    assert str(later).count("Never") == 1


def test_a_guard_holds_below_a_project_that_is_no_git_checkout(plugin, approved, monkeypatch):
    approved("stages: [./asks.py:Asks]")
    Path("sub").mkdir()
    monkeypatch.chdir("sub")
    assert plugin().result("env", "hunter2") == "***"


def test_asking_whether_a_rewrite_is_due_leaves_no_trace(plugin):
    claude, task = plugin("claude"), {"role": "user", "text": "Go.", "toolUses": []}
    claude("history", same=0, rest=[task, *rounds("claude", 0, 90)])
    assert [claude("history", same=181, rest=[], then="ask")["due"] for _ in range(2)] == [True] * 2


def test_the_agents_own_pings_keep_the_cache_warm_for_the_planner(plugin):
    pi, messages = plugin(), [{"role": "user", "content": "Go."}, *rounds("pi", 0, 12)]
    pi("history", same=0, rest=messages)
    pi.age()
    pi("ping")
    assert pi("history", same=25, rest=[], then="rewrite")["messages"] == list(range(25))


def test_a_result_is_processed_once_and_keeps_its_image(plugin):
    pi, image = plugin(), {"type": "image", "mimeType": "image/png", "data": encoded(flat())}
    log = "".join(f"test_{n} PASSED\n" for n in range(900)) + "FAILED test_x - boom"
    content = pi.result("pytest", [{"type": "text", "text": log}, image], "c0", failed=True)
    assert (len(content[0]["text"]) < 2000, "boom" in content[0]["text"], content[1]) == (
        True,
        True,
        image,
    )
    call, result = rounds("pi", 0, 1)
    messages = [{"role": "user", "content": "Go."}, call, result | {"content": content}]
    assert pi("history", same=0, rest=messages, then="rewrite")["messages"] == [0, 1, 2]


def test_under_the_proxy_it_does_only_what_the_proxy_cannot(plugin, approved, write, monkeypatch):
    monkeypatch.setenv("SOLPI_PROXIED", "1")
    approved("extends: default\n" + AFTER)
    assert (pi := plugin())("setup")["tool"] is None
    write("a.txt", "new")
    log = "test PASSED\n" * 900
    assert pi.result("pytest", log).startswith(f"{log}\n[after:succeeded]")


def test_a_sub_agent_is_never_referred_to_the_main_history(plugin):
    claude, text = plugin("claude"), "".join(f"line {n} of the file\n" for n in range(99))
    call, result = rounds("claude", 0, 1)
    result["toolResults"][0]["text"] = text
    claude("history", same=0, rest=[{"role": "user", "text": "Go.", "toolUses": []}, call, result])
    assert claude.result("cat a", text, sub_agent=True) == text != claude.result("cat a", text)


def test_a_rule_fires_with_the_last_result_of_a_reply(plugin, approved, write):
    approved(AFTER)
    (pi := plugin())("setup")
    write("a.txt", "new")
    assert pi.result("true", "ok", last=False) == "ok"
    assert pi.result("true", "ok") == "ok\n[after:succeeded] cat a.txt\nnew\n[exit code 0]"


def test_a_stage_can_have_the_user_asked_and_a_guard_is_on_record(plugin, approved, project):
    approved("stages: [./asks.py:Asks]")
    refused = (pi := plugin())("call", call=bash("git push"))
    assert (refused["ask"], "refused" in refused["deny"], refused["guarded"]) == (
        "push",
        True,
        True,
    )
    assert pi("call", call=bash("git push"), approved=["push"])["deny"] is None
    assert guarded.listed() == [f"{project}/"]


def test_an_unapproved_file_runs_nothing_and_says_why(plugin, write):
    write("solpi.yaml", AFTER)
    assert "not approved" in plugin()("setup")["error"]


def test_the_users_own_guard_is_on_record_even_if_the_projects_file_is_broken(plugin, write):
    write("../state/asks.py", ASKING)
    write("../state/solpi.yaml", "stages: [./asks.py:Asks]")
    write("solpi.yaml", "stages: [")
    assert ("error" in plugin()("setup"), guarded.listed()) == (True, ["/"])


def test_it_goes_on_without_a_state_folder_and_what_a_stage_prints_is_no_answer(approved, state):
    approved("stages: [./asks.py:Asks]")
    (state / "sessions").write_text("in the way")
    where = {"cwd": str(Path.cwd()), "session": "s", "model": ""}
    result = {"event": "result", "content": "hunter2", "failed": False, "last": True}
    events = [
        event | {"where": where, "call": bash("env")} for event in ({"event": "call"}, result)
    ]
    lines = "".join(json.dumps(event) + "\n" for event in events)
    done = subprocess.run([*COMMAND, "plugin", "pi"], input=lines, capture_output=True, text=True)
    first, second = map(json.loads, done.stdout.splitlines())
    assert ("cannot be written" in first["tell"][0], second["content"]) == (True, "***")


def test_codexs_hooks_refuse_a_call_and_run_a_rule(approved, write):
    def hook(name, tool, command):
        event = {"hook_event_name": name, "cwd": str(Path.cwd()), "session_id": "s"}
        event |= {"tool_name": tool, "tool_input": {"command": command}}
        return subprocess.run(
            [*COMMAND, "hook"], input=json.dumps(event), capture_output=True, text=True
        ).stdout

    assert hook("PreToolUse", "Bash", "rm a.txt") == ""
    approved(AFTER + "permissions: {deny: {commands: ['rm *'], write: [b.txt]}}")
    assert '"deny"' in hook("PreToolUse", "Bash", "rm a.txt")
    assert '"deny"' in hook("PreToolUse", "apply_patch", "*** Begin Patch\n*** Add File: b.txt\n+x")
    write("a.txt", "new")
    assert "[after:succeeded] cat a.txt\\nnew" in hook("PostToolUse", "Bash", "true")
    assert hook("PostToolUse", "Bash", "true") == ""
