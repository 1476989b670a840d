import json

import pytest

THEIRS = {"hooks": {"UserPromptSubmit": [{"hooks": [{"command": "mine"}]}]}, "theme": "dark"}
SETTINGS = {
    ".claude.json": {"mcpServers": {"other": {"env": {"TOKEN": "hunter2"}}}},
    ".claude/settings.json": THEIRS,
    ".codex/hooks.json": THEIRS,
}


@pytest.fixture(autouse=True)
def programs(monkeypatch, write, project):
    """Only the agents that a test makes are installed."""
    monkeypatch.setenv("PATH", str(project / "bin"))
    return lambda name, script: write(f"bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)


def snapshot(folder):
    return {path: path.read_text() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("agent", ["claude", "codex", "pi"])
def test_it_shows_the_change_is_safe_to_repeat_and_undoes(agent, solpi, write, project):
    home = project.parent / "home"
    for name, data in SETTINGS.items():
        write(home / name, json.dumps(data, indent=2) + "\n")
    write(home / ".codex/config.toml", '# mine\nmodel = "m"\n')
    before = snapshot(home)
    shown = solpi("connect", agent)
    assert (shown.code, '"mcp"' in shown.out, "hunter2" in shown.out) == (2, True, False)
    assert snapshot(home) == before
    assert len(solpi("connect", agent, "--yes", "--json").json["changed"]) >= 2
    assert solpi("connect", agent, "--yes", "--json").json["changed"] == []
    solpi("connect", agent, "--undo", "--yes")
    assert {k: v.strip() for k, v in snapshot(home).items()} == {
        k: v.strip() for k, v in before.items()
    }


def test_settings_that_cannot_be_read_stop_it(solpi, write, project):
    write("../home/.claude/settings.json", "{oops")
    assert "nothing was changed" in solpi("connect", "claude", "--yes").err
    assert len(snapshot(project.parent / "home")) == 1


def parts(solpi, agent):
    return {
        p["part"]: (p["active"], p["why"])
        for p in solpi("doctor", "--json").json["agents"][agent]["parts"]
    }


def test_doctor_says_what_is_active_and_what_would_mend_the_rest(solpi, programs, project):
    assert "None of claude, codex and pi" in solpi("doctor").out
    programs("pi", "echo 1.11.0")
    assert parts(solpi, "pi")["plugin"] == (False, "it is not installed; run `solpi connect pi`")
    solpi("connect", "pi", "--yes")
    assert "pi 1.11.0\n  plugin      active: it has not run yet\n" in solpi("doctor").out
    (project.parent / "home/.pi/agent/extensions/solpi.js").write_text("// an older solpi")
    assert "out of date" in parts(solpi, "pi")["plugin"][1]


@pytest.mark.parametrize(
    ("script", "settings", "why"),
    [
        ("echo 2.1.99", {}, "version 2.1.99 lacks the interface"),
        ('echo 2.2.0; [ "$1" = --version ]', {}, "version 2.2.0 refuses it"),
        ("echo 2.2.0", {"disableAllHooks": True}, "`disableAllHooks` is set"),
    ],
)
def test_both_commands_say_when_claude_code_will_not_load_the_plugin(
    script, settings, why, solpi, programs, write
):
    programs("claude", script)
    write("../home/.claude/settings.json", json.dumps(settings))
    assert why in solpi("connect", "claude", "--yes").err
    active, reason = parts(solpi, "claude")["plugin"]
    assert (active, why in reason) == (False, True)


def test_doctor_names_a_pipeline_that_is_not_approved(solpi, write):
    write("solpi.yaml", "stages: [{use: fuse, with: {after: [{changed: a.py, run: make}]}}]")
    ran = solpi("doctor")
    assert (ran.code, "not applied in any agent" in ran.out, "--trust" in ran.out) == (
        1,
        True,
        True,
    )


@pytest.mark.parametrize("text", ['{"a": [1]}', '{\r\n\t"a": "é"\r\n}\r\n', '{\n    "a": 1\n}'])
def test_undoing_gives_back_the_very_text(text, solpi, write):
    settings = write("../home/.claude/settings.json", text.encode())
    solpi("connect", "claude", "--yes")
    solpi("connect", "claude", "--undo", "--yes")
    assert settings.read_bytes() == text.encode()
