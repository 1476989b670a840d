"""Run a file's `tests:` through the real pipeline, and show what the file resolves to."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import yaml

from solpi.config.definition import Definition
from solpi.config.language import Expect, Given, PipelineFile, Test
from solpi.config.problems import Problem
from solpi.core.content import shown_text, text_of, to_bytes, to_text, valid_text
from solpi.core.errors import SolpiError, Unavailable
from solpi.core.options import listed, size_in_bytes
from solpi.core.pricing import Tariff
from solpi.core.schema import KeyPath, Schema, schema_of
from solpi.core.transcript import Call, Item, Part, Reply, Result, User
from solpi.pipeline.pipeline import Pipeline
from solpi.session.records import Note
from solpi.stage import Question, Services
from solpi.system import disk
from solpi.system.files import Files
from solpi.system.permissions import Permissions
from solpi.system.shell import Shell


def run_tests(definition: Definition) -> Iterator[Problem]:
    """The failures. No command is run and no model is called."""
    yield from _start_up(definition)
    for index, test in enumerate(definition.settings.tests):
        node = definition.tree.at(("tests", index))
        for path, message in _run(test, definition):
            yield Problem(node.at(path).place, f"test {test.name!r} failed: {message}")


def _start(definition: Definition) -> Pipeline:
    files, tariff = Files(definition.path.parent), Tariff(overrides=definition.settings.prices)
    shell = Shell(files.root, Permissions())
    return definition.start(services=Services(shell, files, _no_model), tariff=tariff)


def _no_model(question: Question) -> Reply:
    raise Unavailable("tests call no model")


def _start_up(definition: Definition) -> Iterator[Problem]:
    """What the stages themselves report as a session begins, such as a missing file."""
    places = {entry.data["id"]: entry.place for entry in definition.tree.at(("stages",)).value}
    for note in _start(definition).session.records:
        if isinstance(note, Note) and note.problem:
            yield Problem(places[note.stage], f"{note.stage}: {note.text}", "warning")


def _run(test: Test, definition: Definition) -> Iterator[tuple[KeyPath, str]]:
    folder = definition.path.parent
    try:
        steps = test.given if isinstance(test.given, tuple) else (test.given,)
        items = [item for given in steps for item in _items(given, folder)]
        pipeline = _start(definition)
        start = len(pipeline.session.records)
        seen = _play(items, pipeline)
    except SolpiError as error:
        yield ("given",), str(error)
        return
    records = pipeline.session.records[start:]
    notes = [r for r in records if isinstance(r, Note) and r.kind != "service_missing"]
    yield from ((("name",), f"{note.stage}: {note.text}") for note in notes if note.problem)
    activity = "; ".join(f"{stage}: {', '.join(did)}" for stage, did in pipeline.activity().items())
    for key, message in _unmet(test.expect, _shown(seen), valid_text(_shown(items))):
        yield ("expect", key), f"{message} ({activity or 'there are no stages'})"


def _items(given: Given, folder: Path) -> list[Item]:
    if given.user is not None:
        return [User(given.user)] * given.repeat
    if given.reply is not None:
        return [Reply(given.reply)] * given.repeat
    role = given.role or ("shell" if given.command else "read" if given.path else "other")
    name = given.tool or {"shell": "bash"}.get(role, role)
    call = Call(
        "call", name, given.args or _plain_args(given), role, given.command, listed(given.path)
    )
    file = given.output_file
    text = to_text(disk.read_file(folder / file)) if file else given.output or ""
    part = Part(text, exit_code=given.exit_code, failed=bool(given.exit_code))
    return [Reply(calls=(call,)), Result(call.id, (part,))] * given.repeat


def _plain_args(given: Given) -> dict[str, Any]:
    named = {"command": given.command, "path": given.path}
    return {name: value for name, value in named.items() if value is not None}


def _play(items: list[Item], pipeline: Pipeline) -> list[Item]:
    for item in items:
        if isinstance(item, Reply):
            pipeline.request()
        pipeline.add(item)
    return list(pipeline.request().items)


def _shown(items: list[Item]) -> str:
    texts = [
        shown_text(item.parts)
        if isinstance(item, Result)
        else text_of([item.replace(calls=()) if isinstance(item, Reply) else item])
        for item in items
    ]
    return "\n".join(filter(None, texts))


def _unmet(expect: Expect, seen: str, given: str) -> Iterator[tuple[str, str]]:
    for text in listed(expect.contains):
        if text not in seen:
            yield "contains", f"the model would not see {text!r}"
    for text in listed(expect.not_contains):
        if text in seen:
            yield "not_contains", f"the model would see {text!r}"
    for pattern in listed(expect.matches):
        if not re.search(pattern, seen, re.MULTILINE):
            yield "matches", f"nothing matches {pattern!r}"
    size = len(to_bytes(seen))
    if expect.max_size is not None and size > size_in_bytes(expect.max_size):
        yield "max_size", f"the model would see {size:,} bytes"
    if expect.unchanged not in (None, seen == given):
        yield "unchanged", "the text was changed" if expect.unchanged else "nothing was changed"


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


def as_yaml(data: dict[str, Any]) -> str:
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=100)
