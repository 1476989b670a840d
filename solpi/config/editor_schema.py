"""The JSON Schema for editors. It judges one file alone, so it takes all that may be inherited."""

from solpi.config.language import PipelineFile
from solpi.config.registry import installed, installed_stage
from solpi.core.schema import Schema, schema_of

_FROM_ENVIRONMENT = {"type": "string", "pattern": r"\$\{env:"}
_NO_ADDITIONS = ("stages", "tests", "extends")


def editor_schema() -> Schema:
    schema = _as_written(schema_of(PipelineFile))
    stages = {"anyOf": [{"enum": sorted(installed())}, {"pattern": r"\.py:\w+$"}]}
    entry = schema["properties"]["stages"]["items"]
    entry["properties"]["use"] |= stages
    options = (
        {
            "if": {"type": "object", "properties": {"use": {"const": name}}, "required": ["use"]},
            "then": {"properties": {"with": _as_written(schema_of(installed_stage(name)))}},
        }
        for name in sorted(installed())
    )
    entry["allOf"] = [{"if": {"type": "string"}, "then": stages}, *options]
    entry["anyOf"] = [{"required": ["use"]}, {"required": ["id"]}]
    for key in _NO_ADDITIONS:
        del schema["properties"][f"{key}+"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _as_written(schema: Schema, *, inherits: bool = True) -> Schema:
    """With `null`, `${env:…}` and `KEY+`. Only a list's items must be complete in themselves."""
    schema = dict(schema)
    if isinstance(schema.get("items"), dict):
        is_stage = "use" in schema["items"].get("properties", ())
        schema["items"] = _as_written(schema["items"], inherits=is_stage)
    if isinstance(schema.get("additionalProperties"), dict):
        schema["additionalProperties"] = _as_written(schema["additionalProperties"])
    if "properties" in schema:
        own = {k: _as_written(v, inherits=inherits) for k, v in schema["properties"].items()}
        schema["properties"] = own | {f"{k}+": v for k, v in own.items() if "array" in _types(v)}
    if inherits:
        schema.pop("required", None)
    if "enum" in schema or {"integer", "number", "boolean"} & set(_types(schema)):
        told = {key: schema.pop(key) for key in ("description", "default") if key in schema}
        return told | {"anyOf": [schema, {"type": "null"}, _FROM_ENVIRONMENT]}
    return schema | ({"type": [*_types(schema), "null"]} if "type" in schema else {})


def _types(schema: Schema) -> list[str]:
    kind = schema.get("type", [])
    return [kind] if isinstance(kind, str) else list(kind)
