"""Run a file's `tests:` through the real pipeline. Nothing is run, written or asked."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from solpi.config.definition import Definition
from solpi.config.language import Expect, Given, Test
from solpi.config.pretend import Pretend
from solpi.config.problems import Problem
from solpi.core.content import shown_text, text_of, to_bytes, to_text, valid_text
from solpi.core.errors import SolpiError
from solpi.core.options import listed, size_in_bytes
from solpi.core.schema import KeyPath
from solpi.core.transcript import Call, Item, Part, Reply, Result, Role, User
from solpi.session.records import Note
from solpi.system import disk


def run_tests(definition: Definition) -> Iterator[Problem]:
    """The failures. No command is run and no model is called."""
    yield from _start_up(definition)
    for index, test in enumerate(definition.settings.tests):
        node = definition.tree.at(("tests", index))
        for path, message in _run(test, Path(node.place.file).parent, definition):
            yield Problem(node.at(path).place, f"test {test.name!r} failed: {message}")


def _start_up(definition: Definition) -> Iterator[Problem]:
    """What the stages themselves report as a session begins, such as a missing file."""
    places = {entry.data["id"]: entry.place for entry in definition.tree.at(("stages",)).value}
    for note in Pretend(definition).pipeline.session.records:
        if isinstance(note, Note) and note.problem:
            yield Problem(places[note.stage], f"{note.stage}: {note.text}", "warning")


def _run(test: Test, folder: Path, definition: Definition) -> Iterator[tuple[KeyPath, str]]:
    try:
        steps = test.given if isinstance(test.given, tuple) else (test.given,)
        items = [item for given in steps for item in _items(given, folder)]
        pipeline = (pretend := Pretend(definition)).pipeline
        start = len(pipeline.session.records)
        seen = pretend.play(items, test.expect)
    except SolpiError as error:
        yield ("given",), str(error)
        return
    records = pipeline.session.records[start:]
    notes = [r for r in records if isinstance(r, Note) and r.kind != "service_missing"]
    yield from ((("name",), f"{note.stage}: {note.text}") for note in notes if note.problem)
    activity = "; ".join(f"{stage}: {', '.join(did)}" for stage, did in pipeline.activity().items())
    unmet = _unmet(test.expect, _shown(seen), valid_text(_shown(items)))
    for key, message in (*unmet, *_unmet_actions(test.expect, pretend)):
        yield ("expect", key), f"{message} ({activity or 'there are no stages'})"


def _items(given: Given, folder: Path) -> list[Item]:
    from solpi.agents import VOCABULARY

    if given.user is not None:
        return [User(given.user)] * given.repeat
    if given.reply is not None:
        return [Reply(given.reply)] * given.repeat
    args = given.args or _plain_args(given)
    by_name = VOCABULARY.call(
        Call("call", given.tool or "", args, command=given.command, paths=listed(given.path))
    )
    by_keys: Role = "shell" if given.command else "read" if given.path else "other"
    role = given.role or (by_keys if by_name.role == "other" else by_name.role)
    name = given.tool or {"shell": "bash"}.get(role, role)
    call = by_name.replace(
        name=name, role=role, known=by_name.known or bool(given.role) or not given.tool
    )
    file = given.output_file
    text = to_text(disk.read_file(folder / file)) if file else given.output or ""
    part = Part(text, exit_code=given.exit_code, failed=bool(given.exit_code))
    return [Reply(calls=(call,)), Result(call.id, (part,))] * given.repeat


def _plain_args(given: Given) -> dict[str, Any]:
    named = {"command": given.command, "path": given.path}
    return {name: value for name, value in named.items() if value is not None}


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


def _unmet_actions(expect: Expect, pretend: Pretend) -> Iterator[tuple[str, str]]:
    if expect.refused not in (None, pretend.refused):
        yield "refused", "a call was refused" if pretend.refused else "no call was refused"
    if expect.asks not in (None, bool(pretend.asked)):
        yield "asks", f"the user would be asked to allow: {'; '.join(pretend.asked) or 'nothing'}"
    if expect.runs is not None and listed(expect.runs) != pretend.shell.ran:
        yield "runs", f"stages would run {list(pretend.shell.ran) or 'nothing'}"
