"""Take a tool's arguments as models really send them. Only what has one meaning is repaired."""

import json
import re
from typing import Any

from solpi.core.schema import Schema

_REMARKS = ("description", "explanation")
_SYNONYMS = {"content": ("contents", "file_text", "text"), "command": ("cmd",), "path": ("file",)}


def repaired(value: Any, schema: Schema) -> Any:
    kind = schema.get("type")
    if isinstance(value, str) and kind in ("array", "object", "integer", "number", "boolean"):
        value = _parsed(value, scalar=kind not in ("array", "object"))
    if kind == "array":
        items = value if isinstance(value, list) else [value]
        return [repaired(item, schema.get("items") or {}) for item in items]
    if kind == "object" and isinstance(value, str) and len(schema.get("required", ())) == 1:
        value = {schema["required"][0]: value}
    if isinstance(value, dict) and (properties := schema.get("properties")):
        value = _with_known_names(value, schema)
        return {key: repaired(inner, properties.get(key, {})) for key, inner in value.items()}
    return value


def _parsed(text: str, scalar: bool) -> Any:
    """A command such as `true` is valid JSON too, but is not meant as a mapping."""
    try:
        value = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return text
    return value if isinstance(value, int | float if scalar else list | dict) else text


def _with_known_names(value: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """`file_path` stands for `path`, and one edit's keys for a list of that one edit."""
    properties, value = schema["properties"], dict(value)
    if schema.get("additionalProperties", True) is not False:
        return value
    for key in [key for key in value if key not in properties]:
        if key in _REMARKS or value[key] is False:  # An option that is off asks for nothing.
            del value[key]
    for name in (name for name in schema.get("required", ()) if name not in value):
        unknown = [key for key in value if key not in properties]
        alike = [
            key for key in unknown if name in re.sub("([A-Z])", r"_\1", key).lower().split("_")
        ]
        if len(alike) == 1:
            value[name] = value.pop(alike[0])
        elif unknown and (properties.get(name, {}).get("items") or {}).get("type") == "object":
            value[name] = {key: value.pop(key) for key in unknown}
    missing = [name for name in schema.get("required", ()) if name not in value]
    unknown = [key for key in value if key not in properties]
    if len(missing) == len(unknown) == 1 and unknown[0] in _SYNONYMS.get(missing[0], ()):
        value[missing[0]] = value.pop(unknown[0])
    return value
