"""`extends`, and the user's own file under every project's."""

import shutil

import pytest
import yaml

from helpers import ROOT, stored_bytes
from mocks import Anthropic
from solpi import InputError, Saver, run
from solpi.config.loader import load
from solpi.testing import ScriptedModel, call

OWN = """\
model: anthropic:claude-sonnet-5-6
limits: {cost: 5, requests: 50, result_size: 9KiB}
permissions: {deny: {commands: "rm *"}}
stages:
  - use: ./redact.py:Redact
    with: {patterns: ['${env:WORD:-hunter2}']}
"""


@pytest.fixture
def own(write, state):
    write(state / "solpi.yaml", OWN)
    shutil.copy(ROOT / "examples/redact/redact.py", state)


def ids(definition):
    return [slot.id for slot in definition.slots]


def test_after_init_the_users_guard_model_and_limit_still_apply(own, solpi, state, write):
    write("secret", "hunter2")
    solpi("init")
    model = ScriptedModel(call("read", path="secret"), "Done.")
    assert run("Go.", model=model).status == "done"
    assert model.results == ["[solpi: secret withheld]"]
    assert b"hunter2" not in stored_bytes(state / "sessions")
    definition = load("solpi.yaml")
    assert ids(definition) == ["redact", "fuse", "reduce", "tighten", "pack", "compact"]
    assert (definition.settings.model, definition.settings.limits.cost) == (
        "anthropic:claude-sonnet-5-6",
        5,
    )


@pytest.mark.parametrize(
    "text",
    [
        "stages: []",
        "extends: none",
        "stages: [{id: redact, enabled: false}]",
        "stages: [{id: redact, guard: false, when: {tool: none}, with: {patterns: [x]}}]",
        "stages: [{id: redact, use: reduce}]",
        "stages: [{use: ../state/redact.py:Redact, enabled: false}]",
        "extends: ../state/solpi.yaml\nstages: [{id: redact, enabled: false}]",
        "limits: {cost: 99, requests: 51, result_size: 1MB}\npermissions: {deny: {commands: []}}",
        "limits: {cost: null}\npermissions: null",
        "limits: null\npermissions: {allow: {commands: '*'}}",
    ],
)
def test_no_project_can_remove_or_loosen_them(own, write, text):
    model = ScriptedModel([call("bash", command=c) for c in ("echo hunter''2", "rm x")], "Done.")
    run("Go.", model=model, pipeline=(path := write("solpi.yaml", text)), yes=True)
    assert ("secret withheld" in model.results[0], "deny 'rm *'" in model.results[1]) == (
        True,
        True,
    )
    limits = load(path).settings.limits
    assert (limits.cost, limits.requests, limits.result_size) == (5, 50, "9KiB")


def test_a_project_can_add_a_guard_of_the_same_name_and_tighten_a_limit(own, write, project):
    shutil.copy(ROOT / "examples/redact/redact.py", project)
    definition = load(write("solpi.yaml", "limits: {cost: 1}\nstages: [./redact.py:Redact]"))
    assert (ids(definition), definition.settings.limits.cost) == (["your redact", "redact"], 1)


@pytest.mark.parametrize("text", ["roles: {run: read}", "prices: {input: 0, output: 0}"])
def test_what_could_get_round_them_needs_approval(own, solpi, write, text):
    write("solpi.yaml", text)
    assert "not approved" in solpi("check").out


def test_the_users_server_and_prices_stay_with_their_model(write, state):
    own = "model: openai-chat:m\nbase_url: http://127.0.0.1:1\nprices: {input: 0, output: 0}"
    write(state / "solpi.yaml", own)
    same, other = (
        load(write("p.yaml", f"model: {m}:n")).settings for m in ("openai-chat", "anthropic")
    )
    assert (same.base_url, same.prices.input, other.base_url) == ("http://127.0.0.1:1", None, None)


@pytest.mark.parametrize(
    ("users", "projects", "expected"),
    [
        (None, "effort: low", ["fuse", "reduce", "tighten", "pack", "compact"]),
        (
            "extends: scene",
            "effort: low",
            ["fuse", "reduce", "tighten", "pack", "compact", "visual"],
        ),
        ("extends: scene", "stages: [pack]", ["pack"]),
        ("extends: default\nstages: [{id: reduce, with: {min_size: 9}}]", "extends: none", []),
        ("stages: [visual]", "stages: [fuse]", ["fuse", "visual"]),
        (
            "stages: [pack, {use: mask, before: pack}]",
            "stages: [{id: pack, enabled: false}]",
            ["mask"],
        ),
    ],
)
def test_which_stages_a_project_gets(write, state, users, projects, expected):
    if users:
        write(state / "solpi.yaml", users)
    assert ids(load(write("solpi.yaml", projects))) == expected


def test_a_saver_uses_the_file_that_every_command_uses(solpi, project):
    shutil.copytree(ROOT / "examples/redact", project, dirs_exist_ok=True)
    with pytest.raises(InputError, match="not approved"):
        Saver("anthropic")
    solpi("check", "--trust")
    with Saver("anthropic") as saver:
        sent = saver.prepare(model="m", messages=[{"role": "user", "content": "PASSWORD=hunter2"}])
    assert "hunter2" not in str(sent)


