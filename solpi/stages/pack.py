"""Replace old results, large writes and old images with short stubs that carry a handle."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import Annotated, ClassVar

from solpi import Context, Part, Proposal, Reply, Result, Size, Stage, View, doc, size_in_bytes
from solpi.core.shell_syntax import files_printed
from solpi.core.transcript import BYTES_PER_TOKEN, Item, to_bytes, tokens
from solpi.pipeline.limits import head_and_tail
from solpi.stages.compact import digest, folding

_STUB_TOKENS = 90


class Pack(Stage):
    """Offer to shrink old results, large writes and old images to stubs with a handle."""

    min_size: Annotated[Size, doc("A smaller result or write is left alone.")] = "1KiB"

    cut_above: Annotated[
        Size | None, doc("Cut longer output at once, unless it is a file, a diff or a report.")
    ] = None

    needs: ClassVar[tuple[str, ...]] = ("recall",)
    patient: ClassVar[bool] = True
    idle: ClassVar[str] = "no rewrite would have paid for the cache that it costs"

    def on_result(self, part: Part, ctx: Context) -> str | None:
        limit = size_in_bytes(self.cut_above or 0)
        if not limit or len(part.text) <= 1.25 * limit or part.handle or part.from_user:
            return None
        if _is_file(part) or digest.is_report(part) or "\n@@ " in part.text:
            return None
        return head_and_tail(to_bytes(part.text), max(limit, 1024), ctx)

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
        # A write leaves with its result, since a stub among arguments might be copied into a file.
        for span in folding.rounds(view, ctx):
            reply, size = view.items[span.start], view.sizes[span.start]
            if (
                size >= least
                and isinstance(reply, Reply)
                and any(c.role == "write" for c in reply.calls)
            ):
                yield folding.fold(
                    view, span, folding.digest_tokens(view.items[span.start : span.stop]), ctx
                )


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
        lines.append(
            digest.outline(part.text) if digest.is_report(part) else digest.clip(part.text, 100)
        )
        lines.append(
            ctx.pointer(what + "; read the file again before editing it" * _is_file(part), handle)
        )
        if part.failed:
            lines.append(part.text[-120:])
    if part.image:
        lines.append(ctx.pointer("image packed", picture := ctx.archive(part.image)))
        handle = handle or picture
    return part.replace(text="\n".join(filter(None, lines)), image=None, handle=handle)
