"""Exact, short accounts of old items: what was run, what changed, how it ended, and handles."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby

import msgspec

from solpi.core.shell_syntax import files_printed
from solpi.core.transcript import Call, Content, Item, Notice, Part, Reply, Result, strings, text_of

Archive = Callable[[Content], str]
MARK = "[solpi:"
_HEADING = re.compile(r"(?m)^(?:#{1,4} |\*\*|\d+[.)] )[^\n]{1,70}")
_WRAPPING = re.compile(
    r"\A(?:Command: .*\n)?(?:Chunk ID|Exit code)(?:.*\n){1,5}?Output:\n?|\AExit code \d+\n"
)
_INLINE = 120
_ANNOUNCEMENT = 140
"""Shorter text beside a call only announces that call."""


def pretend(content: Content) -> str:
    """Stands in for archiving while only a digest's size is wanted."""
    return "obs_0000000000000000"


def is_digest(item: Item) -> bool:
    return isinstance(item, Notice) and item.text.startswith(MARK)


def is_report(part: Part) -> bool:
    """What a sub-agent found took many requests, and no command gives it again."""
    return part.tool.lower() in ("task", "agent", "taskoutput", "wait_agent", "close_agent")


def clip(text: str, length: int) -> str:
    text = " ".join(text[: 4 * length].split())
    return text if len(text) <= length else text[: length - 1] + "…"


@lru_cache(512)
def outline(text: str) -> str:
    """The opening and the headings of an answer or a report."""
    headings = [
        heading.replace("**", "").strip("# ")
        for heading in _HEADING.findall(text.replace("\\n", "\n"), 160)
    ]
    return " | ".join([clip(text, 160), *headings[:8]])


def lines(items: Sequence[Item], archive: Archive) -> Iterator[str]:
    """A line for each step, but one for a run of reads, of searches or of changes."""
    for verb, run in groupby(_steps(items, archive), key=_joinable):
        if verb:
            yield verb + ", ".join(dict.fromkeys(line.removeprefix(verb) for line in run))
        else:
            yield from run


def _joinable(line: str) -> str:
    verb = line.partition(" ")[0]
    return f"{verb} " if verb in ("read", "searched", "changed") and " -> " not in line else ""


def _steps(items: Sequence[Item], archive: Archive) -> Iterator[str]:
    calls: list[Call] = []
    for item in items:
        if isinstance(item, Reply):
            calls = list(item.calls)
            if not item.calls:
                yield f"answered: {_long(item.text, archive)}"
            elif len(item.text) > _ANNOUNCEMENT:
                yield f"said: {clip(item.text, 140)}"
        elif isinstance(item, Result):
            call = calls.pop([call.id for call in calls].index(item.call_id))
            yield from _call_lines(call, item, archive)
        else:
            yield f"notice: {_long(text_of([item]), archive)}"


def _long(text: str, archive: Archive) -> str:
    return outline(text) + (f" {archive(text)}" if len(text) > 160 else "")


def _call_lines(call: Call, result: Result, archive: Archive) -> Iterator[str]:
    paths = call.paths if call.role == "read" else _only_prints(call)
    # The span's own handle leads to these, and the files themselves are fresher.
    if (
        (paths or call.role == "search")
        and len(result.parts) == 1
        and not (result.failed or result.parts[0].image)
    ):
        yield (
            f"read {', '.join(map(_short, paths))}"
            if paths
            else f"searched {clip(_subject(call), 50)}"
        )
        return
    outcomes = [outcome for part in result.parts if (outcome := _outcome(call, part, archive))]
    changed = call.role in ("edit", "write") and not (result.parts and result.parts[0].failed)
    yield f"{'changed' if changed else call.name} {_subject(call)}" + "".join(
        f" -> {o}" for o in outcomes
    )
    yield from (f"progress: {part.gist}" for part in result.parts if part.gist)
    if call.role == "plan" and call.args.get("progress"):
        yield f"progress: {msgspec.json.encode(call.args['progress']).decode()}"


def _only_prints(call: Call) -> tuple[str, ...]:
    command = call.command or ""
    return () if re.search("[;&\n]", command) else files_printed(command)


def _subject(call: Call) -> str:
    if call.command:
        return clip(call.command, 110)
    if call.paths and call.role != "search":
        return ", ".join(_short(path) for path in call.paths)
    return clip(" ".join(_short(text) for key, text in strings(call.args) if key != "status"), 80)


def _short(path: str) -> str:
    pieces = path.split("/")
    return "/".join(["…", *pieces[-3:]]) if path.startswith("/") and len(pieces) > 5 else path


def _outcome(call: Call, part: Part, archive: Archive) -> str:
    quiet = part.role in ("edit", "write", "plan") or part.heading.startswith("[after:")
    if (quiet or part.gist) and not part.failed:
        return ""
    text = _WRAPPING.sub("", part.text[:3000], count=1)
    facts = [clip(part.heading, 80), f"FAILED {part.status}".strip() if part.failed else ""]
    if is_report(part):
        facts.append(outline(part.text))
    elif part.failed or len(text) <= _INLINE:
        facts.append(clip(text if len(text) <= _INLINE else part.text[-_INLINE:], _INLINE))
    if part.handle or len(text) > _INLINE:
        facts.append(part.handle or archive(part.text))
    if part.image:
        facts.append(f"image {archive(part.image)}")
    return " ".join(filter(None, facts)) or "ok"
