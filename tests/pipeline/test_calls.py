"""One gate for every call, and `permissions:`."""

import json
import re
from pathlib import Path

import pytest

from solpi import run
from solpi.system.rules import Actions, Rules
from solpi.testing import ScriptedModel, call

STAGES = """\
import dataclasses
from solpi import Refused, Stage

class Wraps(Stage):
    def tools(self, tools, ctx):
        def wrapped(tool):
            def run(args):
                return "blocked" if "rm " in args["command"] else ctx.shell.run(args["command"])
            return dataclasses.replace(tool, run=run)
        return [wrapped(tool) if tool.name == "bash" else tool for tool in tools]

class Refuses(Stage):
    def before_call(self, call, ctx):
        ctx.shell.run("true")
        if "rm " in (call.command or ""):
            raise Refused("blocked")

class Crashes(Stage):
    guard = True
    def before_call(self, call, ctx):
        assert "rm " not in (call.command or "")

class Asks(Stage):
    def before_call(self, call, ctx):
        if call.role == "write":
            ctx.confirm(f"replace {call.args['path']}")
"""
FUSE = "{use: fuse, with: {after: [{changed: a, run: rm -rf kept}]}}"


@pytest.fixture
def results(write):
    def results(text, *calls, **options):
        write("stages.py", STAGES)
        model = ScriptedModel(list(calls), "Done.")
        assert (
            run("Go.", model=model, pipeline=write("solpi.yaml", text), **options).status == "done"
        )
        return model.results

    return results


@pytest.mark.parametrize(
    "text",
    [
        *(f"stages: [{FUSE}, ./stages.py:{name}]" for name in ("Wraps", "Refuses", "Crashes")),
        f"stages: [./stages.py:Wraps, {FUSE}]",
        f"stages: [{FUSE}]\npermissions: {{deny: {{commands: 'rm -rf *'}}}}",
    ],
)
def test_a_blocked_command_runs_by_no_route(results, write, project, text):
    kept, command = write("kept", ""), "cd . && rm -rf kept"
    fused = call("write", path="a", content="", then_run={"command": command})
    shown = results(
        text, call("bash", command="touch ran"), call("bash", command=command), fused, yes=True
    )
    assert (kept.exists(), (project / "ran").exists()) == (True, True)
    assert [len(re.findall("blocked|guard crashes failed|rules deny", text)) for text in shown] == [
        0,
        1,
        2,
    ]


def test_a_stage_can_ask_the_user(results, project):
    calls = [call("write", file_path=name, content="") for name in "ab"]
    shown = results(
        "stages: [./stages.py:Asks]", *calls, ask=lambda a: a == "replace a" or "Keep it."
    )
    assert ([path.name for path in project.glob("?")], shown[1][-8:]) == (["a"], "Keep it.")


RULES = Rules(Actions(commands=("pytest *", "git status", "cd *", "grep *")))


@pytest.mark.parametrize(
    "line",
    ["pytest", "cd app && pytest -q 2>&1 | grep 'a$(x); b'", "git status; pytest > /dev/null"],
)
def test_a_chain_is_allowed_if_each_command_is(line):
    assert RULES.allows_command(line)


@pytest.mark.parametrize(
    "line",
    [
        "",
        "pytest; rm x",
        "pytest & rm x",
        "pytest\nrm x",
        "pytest | sh",
        "pytest $(rm x)",
        'pytest "`rm x`"',
        "pytest <(rm x)",
        "pytest > ~/.bashrc",
        "pytest >/dev/null2",
        "pytest \\'; rm x; echo \\'",
        "pytest # '\nrm x\n#'",
        "pytest $'\\''; rm x; echo $'\\''",
        "pytest-evil",
        "./pytest",
        "sudo pytest",
        "LD_PRELOAD=x pytest",
        "git status --porcelain",
    ],
)
def test_no_allowed_command_carries_another(line):
    assert not RULES.allows_command(line)


