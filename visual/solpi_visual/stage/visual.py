"""The `visual` stage: prompt policies, the visual tools, and `watch`."""

from collections.abc import Iterator
from typing import Annotated, ClassVar

from solpi import Context, Part, SolpiError, Stage, Tool, doc
from solpi.tool import failure
from solpi_visual.imaging import sources
from solpi_visual.stage import policies
from solpi_visual.stage.tools import visual_tools
from solpi_visual.stage.watching import Watch


class Visual(Stage):
    """Help a model to see: `magnify`, `compare`, `frames`, and policies for scene work."""

    local_edits: Annotated[bool, doc("Policy: fix one fault a pass.")] = True
    magnify_when_unsure: Annotated[bool, doc("Policy: crop only what is unclear.")] = True
    wait_for_renders: Annotated[bool, doc("Policy: render in the foreground.")] = True
    policy: Annotated[str, doc("Your own text for the system prompt.")] = ""
    max_side: Annotated[int, doc("The longest side of a crop.", ge=64, le=2000)] = 1024
    watch: Annotated[Watch | tuple[Watch, ...], doc("Renders to compare when they change.")] = ()

    needs: ClassVar[tuple[str, ...]] = ("files",)
    follows: ClassVar[tuple[str, ...]] = ("fuse",)
    idle: ClassVar[str] = "the model called none of its tools, and no watched render changed"

    @property
    def _watches(self) -> tuple[Watch, ...]:
        return self.watch if isinstance(self.watch, tuple) else (self.watch,)

    def prompt(self, ctx: Context) -> str:
        renders, references = (
            " or ".join(getattr(w, side) for w in self._watches) for side in ("render", "reference")
        )
        texts = (
            self.local_edits and policies.LOCAL_EDITS,
            self.magnify_when_unsure and policies.MAGNIFY_WHEN_UNSURE,
            self.wait_for_renders and policies.WAIT_FOR_RENDERS,
            renders
            and ctx.offers("shell")
            and policies.WATCH.format(render=renders, reference=references),
            self.policy,
        )
        return "\n\n".join(text for text in texts if text)

    def tools(self, tools: list[Tool], ctx: Context) -> list[Tool]:
        for watch in (watch for watch in self._watches if watch.key not in ctx.state):
            ctx.remember({watch.key: watch.stamp(ctx)})
            if not ctx.files.resolve(sources.split(watch.reference)[0]).is_file():
                ctx.note(f"the reference {watch.reference} does not exist", problem=True)
        return [*tools, *visual_tools(ctx, self.max_side)]

    def on_result(self, part: Part, ctx: Context) -> Part | None:
        """Pin the reference when the model sees all of it."""
        if not part.image or not (part.role == "read" or "; shown: @" in part.text):
            return None
        for file, time in (sources.split(watch.reference) for watch in self._watches):
            this_frame = not time or f"shown: @{sources.seconds(time[1:]):g}. " in part.text
            if this_frame and ctx.files.resolve(file) in map(ctx.files.resolve, part.paths):
                return part.replace(pinned=True)
        return None

    def after_calls(self, ctx: Context) -> Iterator[Part]:
        for watch in self._watches:
            if (stamp := watch.stamp(ctx)) and stamp != ctx.state.get(watch.key):
                try:
                    part = watch.look(ctx)
                except SolpiError as error:
                    part = failure(error)
                yield part.replace(heading=f"[watch] {watch.key}", paths=(watch.render,))
                ctx.remember({watch.key: stamp})
                ctx.note("attached a comparison")
