"""From Python types to JSON Schema, and from schema violations to plain sentences."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import msgspec

from solpi.core import globs
from solpi.core.errors import suggest
from solpi.core.options import check_endpoint, size_in_bytes

if TYPE_CHECKING:
    from jsonschema import ValidationError

Schema = dict[str, Any]
KeyPath = tuple[str | int, ...]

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


@lru_cache(64)
def schema_of(kind: Any) -> Schema:
    """A schema with no references and no null, which suits models and error messages alike.

    It is shared between callers, so it must not be changed in place.
    """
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


def violations(
    data: Any, schema: Schema, **formats: Callable[[str], object]
) -> Iterator[Violation]:
    from jsonschema import Draft202012Validator

    for error in Draft202012Validator(schema).iter_errors(data):
        yield from _explain(error)
    yield from format_violations(data, schema, **formats)


def format_violations(
    data: Any, schema: Schema, **formats: Callable[[str], object]
) -> Iterator[Violation]:
    """`formats` check further kinds of text, and raise ValueError for a bad one."""
    checks: dict[str, Any] = {
        "regex": re.compile,
        "glob": globs.check,
        "files": globs.check,
        "size": size_in_bytes,
        "endpoint": check_endpoint,
        **formats,
    }
    for path, kind, value in formatted(data, schema):
        try:
            checks.get(kind, str)(value)
        except (ValueError, re.error) as error:
            yield Violation(
                path, f"{value!r} is not a valid {'glob' if kind == 'files' else kind}: {error}"
            )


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
