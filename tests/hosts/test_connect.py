import json

import pytest

THEIRS = {"hooks": {"UserPromptSubmit": [{"hooks": [{"command": "mine"}]}]}, "theme": "dark"}
SETTINGS = {
    ".claude.json": {"mcpServers": {"other": {"env": {"TOKEN": "hunter2"}}}},
    ".claude/settings.json": THEIRS,
    ".codex/hooks.json": THEIRS,
}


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
