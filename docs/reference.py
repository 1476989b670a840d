"""Print reference.md: `python docs/reference.py > docs/reference.md`."""

import json
from collections.abc import Iterator

from solpi.config.language import PipelineFile
from solpi.config.registry import installed, installed_stage
from solpi.core.schema import Schema, schema_of

BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤"}


def kind(schema: Schema) -> str:
    if choices := schema.get("then", schema).get("enum"):
        return ", ".join(f"`{choice}`" for choice in choices)
    types = schema.get("type", "any")
    names = {"array": "list", "object": "mapping", "string": schema.get("format", "text")}
    text = " or ".join(names.get(t, t) for t in ([types] if isinstance(types, str) else types))
    return " ".join([text, *(f"{sign} {schema[k]}" for k, sign in BOUNDS.items() if k in schema)])


def rows(schema: Schema, prefix: str = "") -> Iterator[str]:
    for name, inner in schema.get("properties", {}).items():
        default = (
            f"`{json.dumps(inner['default'])}`"
            if inner.get("default") not in (None, {}, "")
            else ""
        )
        default = "required" if name in schema.get("required", ()) else default
        yield f"| `{prefix}{name}` | {kind(inner)} | {default} | {inner.get('description', '')} |"
        if "properties" in inner:
            yield from rows(inner, f"{prefix}{name}.")
        elif name != "keep":
            yield from rows(inner.get("items", {}), f"{prefix}{name}[].")


def section(title: str, schema: Schema) -> str:
    head = ["| Key | Type | Default | Meaning |", "|---|---|---|---|"]
    return "\n".join([f"## {title}", "", schema["description"], "", *head, *rows(schema)])


print("# Reference\n\nGenerated from the code by `docs/reference.py`.\n")
print(section("The pipeline file", schema_of(PipelineFile)))
for stage, point in sorted(installed().items()):
    if point.dist and point.dist.name == "solpi":
        print("\n" + section(f"Stage `{stage}`", schema_of(installed_stage(stage))))
