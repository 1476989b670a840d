"""Say the same in fewer tokens, before a result is first sent."""

from typing import Annotated

from solpi import Context, Lossless, Part, Stage, doc
from solpi.stages.tighten import layout
from solpi.stages.tighten.repeats import Repeat, Seen
from solpi.toolkit.shell import files_printed, simple_commands

_LEAST = 300
_FINDERS = {"grep", "rg", "ag", "find", "fd", "ls-files"}
_SHOWERS = {"show", "diff", "cat", "head", "tail", "sed", "jq"}
_EDGE = 2
"""The lines at each end of a repeat that stay, to show where in its source it lies."""


class Tighten(Stage):
    """Say the same in fewer tokens: no repeated lines, paths, colours or padding."""

    repeats: Annotated[bool, doc("Refer to lines that the model has before it already.")] = True

    idle = "no result could be said in fewer tokens"

    def __post_init__(self) -> None:
        self._seen = Seen()

    def on_result(self, part: Part, ctx: Context) -> Part | Lossless | None:
        short = len(part.text) < _LEAST and not part.preamble
        if short or part.handle or part.from_user or part.pinned:
            return None
        output = part.output
        preamble, lines = part.short_preamble if output != part.text else "", output.split("\n")
        if self.repeats and not part.from_sub_agent:
            self._seen.follow(ctx.view.items)
            if found := list(self._seen.repeats(layout.bare(lines))):
                text = preamble + _laid_out(
                    part, _referring(lines, found, ctx.archive(part.text), ctx)
                )
                return part.replace(text=text, repeats=tuple({r.source.call.id: 0 for r in found}))
        text = preamble + _laid_out(part, lines)
        return Lossless(text) if len(text) < 0.98 * len(part.text) else None


def _referring(lines: list[str], repeats: list[Repeat], handle: str, ctx: Context) -> list[str]:
    shown: list[str] = []
    done = 0
    for start, stop, source in repeats:
        call = source.call
        subject = " ".join(
            (call.command or " ".join(p.rpartition("/")[2] for p in call.paths)).split()
        )
        where = f"{'your' if source.written else 'the result of'} {call.name} {subject[:50]}"
        what = f"{stop - start - 2 * _EDGE} lines, the same as above in {where.strip()}"
        shown += [*lines[done : start + _EDGE], ctx.pointer(what, handle)]
        done = stop - _EDGE
    return shown + lines[done:]


def _laid_out(part: Part, lines: list[str]) -> str:
    """Whatever may be a file's own text keeps its every character."""
    command = part.command or ""
    if part.role in ("read", "edit", "write") or files_printed(command):
        return "\n".join(layout.with_fewer_numbers(lines) if layout.are_numbered(lines) else lines)
    programs = {word for each in simple_commands(command) for word in each.words[:2]}
    if part.role == "search" or programs & _FINDERS:
        return "\n".join(layout.under_headings(lines))
    text = "\n".join(lines)
    if part.unclassified or ".json" in command or programs & _SHOWERS:
        return text
    return layout.compact_json(layout.without_colours(text))
