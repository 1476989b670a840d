"""Point Codex at the proxy. Only URLs change, since a session is tied to its provider's name."""

import json
import os
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

from solpi.agents.options import split_options, values_of
from solpi.agents.product import Detour, Row
from solpi.core.errors import InputError
from solpi.providers.openai import Responses
from solpi.system import disk

SYSTEM = Path("/etc/codex")
_URL, _KEY, _SDK_KEY = "openai_base_url", "CODEX_API_KEY", Responses.key_names[0]
_PUBLIC = Responses.origin + Responses.url_suffix
_ELSEWHERE = ("--oss", "--local-provider", "--remote", "--cloud")


def routed(arguments: list[str], home: Path, detour: Detour) -> tuple[list[str], dict[str, str]]:
    """The arguments, and variables to add to the environment."""
    options, rest = split_options(arguments)
    if other := next((o for o in options if o.partition("=")[0] in _ELSEWHERE), None):
        raise InputError(f"with {other}, Codex would not use the proxy")
    managed = _read(SYSTEM / "managed_config.toml")
    if _URL in managed or "model_providers" in managed:
        raise InputError("Codex's managed settings fix its servers, so it cannot use the proxy")
    settings = reduce(_merged, [*_layers(options, home), managed])
    environment = {}
    if (key := os.environ.get(_SDK_KEY)) and not _has_own_way(settings, home):
        # The SDK's two variables go together, so that the key reaches the server that it is for.
        environment, settings[_URL] = {_KEY: key}, os.environ.get(Responses.url_variable)
    servers = dict(_servers(settings))
    provider = settings.get("model_provider", "openai")
    if provider != "openai" and _url_key(provider) not in servers:
        raise InputError(f"the proxy cannot stand in for Codex's provider {provider!r}")
    # All of them, for a resumed session keeps its own. Last, for the last value counts.
    urls = {key: detour.to(server, Responses.url_suffix) for key, server in servers.items()}
    ours = [word for key, url in urls.items() for word in ("-c", f"{key}={json.dumps(url)}")]
    return [*options, *ours, *rest], environment


def _layers(options: list[str], home: Path) -> Iterator[Row]:
    """A project's settings cannot choose a server."""
    yield _read(SYSTEM / "config.toml")
    if "--ignore-user-config" not in options:
        yield _read(home / "config.toml")
    for profile in values_of(options, "--profile", "-p"):
        yield _read(home / f"{profile}.config.toml")
    for override in values_of(options, "--config", "-c"):
        key, _, text = map(str.strip, override.partition("="))
        value: Any = text.strip("\"'")
        with suppress(tomllib.TOMLDecodeError):
            value = tomllib.loads(f"value = {text}")["value"]
        first, *inner = key.split(".")
        yield {first: reduce(lambda held, name: {name: held}, reversed(inner), value)}


def _servers(settings: Row) -> Iterator[tuple[str, str]]:
    """Each base URL, by its key. A signed request cannot be changed, nor a dotted name be set."""
    yield _URL, settings.get(_URL) or _PUBLIC
    for name, provider in settings.get("model_providers", {}).items():
        if "." not in name and "aws" not in provider and "bedrock" not in name:
            yield _url_key(name), provider.get("base_url") or _PUBLIC


def _url_key(provider: str) -> str:
    return f"model_providers.{provider}.base_url"


def _has_own_way(settings: Row, home: Path) -> bool:
    """Whether Codex has been given an API key or a server."""
    with suppress(OSError, ValueError):
        if json.loads((home / "auth.json").read_bytes()).get(_SDK_KEY):
            return True
    providers = settings.get("model_providers", {}).values()
    return (
        bool(os.environ.get(_KEY) or settings.get(_URL))
        or settings.get("cli_auth_credentials_store", "file") != "file"
        or any(provider.get("requires_openai_auth") for provider in providers)
    )


def _merged(base: Row, layer: Row) -> Row:
    tables = (k for k, v in layer.items() if isinstance(v, dict) and isinstance(base.get(k), dict))
    return base | layer | {key: _merged(base[key], layer[key]) for key in tables}


def _read(file: Path) -> Row:
    try:
        return tomllib.loads(disk.read_file(file).decode()) if file.exists() else {}
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise InputError(f"cannot tell which server {file} names: {error}") from None
