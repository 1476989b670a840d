"""From Python types to JSON Schema, and from schema violations to plain sentences."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from msgspec import Meta

from solpi import globs
from solpi.errors import suggest

if TYPE_CHECKING:
    from jsonschema import ValidationError

Schema = dict[str, Any]
KeyPath = tuple[str | int, ...]

Regex = Annotated[str, Meta(extra_json_schema={"format": "regex"})]
"""A regular expression, which `solpi check` compiles."""
Glob = Annotated[str, Meta(extra_json_schema={"format": "glob"})]
"""A path pattern."""
Command = Annotated[str, Meta(min_length=1, extra_json_schema={"format": "command"})]
"""A shell command. In a project's file it needs approval, and then runs without a prompt."""
Script = Annotated[str, Meta(min_length=1, extra_json_schema={"format": "script"})]
"""A file that is run as code. In a project's file it needs approval, like a `Command`."""
Endpoint = Annotated[str, Meta(extra_json_schema={"format": "endpoint"})]
"""A URL that is sent data. In a project's file it needs approval."""
ModelName = Annotated[str, Meta(extra_json_schema={"format": "model"})]
"""A model, as `PROVIDER:NAME`."""
Size = Annotated[int, Meta(ge=0)] | Annotated[str, Meta(extra_json_schema={"format": "size"})]
"""Bytes, as a number or like `2KiB`. Read it with `size_in_bytes`."""

_UNITS = {"": 1, "b": 1, "kb": 1000, "kib": 1024, "mb": 1000**2, "mib": 1024**2}
_TYPE_NAMES = {
    "array": "a list",
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "object": "a mapping",
    "string": "text",
}
_BOUNDS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be more than {}",
    "exclusiveMaximum": "must be less than {}",
    "minItems": "needs at least {} item(s)",
    "maxItems": "takes at most {} item(s)",
    "minLength": "needs at least {} character(s)",
}


