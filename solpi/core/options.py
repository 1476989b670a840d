"""The types in which a stage declares its options, and a tool its arguments."""

import re
from typing import Annotated, Any

import msgspec
from msgspec import Meta

Regex = Annotated[str, Meta(extra_json_schema={"format": "regex"})]
"""A regular expression, which `solpi check` compiles."""
Glob = Annotated[str, Meta(extra_json_schema={"format": "glob"})]
"""A path pattern."""
ProjectFiles = Annotated[str, Meta(extra_json_schema={"format": "files"})]
"""A `Glob` that should match some file of the project. `solpi check` warns if none does."""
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
