"""Convert SoL-Pi's two settings files to a pipeline file."""

import json
from pathlib import Path
from typing import Any

import yaml

from solpi.core.errors import InputError
from solpi.core.options import Options
from solpi.core.schema import schema_of, violations
from solpi.system import disk

_PROVIDERS = ("anthropic", "openai", "google")


class _Main(Options, frozen=True, rename="camel"):
    version: int = 1
    action_fusion: bool = False
    observation_pack: bool = False
    evidence_preserving_reducer: bool = False
    online_context_compact: bool = False
    evidence_preserving_reducer_provider: str = ""
    evidence_preserving_reducer_model: str = ""
    cache_write_read_ratio: float = 12.5


class _Visual(Options, frozen=True, rename="camel"):
    version: int = 1
    local_edit_scope: bool = False
    magnify: bool = False
    await_render: bool = False


def convert(folder: Path) -> str:
    main, visual = (
        _read(folder / "sol-pi.json", _Main),
        _read(folder / "solpi-visual.json", _Visual),
    )
    if main is None and visual is None:
        raise InputError(f"{folder} has neither sol-pi.json nor solpi-visual.json")
    stages, notes = _stages(main or {})
    policies = {
        "local_edits": "localEditScope",
        "magnify_when_unsure": "magnify",
        "wait_for_renders": "awaitRender",
    }
    switches = {ours: (visual or {}).get(theirs, False) for ours, theirs in policies.items()}
    if any(switches.values()):
        stages.append({"use": "visual", "with": switches})
    comments = "".join(f"# {note}\n" for note in ["Converted from SoL-Pi's settings.", *notes])
    return comments + yaml.safe_dump({"version": 1, "stages": stages}, sort_keys=False)


def _stages(main: dict[str, Any]) -> tuple[list[Any], list[str]]:
    notes = []
    provider, model = (main.get(f"evidencePreservingReducer{key}") for key in ("Provider", "Model"))
    reducer: Any = "reduce"
    if model and provider in _PROVIDERS:
        reducer = {"use": "reduce", "with": {"model": f"{provider}:{model}"}}
    elif model:
        notes.append(f"The reducer model {model!r} of {provider!r} is left out: reduce needs none.")
    if "cacheWriteReadRatio" in main:
        notes.append("cacheWriteReadRatio is left out: prices come from the model, or `prices:`.")
    stages = {
        "actionFusion": "fuse",
        "evidencePreservingReducer": reducer,
        "observationPack": "pack",
        "onlineContextCompact": "compact",
    }
    return [stage for switch, stage in stages.items() if main.get(switch)], notes


def _read(path: Path, kind: type) -> dict[str, Any] | None:
    if not path.exists():
        return None
    try:
        data: dict[str, Any] = json.loads(disk.read_file(path))
    except (json.JSONDecodeError, UnicodeError) as error:
        raise InputError(f"{path} is not JSON: {error}") from None
    if wrong := [violation.message for violation in violations(data, schema_of(kind))]:
        raise InputError(f"{path}: {'; '.join(wrong)}")
    return data
