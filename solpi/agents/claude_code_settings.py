"""Point Claude Code at the proxy. An `env` in any of its settings outranks the environment."""

import json
import os
from pathlib import Path

from solpi.agents.options import split_options, values_of
from solpi.agents.product import Detour, Row
from solpi.core.errors import InputError
from solpi.providers.anthropic import Messages
from solpi.system import disk

MANAGED = (Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode"))
_URL = Messages.url_variable
_CLOUDS = (
    "BEDROCK",
    "VERTEX",
    "FOUNDRY",
    "MANTLE",
    "ANTHROPIC_AWS",
    "ANTHROPIC_GOOGLE_CLOUD",
    "GATEWAY",
)


def routed(arguments: list[str], own_files: list[Path], detour: Detour) -> list[str]:
    """`own_files` are its state and the user's settings."""
    options, rest = split_options(arguments)
    sources, (state, users) = _sources(options), own_files
    given = next((_given(text) for text in [*values_of(options, "--settings")][-1:]), {})
    own = _environment([state, users] if "user" in sources else [state])
    project = _environment([file for file in _project_files(sources) if file != users])
    flag, managed = _variables(given), _environment(_managed_files())
    _refuse_clouds({**os.environ, **own, **project, **flag, **managed})
    if _URL in managed:
        raise InputError(f"Claude Code's managed settings fix {_URL}, so it cannot use the proxy")
    if _URL in project and _URL not in flag and not detour.has_upstream:
        # Claude Code would first ask whether the project is trusted.
        raise InputError(
            f"this project's Claude Code settings set {_URL}; "
            f"to send your key there, add --upstream {project[_URL]}"
        )
    if _URL not in (variables := own | project | flag):
        return arguments
    url = detour.to(variables[_URL] or Messages.origin)
    file = detour.scratch / "settings.json"
    file.write_text(json.dumps(given | {"env": flag | {_URL: url}}))
    # Only the last --settings counts, and so ours holds the user's too.
    ours = [f"--settings={file}"]
    return [*options, *ours, *rest] if given else [*ours, *arguments]


def _sources(options: list[str]) -> list[str]:
    *_, named = "user,project,local", *values_of(options, "--setting-sources")
    return [] if "--restricted" in options else [name.strip() for name in named.split(",")]


def _project_files(sources: list[str]) -> list[Path]:
    names = {"project": "settings.json", "local": "settings.local.json"}
    folders = [*(f for f in reversed(Path.cwd().parents) if f != Path.home()), Path.cwd()]
    return [
        f / ".claude" / name for kind, name in names.items() if kind in sources for f in folders
    ]


def _managed_files() -> list[Path]:
    patterns = ("managed-settings.json", "managed-settings.d/*.json")
    return [file for folder in MANAGED for each in patterns for file in sorted(folder.glob(each))]


def _refuse_clouds(variables: dict[str, str]) -> None:
    for name in (f"CLAUDE_CODE_USE_{cloud}" for cloud in _CLOUDS):
        if variables.get(name, "").strip().lower() in ("1", "true", "yes", "on"):
            raise InputError(f"with {name} set, Claude Code would not use the proxy")


def _environment(files: list[Path]) -> dict[str, str]:
    settings = (_given(str(file)) for file in files if file.is_file())
    return {name: value for each in settings for name, value in _variables(each).items()}


def _variables(settings: Row) -> dict[str, str]:
    return {name: str(value) for name, value in dict(settings.get("env") or {}).items()}


def _given(text: str) -> Row:
    """Settings as JSON, or the name of a file that has them."""
    inline = text.lstrip().startswith("{")
    data = text if inline else disk.read_file(Path(text))
    try:
        _variables(settings := dict(json.loads(data.strip() or "{}")))
    except (ValueError, TypeError) as error:
        source = "--settings" if inline else text
        raise InputError(f"cannot tell which server {source} names: {error}") from None
    return settings
