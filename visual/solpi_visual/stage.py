"""The `visual` stage: prompt policies, the two tools, and `watch`."""

import hashlib
from collections.abc import Iterator
from typing import Annotated, ClassVar

import solpi_visual
from solpi import Context, Options, Part, SolpiError, Stage, Tool, doc
from solpi.tool import failure
from solpi_visual import policies
from solpi_visual.tools import visual_tools


class Watch(Options, frozen=True):
    """Attach a comparison whenever the render changes."""

    render: Annotated[str, doc("The image that the scene is rendered to.", min_length=1)]
    reference: Annotated[str, doc("The image that it should match.", min_length=1)]
    show: Annotated[bool, doc("Attach the new render too.")] = True

    def __post_init__(self) -> None:
        if self.render == self.reference:
            raise ValueError("'render' and 'reference' must be different files")


class Visual(Stage):
    """Help a model to see: the `magnify` and `compare` tools, and policies for scene work."""

    local_edits: Annotated[bool, doc("Policy: fix one fault a pass.")] = True
    magnify_when_unsure: Annotated[bool, doc("Policy: crop only what is unclear.")] = True
    wait_for_renders: Annotated[bool, doc("Policy: render in the foreground.")] = True
    policy: Annotated[str, doc("Your own text for the system prompt.")] = ""
    max_side: Annotated[int, doc("The longest side of a crop.", ge=64, le=2000)] = 1024
    watch: Watch | None = None

    needs: ClassVar[tuple[str, ...]] = ("files",)
    follows: ClassVar[tuple[str, ...]] = ("fuse",)
    idle: ClassVar[str] = "the model called neither of its tools, and no watched render changed"

    def prompt(self, ctx: Context) -> str:
        watch = self.watch
        texts = (
            self.local_edits and policies.LOCAL_EDITS,
            self.magnify_when_unsure and policies.MAGNIFY_WHEN_UNSURE,
            self.wait_for_renders and policies.WAIT_FOR_RENDERS,
            watch and policies.WATCH.format(render=watch.render, reference=watch.reference),
            self.policy,
        )
        return "\n\n".join(text for text in texts if text)

    def tools(self, tools: list[Tool], ctx: Context) -> list[Tool]:
        if self.watch and "stamp" not in ctx.state:
            ctx.remember({"stamp": _stamp(self.watch, ctx)})
        return [*tools, *visual_tools(ctx.files, self.max_side)]

    def on_result(self, part: Part, ctx: Context) -> Part | None:
        if self.watch and part.image and part.role == "read":
            reference = ctx.files.resolve(self.watch.reference)
            if reference in map(ctx.files.resolve, part.paths):
                return part.replace(pinned=True)
        return None

    def after_calls(self, ctx: Context) -> Iterator[Part]:
        if self.watch and (stamp := _stamp(self.watch, ctx)) and stamp != ctx.state.get("stamp"):
            heading = f"[watch] {self.watch.render} against {self.watch.reference}"
            yield _look(self.watch, ctx).replace(heading=heading, paths=(self.watch.render,))
            ctx.remember({"stamp": stamp})
            ctx.note("attached a comparison")


def _stamp(watch: Watch, ctx: Context) -> str:
    """The time shows a re-render to the same bytes, and the hash one within a clock tick."""
    path = ctx.files.resolve(watch.render)
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return f"{path.stat().st_mtime_ns} {hashlib.file_digest(file, 'sha256').hexdigest()}"


def _look(watch: Watch, ctx: Context) -> Part:
    from solpi.images import identify

    try:
        result = solpi_visual.compare(*map(ctx.files.readable, (watch.reference, watch.render)))
        return Part(str(result), identify(ctx.files.read(watch.render)) if watch.show else None)
    except SolpiError as error:
        return failure(error)