def test_allowed_commands_and_paths_need_no_asking(results, write):
    write("../docs/a.md", "outside"), write("../other/docs/a.md", "")
    rules = {"commands": "echo *", "read": f"{Path.cwd().parent}/docs/", "write": "*.md"}
    calls = [call("read", path=f"../{folder}/a.md") for folder in ("docs", "other/docs")]
    calls += [
        call("bash", command="echo a; echo b"),
        call("write", path="../docs/a.md", content=""),
    ]
    shown = results(json.dumps({"permissions": {"allow": rules}}), *calls)
    assert ["not allowed" in text for text in shown] == [False, True, False, True]


@pytest.mark.parametrize(
    "asked",
    [
        call("read", path="app/../.env"),
        call("read", file_path="link"),
        call("magnify", image=".env"),
        call("bash", command="sort <.env"),
        call("bash", command="cat link"),
        call("bash", command="cat .en*"),
        call("bash", command="git show HEAD:.env"),
        call("bash", command="grep -r . secrets"),
        call("bash", command="ls $HOME/.ssh"),
        call("read", path="../dotfiles/id"),
        call("bash", command="sed -i s/a/b/ a.lock"),
        call("bash", command="git -C . push"),
        call("write", path=".env", content=""),
        call("edit", path="a.lock", edits=[{"old": "a", "new": "b"}]),
        call("bash", command="echo b >> a.lock"),
    ],
    ids=str,
)
def test_a_denied_path_holds_for_every_tool_even_with_yes(results, write, project, asked):
    write(".env", "secret"), write("a.lock", "a"), (project / "link").symlink_to(".env")
    (
        write("../dotfiles/id", ""),
        Path.home().mkdir(),
        (Path.home() / ".ssh").symlink_to("../dotfiles"),
    )
    deny = {"read": [".env", "secrets/", "~/.ssh/"], "write": "*.lock", "commands": "git push *"}
    text = json.dumps({"extends": "scene", "permissions": {"deny": deny}})
    harmless = call("bash", command="cat a.lock; echo .env > b; true 'ignore .env files'")
    denied, free = results(text, asked, harmless, yes=True)
    assert ("rules deny" in denied, free) == (True, "a\n[exit code 0]")


def test_a_projects_allow_rules_need_trust_and_its_deny_rules_do_not(solpi, write):
    write("solpi.yaml", "permissions: {deny: {commands: 'rm *'}}")
    assert solpi("check").code == 0
    write("solpi.yaml", "permissions: {allow: {commands: 'make *'}}")
    assert "let the agent run make * without asking" in solpi("run", "Go.").err


@pytest.mark.parametrize(
    ("given", "holds", "fails"),
    [
        ("{command: cd x; rm -rf y}", "{refused: true, contains: deny}", "{refused: false}"),
        ("{command: make test}", "{asks: false, refused: false}", "{asks: true}"),
        ("{command: make test | sh}", "{asks: true}", "{asks: false}"),
        ("{role: write, path: .env}", "{refused: true}", "{refused: false}"),
        ("{tool: Write, args: {file_path: b.py}}", "{runs: touch ran}", "{runs: []}"),
        ("{role: edit, path: src/a.py}", "{runs: touch ran}", "{runs: []}"),
        ("{role: edit, path: a.txt}", "{runs: []}", "{runs: touch ran}"),
    ],
)
def test_a_files_tests_cover_refusals_and_after_rules(solpi, write, project, given, holds, fails):
    write("a.py", "")
    text = f"""\
        stages: [{{use: fuse, with: {{after: [{{changed: "*.py", run: touch ran}}]}}}}]
        permissions: {{allow: {{commands: make *}}, deny: {{commands: rm *, read: .env}}}}
        tests:
          - {{name: holds, given: {given}, expect: {holds}}}
          - {{name: fails, given: {given}, expect: {fails}}}
        """
    problems = solpi("check", "--trust", "--json", write("solpi.yaml", text)).json["problems"]
    assert ([problem["line"] for problem in problems], (project / "ran").exists()) == ([5], False)
