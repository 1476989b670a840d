"""Show what a pipeline file resolves to, and which file set each value."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from solpi.config.definition import Definition
from solpi.config.language import PipelineFile
from solpi.config.locate import name_of
from solpi.config.nodes import Node, scalar
from solpi.core.schema import Schema, schema_of

_Origins = dict[str, str]


def resolved(definition: Definition) -> dict[str, Any]:
    """The pipeline with parents merged and defaults filled in, but not the environment."""
    data = _with_defaults(definition.tree.data, schema_of(PipelineFile))
    slots = {slot.id: slot for slot in definition.slots}
    entries = [entry for entry in definition.tree.data["stages"] if entry.get("enabled", True)]
    for entry in entries:
        entry.pop("before", None)
        if slot := slots.get(entry["id"]):
            entry["with"] = _with_defaults(entry.get("with", {}), schema_of(slot.kind))
            entry |= {"guard": True} if slot.guard else {}
    data["stages"] = [{"id": entry["id"], **entry} for entry in entries]
    return {key: value for key, value in data.items() if key not in ("extends", "tests")}


def _with_defaults(data: Any, schema: Schema) -> Any:
    if isinstance(data, list):
        return [_with_defaults(item, schema.get("items", {})) for item in data]
    if not isinstance(data, dict) or "properties" not in schema:
        return msgspec.json.decode(msgspec.json.encode(data))
    filled = {
        key: _with_defaults(data.get(key, inner.get("default")), inner)
        for key, inner in schema["properties"].items()
    }
    return {key: value for key, value in filled.items() if key in data or value not in (None, {})}


def origins(data: Any, node: Node | None, path: str = "") -> _Origins:
    """For each value of the resolved `data`, by its dotted path: `FILE:LINE`, or `default`."""
    if not (data and isinstance(data, dict | list)):
        return {
            path: f"{name_of(Path(node.place.file).resolve())}:{node.place.line}"
            if node
            else "default"
        }
    found: _Origins = {}
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        found |= origins(value, _child(node, key, value), f"{path}.{key}".lstrip("."))
    return found


def _child(node: Node | None, key: str | int, value: Any) -> Node | None:
    if node is None or isinstance(key, str):
        return node and node.get(str(key))
    if isinstance(value, dict) and "id" in value:  # Stages that are switched off are not shown.
        return next((each for each in node.items if each.at(("id",)).value == value["id"]), None)
    return node.items[key] if key < len(node.items) else None


def annotated(data: Any, origin: _Origins, path: str = "") -> Iterator[str]:
    """YAML, with each value's origin as a comment."""
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        inner = f"{path}.{key}".lstrip(".")
        lead = f"{_flow(key)}:" if isinstance(data, dict) else "-"
        if not (value and isinstance(value, dict | list)):
            yield f"{lead} {_flow(value)}  # {origin[inner]}"
            continue
        first, *rest = lines = list(annotated(value, origin, inner))
        yield from [f"- {first}"] if lead == "-" else [lead]
        yield from (f"  {line}" for line in (rest if lead == "-" else lines))


def _flow(value: Any) -> str:
    """On one line, and quoted wherever YAML would otherwise read something else."""
    if (
        isinstance(value, str)
        and re.fullmatch(r"[A-Za-z][\w./:-]*\w", value)
        and scalar(value) == value
    ):
        return value
    return json.dumps(value, ensure_ascii=False)
