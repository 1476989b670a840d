"""Where an agent's requests go, given its settings."""

import json
import sys
from pathlib import Path

import pytest

from mocks import Anthropic, Responses
from proxying import history, proxied
from solpi.agents import PRODUCTS, claude_code_settings, codex_settings
from solpi.agents.product import TARGET_HEADER, Detour
from solpi.core.errors import InputError

GATEWAY, OTHER = "https://gateway.example/llm", "https://other.example"
PUBLIC = "https://api.openai.com/v1"
GATEWAY_PROVIDER = f'model_provider = "gw"\n[model_providers.gw]\nbase_url = "{GATEWAY}"\n'


@pytest.fixture(autouse=True)
def system(project, monkeypatch):
    monkeypatch.setattr(claude_code_settings, "MANAGED", [project.parent / "etc"])
    monkeypatch.setattr(codex_settings, "SYSTEM", project.parent / "etc")


def launch(agent, *arguments, has_upstream=False):
    detour = Detour("proxy", lambda server: f">{server}", Path.cwd(), has_upstream)
    return PRODUCTS[agent].launch(list(arguments), detour)


def env(url=None, **variables):
    return json.dumps({"env": variables | ({"ANTHROPIC_BASE_URL": url} if url else {})})


def settings_of(launched):
    *_, last = (word for word in launched.arguments if word.startswith("--settings"))
    return json.loads(Path(last.partition("=")[2]).read_text())


@pytest.mark.parametrize("file", ["../home/.claude/settings.json", "../home/.claude.json"])
def test_claude_codes_own_server_is_the_upstream(file, write):
    write(file, env(GATEWAY))
    assert settings_of(launch("claude"))["env"] == {"ANTHROPIC_BASE_URL": f"proxy>{GATEWAY}"}


def test_settings_on_claude_codes_command_line_are_kept(write):
    write("../home/.claude/settings.json", env(OTHER))
    write("s.json", json.dumps({"model": "m"} | json.loads(env(GATEWAY, A="1"))))
    launched = launch("claude", "--settings", "s.json", "--", "Go.")
    variables = {"A": "1", "ANTHROPIC_BASE_URL": f"proxy>{GATEWAY}"}
    assert settings_of(launched) == {"model": "m", "env": variables}
    assert launched.arguments[-2:] == ["--", "Go."]


def test_a_projects_server_is_used_only_if_the_user_names_it(write, monkeypatch):
    write(".claude/settings.local.json", env(GATEWAY))
    monkeypatch.chdir(write("src/a.py", "").parent)
    with pytest.raises(InputError, match=f"add --upstream {GATEWAY}"):
        launch("claude")
    assert settings_of(launch("claude", has_upstream=True)) == json.loads(env("proxy"))
    assert launch("claude", "--setting-sources=user").arguments[1:] == ["--setting-sources=user"]


@pytest.mark.parametrize(
    ("command", "file", "text", "why"),
    [
        ("claude", "../home/.claude/settings.json", env(CLAUDE_CODE_USE_BEDROCK=1), "BEDROCK"),
        ("claude", ".claude/settings.json", env(CLAUDE_CODE_USE_VERTEX="true"), "VERTEX"),
        ("claude", "../etc/managed-settings.d/a.json", env(GATEWAY), "managed"),
        ("claude", "../home/.claude/settings.json", "{", "cannot tell"),
        ("codex", "../home/.codex/config.toml", 'model_provider = "amazon-bedrock"', "bedrock"),
        ("codex", "../home/.codex/config.toml", "[", "cannot tell"),
        ("codex", "../etc/managed_config.toml", GATEWAY_PROVIDER, "managed"),
        ("codex exec --oss", "unused", "", "--oss"),
    ],
)
def test_an_agent_that_would_go_another_way_is_not_started(command, file, text, why, write, solpi):
    write(file, text)
    ran = solpi("proxy", "--", *f"./{command}".split())
    assert (ran.code, why in ran.err) == (2, True)


def overrides(launched):
    pairs = (word.partition("=")[::2] for word in launched.arguments if "base_url=" in word)
    return {key: json.loads(value).removeprefix("proxy>") for key, value in pairs}


def test_each_of_codexs_providers_keeps_its_name_and_its_server(write):
    write("../home/.codex/config.toml", GATEWAY_PROVIDER)
    write("../home/.codex/work.config.toml", f'model_providers.gw.base_url = "{OTHER}"')
    key = "model_providers.gw.base_url"
    assert overrides(launch("codex")) == {"openai_base_url": PUBLIC, key: GATEWAY}
    assert overrides(launch("codex", "exec", "-p", "work"))[key] == OTHER
    launched = launch("codex", "exec", "-c", f'openai_base_url="{OTHER}"', "--", "Go.")
    assert (overrides(launched)["openai_base_url"], launched.arguments[-1]) == (OTHER, "Go.")
    assert "model_provider=" not in str(launched)


@pytest.mark.parametrize(
    ("file", "text", "server", "lent"),
    [
        ("config.toml", "", OTHER, True),
        ("config.toml", f'openai_base_url = "{GATEWAY}"', GATEWAY, False),
        ("config.toml", GATEWAY_PROVIDER + "requires_openai_auth = true", PUBLIC, False),
        ("auth.json", '{"OPENAI_API_KEY": "its own"}', PUBLIC, False),
    ],
)
def test_codex_gets_the_sdks_key_only_with_the_sdks_server(
    file, text, server, lent, write, monkeypatch
):
    write(f"../home/.codex/{file}", text)
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    monkeypatch.setenv("OPENAI_BASE_URL", OTHER)
    launched = launch("codex")
    assert (overrides(launched)["openai_base_url"], bool(launched.environment)) == (server, lent)


def test_only_a_route_of_this_run_leads_elsewhere():
    with Anthropic("ok") as usual, Responses("ok", "ok") as gateway, proxied(usual) as client:
        body, named = history(gateway, []), {TARGET_HEADER: gateway.origin + gateway.path}
        client.post(client.proxy.routes.add(gateway.url) + "/responses?v=1", json=body)
        assert gateway.last["path"] == "/v1/responses?v=1"
        client.post(client.proxy.routes.add(None) + gateway.path, json=body, headers=named)
        assert client.post("/via/0/v1/responses", json=body, headers=named).status_code == 400
        client.post(usual.path, json=history(usual, []), headers=named)
    assert (len(gateway.bodies), len(usual.bodies)) == (2, 1)
    assert TARGET_HEADER not in gateway.last["headers"]


def test_it_says_so_if_it_saw_no_request_and_no_http_proxy_comes_between(solpi, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "internal.example")
    agent = "import os; assert os.environ['no_proxy'] == 'internal.example,127.0.0.1'"
    ran = solpi("proxy", "--", sys.executable, "-c", agent)
    assert (ran.code, "saw no model request" in ran.err) == (0, True)
