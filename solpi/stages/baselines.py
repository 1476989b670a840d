"""Fixed rules that other tools use, as baselines. Their edits are forced, whatever they cost."""

from collections.abc import Iterator
from typing import Annotated

from solpi import Context, Part, Proposal, Result, Stage, View, doc
from solpi.toolkit.text import to_bytes, tokens_of


def _results(view: View) -> list[int]:
    return [index for index, item in enumerate(view.items) if isinstance(item, Result)]


def _forced(
    view: View, index: int, ctx: Context, ends: int = 0, least: int = 200
) -> Iterator[Proposal]:
    """Keep `ends` characters at each end of the parts that are larger than `least` bytes."""
    result = view.items[index]
    assert isinstance(result, Result)

    def stub(part: Part) -> Part:
        spared = part.handle or part.from_user or (ends and part.failed)
        if spared or len(to_bytes(part.text)) <= least:
            return part
        line = ctx.pointer("cleared", handle := ctx.archive(part.text))
        text = f"{part.text[:ends]}\n{line}\n{part.text[-ends:]}" if ends else line
        return part.replace(text=text, handle=handle)

    if not all(part.handle or len(part.text) * 4 <= least for part in result.parts):
        items = [result.replace(parts=tuple(map(stub, result.parts)))]
        if items != [result]:
            yield Proposal(index, index + 1, tokens_of(items), items.copy, forced=True)


class SolPiPack(Stage):
    """Baseline, SoL-Pi's rule: a successful result over 10 KiB is sent twice, then packed."""

    needs = ("recall",)

    def propose(self, view: View, ctx: Context) -> Iterator[Proposal]:
        for index in _results(view):
            if view.age(index) in (2, 3):
                yield from _forced(view, index, ctx, ends=512, least=10 * 1024)


class Mask(Stage):
    """Baseline: clear all but the last few results, always or above a size."""

    last: Annotated[int, doc("Results to leave.", ge=1)] = 10
    above: Annotated[int, doc("Act only on a request of more tokens than this.", ge=0)] = 0

    needs = ("recall",)

    def propose(self, view: View, ctx: Context) -> Iterator[Proposal]:
        for index in _results(view)[: -self.last] if view.tokens > self.above else ():
            yield from _forced(view, index, ctx)
