"""Summarise each pass (an edit and its comparison) in one line that stays in the history."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from solpi import Call, Context, Reply, SolpiError
from solpi.toolkit.text import to_text
from solpi_visual.imaging.geometry import Box, overlap

if TYPE_CHECKING:
    from solpi_visual.comparing.findings import Comparison

Pass = dict[str, Any]
_TOKEN = re.compile(r"#\w+|-?\d*\.?\d+|-*[^\W\d]\w*(?:-[^\W\d]\w*)*|\S")
_TITLE = re.compile(r"""(?:\b(?:id|name)["']?\s*[=:]\s*|\(|\[)["']([^"']{1,40})["']""")
_MAX_VALUES, _MAX_CHARACTERS = 12, 4000


def pass_after(earlier: Pass | None, result: "Comparison") -> Pass:
    number = earlier["number"] + 1 if earlier else 1
    # A match beats a difference, whatever the noise. An unaligned view has no error to rank by.
    rank = [result.verdict != "same", result.error]
    best = earlier["best"] if earlier else None
    if result.verdict != "unaligned" and not (best and best[1] < rank):
        best = [number, rank]
    names = ["camera"] if result.cameras else []
    names += [found.name for found in result.named("differs")]
    styles = [f"{each.selector:.40} {each.property}" for each in getattr(result, "styles", ())]
    if result.light and not result.photograph:
        names.append("light")
    return {
        "number": number,
        "best": best,
        "boxes": [region.bbox for region in result.regions],
        "names": names + styles,
        "unsure": [found.name for found in result.named("unsure")],
        "error": result.error,
        "verdict": result.verdict,
    }


def progress(earlier: Pass | None, now: Pass) -> str:
    if now["verdict"] == "unaligned":
        return "unaligned" + (f" (best is pass {now['best'][0]})" if now["best"] else "")
    facts = [f"{len(now['boxes']) + len(now['names'])} left"]
    if earlier and earlier["verdict"] != "unaligned":
        before = earlier.get("names", [])
        # An object that is no longer listed may only have become unsure.
        fixed = [name for name in before if name not in (*now["names"], *now["unsure"])]
        new = [name for name in now["names"] if name not in before]
        # Regions are not listed while a named cause could account for them.
        fixed += [] if new else _unmatched(earlier["boxes"], now["boxes"])
        new += _unmatched(now["boxes"], earlier["boxes"])
        facts += [_listed(what, each) for what, each in (("fixed", fixed), ("new", new)) if each]
    best = "best so far" if now["best"][0] == now["number"] else f"best is pass {now['best'][0]}"
    return "; ".join([*facts, f"error {now['error']:.3g} ({best})"])


def _unmatched(boxes: list[Box], others: list[Box]) -> list[str]:
    return [str(list(box)) for box in boxes if not any(overlap(box, other) for other in others)]


def _listed(what: str, names: list[str]) -> str:
    return f"{what} {', '.join(names)}" if len(names) <= 8 else f"{len(names)} {what}"


def changes_by(ctx: Context) -> str:
    """Describe what the last reply's tool calls changed."""
    reply = next((item for item in reversed(ctx.view.items) if isinstance(item, Reply)), Reply())
    changes = dict.fromkeys(change for call in reply.calls for change in _changes(call, ctx))
    if len(changes) > _MAX_VALUES:
        places = dict.fromkeys(place for place, _ in changes)
        return f"{len(changes)} values, of {', '.join(places)}"
    return ", ".join(f"{place} {change}".strip() for place, change in changes) or "no edit"


def _changes(call: Call, ctx: Context) -> Iterator[tuple[str, str]]:
    done = {"write": f"wrote {', '.join(call.paths)}", "shell": f"ran {call.command!r:.80}"}
    edits = call.args.get("edits")
    if call.role in done or (call.role == "edit" and not isinstance(edits, list)):
        yield done.get(call.role, call.name), ""
    elif call.role == "edit" and isinstance(edits, list):
        try:
            text = to_text(ctx.files.read(call.paths[0])).replace("\r\n", "\n")
        except (SolpiError, IndexError):
            return
        for edit in (edit for edit in edits if isinstance(edit, dict)):
            yield from _in_context(str(edit.get("old")), str(edit.get("new")), text)


def _in_context(old: str, new: str, text: str) -> Iterator[tuple[str, str]]:
    """An edit may hold a bare number, so its name is taken from its line in the file."""
    if new not in text:
        return  # The edit failed, or another undid it.
    head, _, tail = text.partition(new) if text.count(new) == 1 else ("", "", "")
    head, tail = head.rpartition("\n")[2][-200:], tail.partition("\n")[0][:200]
    olds, compare_if_changed = (
        (head + each[:_MAX_CHARACTERS] + tail).split("\n") for each in (old, new)
    )
    rows = (
        zip(olds, compare_if_changed, strict=True)
        if len(olds) == len(compare_if_changed)
        else [(" ".join(olds), " ".join(compare_if_changed))]
    )
    for before, after in rows:
        yield from _differences(
            _TOKEN.findall(before), _TOKEN.findall(after), _TITLE.findall(after)[:1]
        )


def _differences(
    before: list[str], after: list[str], title: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """Yield each changed value, labelled with its object and the name it is assigned to."""
    for tag, a, b, c, d in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if tag != "equal":
            words = [
                word
                for word, then in pairwise(before[: a + 1])
                if word.lstrip("-")[:1].isalpha() and not (title and then in "\"'(")
            ]
            yield (
                " ".join([*title, *words[-1:]]),
                f"{_clipped(before[a:b])} -> {_clipped(after[c:d])}",
            )


def _clipped(tokens: list[str]) -> str:
    return " ".join([*tokens[:6], "…"] if len(tokens) > 6 else tokens) or "nothing"
