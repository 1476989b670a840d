"""`watch`: compare each new render, and say how the pass went."""

import re
from difflib import SequenceMatcher
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from solpi import Call, Context, Image, Options, Part, Reply, disk, doc
from solpi_visual.imaging.geometry import Box, overlap
from solpi_visual.imaging.sources import Source
from solpi_visual.magnifying.receipts import sha256
from solpi_visual.stage import tools

if TYPE_CHECKING:
    from solpi_visual.comparing.findings import Comparison

_TOKEN = re.compile(r"#\w+|-?\d*\.?\d+|\w+|\S")


class Watch(Options, frozen=True):
    """Attach a comparison whenever the render changes."""

    render: Annotated[str, doc("The image that the scene is rendered to.", min_length=1)]
    reference: Annotated[str, doc("The image, or `VIDEO@SECONDS`, to match.", min_length=1)]
    show: Annotated[bool, doc("Attach the new render too.")] = True
    sensitivity: tools.Sensitivity = 1
    ignore: Annotated[tuple[tools.Box, ...], doc("Boxes to leave out.")] = ()

    def __post_init__(self) -> None:
        if Path(self.render) == Path(self.reference):
            raise ValueError("'render' and 'reference' must be different files")

    @property
    def key(self) -> str:
        return f"{self.render} against {self.reference}"

    def stamp(self, ctx: Context) -> str:
        """The time shows a re-render to the same bytes, and the hash one within a clock tick."""
        path = ctx.files.resolve(self.render)
        return f"{path.stat().st_mtime_ns} {disk.digest(path)}" if path.is_file() else ""

    def look(self, ctx: Context) -> Part:
        picture = Source.of(tools.readable(self.render, ctx)).picture()
        earlier, pixels = ctx.state.get(f"pass of {self.key}"), sha256(picture.tobytes())
        found = tools.examine(self.reference, self.render, self.sensitivity, self.ignore, ctx)
        now = _pass(earlier, found.result) | {"pixels": pixels}
        ctx.remember({f"pass of {self.key}": now})
        line = f"{self.render} pass {now['number']}: {_values_changed(ctx)}"
        if earlier and earlier["pixels"] == pixels:
            return Part("The render is as before.", gist=f"{line}; this changed no pixel")
        image: Image | None = None
        if self.show:
            image = tools.as_image(
                found.picture() if found.result.verdict == "unaligned" else picture
            )
        details = self._details(found.result, ctx) if image else {}
        return Part(
            str(found.result), image, gist=f"{line}; {_progress(earlier, now)}", details=details
        )

    def _details(self, result: "Comparison", ctx: Context) -> dict[str, Any]:
        """What a report needs to lay the reference and the regions over the render."""
        if result.verdict == "unaligned":
            return {}
        source = Source.of(tools.readable(self.reference, ctx))
        if source.key not in ctx.state:
            ctx.remember({source.key: ctx.archive(tools.as_image(source.picture()))})
        boxes = [list(region.bbox) for region in result.regions[:8]]
        return {"reference": ctx.state[source.key], "size": list(result.size), "regions": boxes}


def _pass(earlier: dict[str, Any] | None, result: "Comparison") -> dict[str, Any]:
    number = earlier["number"] + 1 if earlier else 1
    # An aligned view beats any other, and a match beats a difference, whatever the noise.
    rank = [("same", "different", "unaligned").index(result.verdict), result.error]
    best = earlier["best"] if earlier and earlier["best"][1] <= rank else [number, rank]
    boxes = [region.bbox for region in result.regions]
    return {
        "number": number,
        "best": best,
        "boxes": boxes,
        "error": result.error,
        "verdict": result.verdict,
    }


def _progress(earlier: dict[str, Any] | None, now: dict[str, Any]) -> str:
    def alone(boxes: list[Box], others: list[Box]) -> list[int]:
        return [n for n, box in enumerate(boxes, 1) if all(overlap(box, o) < 0.05 for o in others)]

    facts = ["unaligned" if now["verdict"] == "unaligned" else f"{len(now['boxes'])} left"]
    if earlier and "unaligned" not in (earlier["verdict"], now["verdict"]):
        fixed = [str(list(earlier["boxes"][n - 1])) for n in alone(earlier["boxes"], now["boxes"])]
        new = [f"#{n} {list(now['boxes'][n - 1])}" for n in alone(now["boxes"], earlier["boxes"])]
        facts += [
            f"{name} {_few(boxes, 3)}" for name, boxes in (("fixed", fixed), ("new", new)) if boxes
        ]
    best = "best so far" if now["best"][0] == now["number"] else f"best is pass {now['best'][0]}"
    return "; ".join([*facts, f"error {now['error']:.3g} ({best})"])


def _few(texts: list[str], count: int) -> str:
    return ", ".join(texts[:count]) + (f" and {len(texts) - count} more" if texts[count:] else "")


def _values_changed(ctx: Context) -> str:
    reply = next((item for item in reversed(ctx.view.items) if isinstance(item, Reply)), Reply())
    return _few([change for call in reply.calls for change in _changes(call)], 6) or "no edit"


def _changes(call: Call) -> list[str]:
    if call.role != "edit":
        done = {"write": f"wrote {', '.join(call.paths)}", "shell": f"ran {call.command!r:.80}"}
        return [done[call.role]] if call.role in done else []
    edits = call.args.get("edits")
    pairs = (edit for edit in (edits if isinstance(edits, list) else ()) if isinstance(edit, dict))
    return [c for edit in pairs for c in _differences(str(edit.get("old")), str(edit.get("new")))]


def _differences(old: str, new: str) -> list[str]:
    """Each changed value, after the last word before it, which usually names it."""
    before, after = _TOKEN.findall(old[:4000]), _TOKEN.findall(new[:4000])
    changes = []
    for tag, a, b, c, d in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if tag != "equal":
            name = next((token for token in reversed(before[:a]) if token[0].isalpha()), "")
            changes.append(
                f"{name} {' '.join(before[a:b]):.30} -> {' '.join(after[c:d]):.30}".strip()
            )
    return changes
