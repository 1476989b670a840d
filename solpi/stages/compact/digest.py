"""Exact, short accounts of old items: what was run, what changed, how it ended, and handles."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

import msgspec

from solpi import Call, Digest, Image, Item, Notice, Part, Reply, Result
from solpi.stages.compact.excerpts import clip, finding, lines_read, outline, results_of_tests
from solpi.toolkit.shell import files_printed, only_prints
from solpi.toolkit.text import strings, text_of

Archive = Callable[[str | Image], str]
_INLINE = 120
_PATH = re.compile(r"(?<!\S)[^\s,:]*/([^\s,:/]+)")


class Step(NamedTuple):
    """One line of a digest."""

    kind: Literal["read", "searched", "changed", "called", "answered", "said", "notice", "progress"]
    text: str
    outcomes: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    """The files that it changed."""


_LABELS = {"read": "read ", "searched": "searched ", "changed": "changed ", "called": ""}


def pretend(content: str | Image) -> str:
    """Stands in for archiving while only a digest's size is wanted."""
    return "obs_0000000000000000"


def is_digest(item: Item) -> bool:
    return isinstance(item, Notice) and item.digest is not None


def steps_of(items: Sequence[Item], archive: Archive) -> Iterator[Step]:
    calls: list[Call] = []
    for item in items:
        if isinstance(item, Reply):
            calls = list(item.calls)
            if not item.calls:
                yield Step("answered", _long(item.text, archive))
            elif said := finding(item.text):
                yield Step("said", said)
        elif isinstance(item, Result):
            call = calls.pop([call.id for call in calls].index(item.call_id))
            yield from _call_steps(call, item, archive)
        else:
            yield Step("notice", _long(text_of([item]), archive))


def lines(steps: Iterable[Step]) -> Iterator[str]:
    """A line for each step, but one for a run of reads, of searches or of changes."""
    paths: dict[str, str] = {}
    for (kind, joined), run in groupby(steps, key=lambda step: (step.kind, _joins(step))):
        texts = [" -> ".join([_by_name(step, paths), *step.outcomes]) for step in run]
        label = _LABELS.get(kind, f"{kind}: ")
        yield from (
            label + text for text in ([", ".join(dict.fromkeys(texts))] if joined else texts)
        )


def _by_name(step: Step, paths: dict[str, str]) -> str:
    """A file goes by its name alone, if the last path that ended in that name was its own."""

    def name(path: re.Match[str]) -> str:
        known, paths[path[1]] = paths.get(path[1]), path[0]
        return path[1] if known == path[0] else path[0]

    return _PATH.sub(name, step.text) if step.kind in ("read", "changed") else step.text


def _joins(step: Step) -> bool:
    return step.kind in ("read", "searched", "changed") and not step.outcomes


def facts(steps: Sequence[Step], handle: str = "") -> Digest:
    return Digest(
        handle,
        progress=tuple(step.text for step in steps if step.kind == "progress"),
        answers=tuple(step.text for step in steps if step.kind == "answered"),
        findings=tuple(step.text for step in steps if step.kind == "said"),
        changed=tuple(path for step in steps for path in step.paths),
    )


def _long(text: str, archive: Archive) -> str:
    return outline(text) + (f" {archive(text)}" if len(text) > 160 else "")


def _call_steps(call: Call, result: Result, archive: Archive) -> Iterator[Step]:
    printed = files_printed(call.command) if call.command and only_prints(call.command) else ()
    read = call.paths if call.role == "read" else printed
    plain = len(result.parts) == 1 and not (result.failed or result.parts[0].image)
    # Reads and searches get no handle: the whole span has one, and the files are fresher anyway.
    if plain and read:
        yield Step("read", ", ".join(map(_short, read)) + lines_read(call, result.parts[0]))
        return
    if plain and call.role == "search":
        yield Step("searched", clip(_subject(call), 50))
        return
    outcomes = tuple(filter(None, (_outcome(part, archive) for part in result.parts)))
    if call.role in ("edit", "write") and not (result.parts and result.parts[0].failed):
        yield Step("changed", _subject(call), outcomes, tuple(map(_short, call.paths)))
    else:
        yield Step("called", f"{call.name} {_subject(call)}", outcomes)
    yield from (Step("progress", part.gist) for part in result.parts if part.gist)
    if call.role == "plan" and call.args.get("progress"):
        yield Step("progress", msgspec.json.encode(call.args["progress"]).decode())


def _subject(call: Call) -> str:
    if call.command:
        return clip(call.command, 110)
    if call.paths and call.role != "search":
        return ", ".join(_short(path) for path in call.paths)
    return clip(" ".join(_short(text) for key, text in strings(call.args) if key != "status"), 80)


def _short(path: str) -> str:
    pieces = path.split("/")
    return "/".join(["…", *pieces[-3:]]) if path.startswith("/") and len(pieces) > 5 else path


def _outcome(part: Part, archive: Archive) -> str:
    unasked_command = part.role == "shell" and part.added_by
    quiet = part.role in ("edit", "write", "plan") or unasked_command
    if (quiet or part.gist) and not part.failed:
        return ""
    text = part.output[:3000]
    told = [clip(part.heading, 80), f"FAILED {part.status}".strip() if part.failed else ""]
    if part.from_sub_agent:
        told.append(outline(part.output))
    elif len(text) > _INLINE and (tests := results_of_tests(part)):
        told.append(tests)
    elif part.failed or len(text) <= _INLINE:
        told.append(clip(text if len(text) <= _INLINE else part.text[-_INLINE:], _INLINE))
    if part.handle or len(text) > _INLINE:
        told.append(part.handle or archive(part.text))
    if part.image:
        told.append(f"image {archive(part.image)}")
    return " ".join(filter(None, told)) or "ok"