class Options(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A group of typed options, in which an unknown key is an error."""


def doc(text: str, **constraints: Any) -> Meta:
    """Describe an option or an argument: `Annotated[int, doc("Seconds to wait.", ge=1)]`."""
    return Meta(description=text, **constraints)


def listed(value: str | tuple[str, ...] | None) -> tuple[str, ...]:
    """The values of an option that takes one or several."""
    return (value,) if isinstance(value, str) else value or ()


def size_in_bytes(size: int | str) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *([a-z]*)", str(size).lower())
    if not found or found[2] not in _UNITS:
        raise ValueError("write it like 500, 2KiB or 1.5MB")
    return int(float(found[1]) * _UNITS[found[2]])


def check_endpoint(url: str) -> None:
    if not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", url):
        raise ValueError("write it like http://localhost:8080/v1, without a user or password")


def check_model(name: str) -> None:
    providers = ("anthropic", "openai", "openai-chat", "google")
    provider, _, model = name.partition(":")
    if provider not in providers:
        raise ValueError(
            f"it must be PROVIDER:NAME; for the provider, {suggest(provider, providers)}"
        )
    if not model:
        raise ValueError(f"add the model's name, as in {provider}:NAME")


def schema_of(kind: Any) -> Schema:
    """A schema with no references and no null, which suits models and error messages alike."""
    schema = msgspec.json.schema(kind)
    return _flatten(schema, schema.pop("$defs", {}))


def _flatten(schema: Schema, definitions: Schema) -> Schema:
    flat = {key: value for key, value in schema.items() if key != "title" and value is not None}
    if reference := flat.pop("$ref", None):
        flat = _flatten(definitions[reference.rpartition("/")[2]], definitions) | flat
    if "anyOf" in schema:
        choices = [_flatten(c, definitions) for c in flat.pop("anyOf") if c.get("type") != "null"]
        flat = _merge_choices(choices) | flat
    if "properties" in schema:
        flat["properties"] = {k: _flatten(v, definitions) for k, v in schema["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            flat[key] = _flatten(schema[key], definitions)
    if "enum" in flat and all(isinstance(choice, str) for choice in flat["enum"]):
        flat["type"] = "string"
    return {key: value for key, value in flat.items() if value not in ([], ())}


def _merge_choices(choices: list[Schema]) -> Schema:
    """Keywords bind only their own type, so choices of distinct types fit in one schema."""
    if len(choices) == 1:
        return choices[0]
    types = [choice.get("type") for choice in choices]
    if not all(isinstance(t, str) and types.count(t) == 1 for t in types):
        return {"anyOf": choices}
    merged = {key: value for choice in choices for key, value in choice.items()}
    if enum := merged.pop("enum", None):
        merged |= {"if": {"type": "string"}, "then": {"enum": enum}}
    return merged | {"type": types}


def without_nulls(data: Any) -> Any:
    """A key set to null counts as left out."""
    if isinstance(data, dict):
        return {key: without_nulls(value) for key, value in data.items() if value is not None}
    return [without_nulls(value) for value in data] if isinstance(data, list) else data


def formatted(data: Any, schema: Schema, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str, str]]:
    """The path, format and value of each text in `data` whose schema names a format."""
    for choice in schema.get("anyOf", ()):
        yield from formatted(data, choice, path)
    if isinstance(data, str) and "format" in schema:
        yield path, schema["format"], data
    elif isinstance(data, list):
        for index, value in enumerate(data):
            yield from formatted(value, schema.get("items") or {}, (*path, index))
    elif isinstance(data, dict):
        for key, value in data.items():
            inner = schema.get("properties", {}).get(key) or schema.get("additionalProperties")
            yield from formatted(value, inner if isinstance(inner, dict) else {}, (*path, key))


@dataclass(frozen=True)
class Violation:
    path: KeyPath
    message: str
    at_key: bool = False
    wants_collection: bool = False


def violations(data: Any, schema: Schema) -> Iterator[Violation]:
    from jsonschema import Draft202012Validator

    for error in Draft202012Validator(schema).iter_errors(data):
        yield from _explain(error)
    checks: dict[str, Any] = {
        "regex": re.compile,
        "glob": globs.check,
        "size": size_in_bytes,
        "endpoint": check_endpoint,
        "model": check_model,
    }
    for path, kind, value in formatted(data, schema):
        try:
            checks.get(kind, str)(value)
        except (ValueError, re.error) as error:
            yield Violation(path, f"{value!r} is not a valid {kind}: {error}")


def _explain(error: "ValidationError") -> Iterator[Violation]:
    path, rule = tuple(error.absolute_path), str(error.validator)
    value: Any = error.instance
    wanted: Any = error.validator_value
    schema: Any = error.schema
    name = next((repr(key) for key in reversed(path) if isinstance(key, str)), "the value")
    if path and isinstance(path[-1], int):
        name = f"an item of {name}"
    if rule == "additionalProperties":
        known = schema.get("properties", {})
        for key in (key for key in value if key not in known):
            yield Violation((*path, key), f"unknown key {key!r}; {suggest(key, known)}", True)
    elif rule == "type":
        kinds = [wanted] if isinstance(wanted, str) else wanted
        expected = " or ".join(_TYPE_NAMES.get(kind, kind) for kind in kinds)
        message = f"{name} must be {expected}, not {_brief(value)}"
        yield Violation(path, message, wants_collection=set(kinds) <= {"array", "object"})
    elif rule == "enum":
        yield Violation(path, f"{name} cannot be {_brief(value)}; {suggest(value, wanted)}")
    elif rule in _BOUNDS:
        yield Violation(path, f"{name} {_BOUNDS[rule].format(wanted)}")
    else:
        yield Violation(path, error.message)


def _brief(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return repr(value[:60]) if isinstance(value, str) else msgspec.json.encode(value).decode()