def test_later_parents_win_and_a_shared_one_counts_once(write):
    write("base.yaml", "extends: default\nlimits: {requests: 1, images: 1}")
    write("a.yaml", "extends: base.yaml\nlimits: {requests: 2}\neffort: low")
    write("b.yaml", "extends: base.yaml\neffort: high")
    settings = load(write("solpi.yaml", "extends: [a.yaml, b.yaml]")).settings
    assert (settings.limits.requests, settings.limits.images, settings.effort) == (2, 1, "high")


def test_a_preset_comes_from_an_installed_package(write, project, monkeypatch):
    write("site/x-1.dist-info/METADATA", "Name: x\nVersion: 1\n")
    write("site/x-1.dist-info/entry_points.txt", "[solpi.presets]\nteam = team_presets")
    write("site/team_presets/team.yaml", "stages: [pack]")
    write("site/team_presets/__init__.py", "")
    monkeypatch.syspath_prepend(project / "site")
    assert ids(load(write("solpi.yaml", "extends: team"))) == ["pack"]


def test_a_child_adds_to_a_list_or_to_its_default(write, solpi, project):
    shutil.copy(ROOT / "examples/redact/redact.py", project)
    rule = "stages: [{use: fuse, with: {%s: [{changed: '*.py', run: %s}]}}%s]"
    write("base.yaml", "keep: [{tool: a}]\n" + rule % ("after", "one", ""))
    redact = ", {use: ./redact.py:Redact, with: {patterns+: x}}"
    write(
        "solpi.yaml", "extends: base.yaml\nkeep+: [{tool: b}]\n" + rule % ("after+", "two", redact)
    )
    assert "run the command two" in solpi("check").out
    definition = load("solpi.yaml")
    fuse, guard = (slot.bound().stage for slot in definition.slots)
    assert ([rule.run for rule in fuse.after], guard.patterns) == (
        ["one", "two"],
        (r"ghp_\w{20,}", "x"),
    )
    assert [keep.tool for keep in definition.settings.keep] == ["a", "b"]


def test_a_parents_tests_run_too_unless_the_child_replaces_them(write, solpi):
    test = "{name: %s, given: {output_file: %s}, expect: {contains: x}}"
    write("base/y.log", "y"), write("x.log", "x")
    write("base/base.yaml", f"tests: [{test % ('a', 'y.log')}, {test % ('b', 'y.log')}]")
    write("solpi.yaml", f"extends: base/base.yaml\ntests: [{test % ('b', 'x.log')}]")
    [problem] = solpi("check", "--json").json["problems"]
    assert (problem["file"], problem["message"][:38]) == (
        "base/base.yaml",
        "test 'a' failed: the model would not s",
    )


@pytest.mark.parametrize(("value", "expected"), [(None, 7), ("", 7), ("9", 9)])
def test_an_environment_value_may_have_a_default(write, monkeypatch, value, expected):
    if value is not None:
        monkeypatch.setenv("N", value)
    assert (
        load(write("p.yaml", "limits:\n  requests: ${env:N:-7}")).settings.limits.requests
        == expected
    )


def test_explain_says_which_file_set_each_value(own, write, solpi):
    write("solpi.yaml", "extends: scene\n\nlimits: {cost: 1}")
    origins = solpi("check", "--explain", "--json").json["origins"]
    assert (origins["limits.cost"], origins["limits.images"]) == ("solpi.yaml:3", "default")
    assert origins["limits.requests"].endswith("state/solpi.yaml:2")
    assert origins["stages.2.with.min_size"] == "preset scene:6"
    printed = solpi("check", "--explain").out
    assert (
        "  cost: 1  # solpi.yaml:3\n" in printed,
        yaml.safe_load(printed)["limits"]["cost"],
    ) == (True, 1)


def test_a_users_file_with_only_a_guard_leaves_the_saving_on_without_a_project_file(own, solpi):
    assert solpi("check", "--json").json["stages"] == [
        "redact",
        "fuse",
        "reduce",
        "tighten",
        "pack",
        "compact",
    ]


def test_no_parents_denial_is_lost(write):
    write("a.yaml", "permissions: {deny: {commands: a}}")
    write("b.yaml", "permissions: {deny: {commands+: [b]}}")
    path = write("solpi.yaml", "extends: [a.yaml, b.yaml]\npermissions: {deny: {commands: [c]}}")
    assert load(path).settings.permissions.deny.commands == ("a", "b", "c")


def test_a_parent_that_the_user_also_extends_keeps_its_tests(write, state, solpi):
    write("team.yaml", "tests: [{name: t, given: {output: a}, expect: {contains: b}}]")
    write(state / "solpi.yaml", "extends: ../project/team.yaml")
    assert "test 't' failed" in solpi("check", write("solpi.yaml", "extends: team.yaml")).out


def test_another_model_does_not_run_at_the_files_prices(write):
    write("solpi.yaml", "model: openai-chat:mine\nprices: {input: 0, output: 0}")
    with Anthropic("Done.") as api:
        assert run("Go.", model=api.model, base_url=api.url).cost_usd > 0
