"""The rules that every replacement obeys, whichever stage made it."""

from collections.abc import Iterator, Sequence

from solpi.core.content import call_text, contents, text_of, to_text
from solpi.core.errors import SolpiError
from solpi.core.match import When
from solpi.core.tokens import tokens_of
from solpi.core.transcript import Content, Image, Item, Notice, Part, Reply, Result, User
from solpi.history.view import View
from solpi.session.blobs import HANDLE
from solpi.stage import Context


class Rejected(SolpiError):
    """A replacement breaks a rule, so the original stays."""


def checked_part(old: Part, new: Part, ctx: Context, *, lossless: bool) -> Part:
    """`new` with a handle to whatever it drops of `old`, unless it is said to lose nothing."""
    before = [Result("", (old,))]
    lost = _missing(list(contents(before)), [Result("", (new,))])
    if not lost:
        return new
    if old.from_user:
        raise Rejected("it changes the user's words")
    if old.pinned:
        raise Rejected("it changes a pinned result")
    for piece in () if lossless else lost:
        handle = (isinstance(piece, str) and old.handle) or ctx.archive(piece)
        new = new.replace(text=_pointing(new.text, handle, ctx), handle=new.handle or handle)
    _require_smaller(before, [Result("", (new,))])
    if old.text in lost:
        return new.replace(unreduced=old.unreduced or ctx.archive(old.text))
    return new


def checked_edit(
    view: View, span: range, new: Sequence[Item], when: When, ctx: Context
) -> tuple[Item, ...]:
    """`new` with a handle to whatever it drops of the view's `span`."""
    old = view.items[span.start : span.stop]
    if not old or not new:
        raise Rejected("an edit must replace something with something")
    _require_pairs(view.items, span, new)
    if _missing(list(_user_words(view.items, span)), new):
        raise Rejected("it changes the user's words")
    parts = [part for item in old if isinstance(item, Result) for part in item.parts]
    if _missing(list(contents([Result("", tuple(p for p in parts if not when.matches(p)))])), new):
        raise Rejected("it changes a result that its `when` does not match")
    items = _with_handle(old, new, ctx)
    _require_smaller(old, items, images_count=True)
    return items


def drops_pin(view: View, span: range, new: Sequence[Item]) -> bool:
    pinned = [view.items[index] for index in span if index in view.pinned]
    return bool(_missing(list(contents(pinned)), new))


def _missing(pieces: list[Content], new: Sequence[Item]) -> list[Content]:
    if not pieces:
        return []
    kept, text = set(contents(new)), text_of(new)
    return [p for p in pieces if p not in kept and (isinstance(p, Image) or p not in text)]


def _require_smaller(old: Sequence[Item], new: Sequence[Item], images_count: bool = False) -> None:
    """A pointer outweighs a tiny image, but providers also limit images by their number."""
    before, after = (sum(isinstance(c, Image) for c in contents(items)) for items in (old, new))
    if tokens_of(new) >= tokens_of(old) and not (images_count and after < before):
        raise Rejected("it is no smaller than the original, counting any handle")


def _require_pairs(items: Sequence[Item], span: range, new: Sequence[Item]) -> None:
    start, stop = span.start, span.stop
    while start > 0 and isinstance(items[start], Result):
        start -= 1
    while stop < len(items) and isinstance(items[stop], Result):
        stop += 1
    waiting: list[str] = []
    for item in (*items[start : span.start], *new, *items[span.stop : stop], User("")):
        if isinstance(item, Result) and item.call_id in waiting:
            waiting.remove(item.call_id)
        elif waiting or isinstance(item, Result):
            raise Rejected("it separates a call from its result")
        elif isinstance(item, Reply):
            waiting = [call.id for call in item.calls]
    if span.start == 0 and isinstance(new[0], Reply):
        raise Rejected("a conversation cannot start with a reply")


def _user_words(items: Sequence[Item], span: range) -> Iterator[str]:
    """Messages, answers and refusals in `span`, and the calls that those answer."""
    for index in span:
        item = items[index]
        if isinstance(item, User):
            yield item.text
        elif isinstance(item, Result):
            yield from (part.text for part in item.parts if part.from_user)
        elif isinstance(item, Reply):
            results = items[index + 1 : index + 1 + len(item.calls)]
            answered = {
                result.call_id
                for result in results
                if isinstance(result, Result) and any(part.from_user for part in result.parts)
            }
            yield from (call_text(call) for call in item.calls if call.id in answered)


def _with_handle(old: Sequence[Item], new: Sequence[Item], ctx: Context) -> tuple[Item, ...]:
    text = text_of(new)
    lost = _missing(list(contents(old)), new)
    named = set(HANDLE.findall(text))
    digest = new[-1].digest if isinstance(new[-1], Notice) else None
    record = to_text(ctx.original(digest.handle)) if digest and digest.handle in named else ""
    # A handle may lead to one piece, or to a record that holds many.
    if all(_reached(piece, named, record, ctx) for piece in lost):
        return tuple(new)
    handle = ctx.archive(lost[0]) if len(lost) == 1 else ctx.archive_items(old)
    *others, last = new
    if isinstance(last, Result):
        *parts, end = last.parts or (Part(),)
        end = end.replace(text=_pointing(end.text, handle, ctx), handle=end.handle or handle)
        return (*others, last.replace(parts=(*parts, end)))
    return (*others, last.replace(text=_pointing(last.text, handle, ctx)))


def _reached(piece: Content, named: set[str], record: str, ctx: Context) -> bool:
    if isinstance(piece, str) and piece in record:
        return True
    handle = ctx.archive(piece)
    return handle in named or handle in record


def _pointing(text: str, handle: str, ctx: Context) -> str:
    if handle in text:
        return text
    pointer = ctx.pointer(f"shortened by {ctx.stage}", handle)
    return "\n".join([text.rstrip("\n"), pointer]).lstrip("\n")
