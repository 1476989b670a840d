"""Offers to fold whole rounds, a reply with its results, into a digest."""

from collections.abc import Iterator, Sequence

from solpi import Context, Item, Notice, Proposal, Reply, Result, User, View
from solpi.stages.compact import digest
from solpi.toolkit.text import tokens

_HEADER_TOKENS = 36


def rounds(view: View, ctx: Context) -> Iterator[range]:
    """Each reply with its results, and each other item alone, that may be folded."""
    items, kept, start, free = view.items, view.kept, 0, True
    for index in range(min(view.recent + 1, len(items))):
        if index and not isinstance(items[index], Result):
            if free:
                yield range(start, index)
            start, free = index, True
        free = free and index not in kept and not _stays(items[index], ctx)


def _stays(item: Item, ctx: Context) -> bool:
    if isinstance(item, Result):
        return any(part.from_user or not ctx.matches(part) for part in item.parts)
    return isinstance(item, User) or digest.is_digest(item)


def digest_tokens(items: Sequence[Item]) -> float:
    return tokens("\n".join(digest.lines(digest.steps_of(items, digest.pretend))))


def fold(view: View, span: range, size: float, ctx: Context) -> Proposal:
    """`size` is that of the digest's lines."""
    items = view.items[span.start : span.stop]

    def build() -> list[Item]:
        reads = any(call.role == "read" for i in items if isinstance(i, Reply) for call in i.calls)
        what = "steps folded; read a file again before editing it" if reads else "steps folded"
        handle, steps = ctx.archive_items(items), list(digest.steps_of(items, ctx.archive))
        text = "\n".join([ctx.pointer(what, handle), *digest.lines(steps)])
        return [Notice(text, digest=digest.facts(steps, handle))]

    return Proposal(span.start, span.stop, size + _HEADER_TOKENS, build)
