"""Replace old results, large writes and old images with short stubs that carry a handle."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import Annotated

from solpi import (
    Context,
    Item,
    Part,
    Proposal,
    Reply,
    Result,
    Size,
    Stage,
    View,
    doc,
    size_in_bytes,
)
from solpi.stages.compact import folding
from solpi.stages.compact.excerpts import clip, outline, results_of_tests
from solpi.toolkit.shell import files_printed
from solpi.toolkit.text import BYTES_PER_TOKEN, to_bytes, tokens

_STUB_TOKENS = 90


class Pack(Stage):
    """Offer to shrink old results, large writes and old images to stubs with a handle."""

    min_size: Annotated[Size, doc("A smaller result or write is left alone.")] = "1KiB"

    cut_above: Annotated[
        Size | None, doc("Cut longer output at once, unless it is a file, a diff or a report.")
    ] = None

    needs = ("recall",)
    patient = True
    idle = "no rewrite would have paid for the cache that it costs"

    def on_result(self, part: Part, ctx: Context) -> str | None:
        limit = size_in_bytes(self.cut_above or 0)
        if not limit or len(part.text) <= 1.25 * limit or part.handle or part.from_user:
            return None
        if _is_file(part) or part.from_sub_agent or "\n@@ " in part.text:
            return None
        return ctx.head_and_tail(to_bytes(part.text), max(limit, 1024))

    def propose(self, view: View, ctx: Context) -> Iterator[Proposal]:
        least = max(size_in_bytes(self.min_size) / BYTES_PER_TOKEN, 2 * _STUB_TOKENS)
        old = ((i, p) for i, p in view.old_parts() if view.sizes[i] >= least and ctx.matches(p))
        for index, found in groupby(old, key=lambda pair: pair[0]):
            sizes = [(part, tokens(part.text) + tokens(part.image or "")) for _, part in found]
            if large := {id(part): size for part, size in sizes if size >= least}:
                size = view.sizes[index] - sum(large.values()) + _STUB_TOKENS * len(large)
                yield Proposal(
                    index, index + 1, size, partial(_packed, view.items[index], set(large), ctx)
                )
        yield from _large_writes(view, least, ctx)


def _large_writes(view: View, least: float, ctx: Context) -> Iterator[Proposal]:
    """A write leaves with its result, since a stub among arguments might be copied into a file."""
    for span in folding.rounds(view, ctx):
        reply = view.items[span.start]
        writes = isinstance(reply, Reply) and any(call.role == "write" for call in reply.calls)
        if writes and view.sizes[span.start] >= least:
            size = folding.digest_tokens(view.items[span.start : span.stop])
            yield folding.fold(view, span, size, ctx)


def _is_file(part: Part) -> bool:
    return part.role == "read" or bool(files_printed(part.command or ""))


def _packed(result: Item, large: set[int], ctx: Context) -> list[Item]:
    assert isinstance(result, Result)
    return [
        result.replace(parts=tuple(_stub(p, ctx) if id(p) in large else p for p in result.parts))
    ]


def _stub(part: Part, ctx: Context) -> Part:
    lines, handle = [], part.handle
    if len(part.text) <= 200:
        lines.append(part.text)
    else:
        handle = ctx.archive(part.text)
        what = f"{part.text.count(chr(10)) + 1:,} lines packed"
        own = part.output
        lines.append(outline(own) if part.from_sub_agent else clip(own, 100))
        advice = "; read the file again before editing it" if _is_file(part) else ""
        lines.append(ctx.pointer(what + advice, handle))
        lines.append(results_of_tests(part) or part.text[-120:] * part.failed)
    if part.image:
        lines.append(ctx.pointer("image packed", picture := ctx.archive(part.image)))
        handle = handle or picture
    return part.replace(text="\n".join(filter(None, lines)), image=None, handle=handle)
