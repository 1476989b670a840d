"""The `visual` stage: prompt policies, the visual tools, and `watch`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

from solpi import Call, Context, Part, Stage, Tool, doc
from solpi_visual.imaging import sources
from solpi_visual.renderers.renderer import is_url
from solpi_visual.stage import policies
from solpi_visual.stage.edit_tools import EditTools
from solpi_visual.stage.image_tools import image_tools
from solpi_visual.stage.watch import Watch
from solpi_visual.stage.watcher import Watcher


class Visual(Stage):
    """Help a model to see and to solve: `magnify`, `compare`, `fit`, `frames`, and policies."""

    local_edits: Annotated[bool, doc("Policy: change only what is wrong.")] = True
    magnify_when_unsure: Annotated[bool, doc("Policy: crop only what is unclear.")] = True
    wait_for_renders: Annotated[bool, doc("Policy: render in the foreground.")] = True
    policy: Annotated[str, doc("Your own text for the system prompt.")] = ""
    max_side: Annotated[int, doc("The longest side of a crop.", ge=64, le=2000)] = 1024
    watch: Annotated[Watch | tuple[Watch, ...], doc("Renders to compare when they change.")] = ()

    needs = ("files",)
    follows = ("fuse",)
    idle = "the model called none of its tools, and no watched render changed"

    @property
    def _watches(self) -> tuple[Watch, ...]:
        return self.watch if isinstance(self.watch, tuple) else (self.watch,)

    @property
    def _renders_itself(self) -> bool:
        return bool(self._watches) and all(watch.scene for watch in self._watches)

    def prompt(self, ctx: Context) -> str:
        # Only solpi's own loop, which has a shell, attaches comparisons unasked.
        watched = [
            (policies.SCENE if w.scene else policies.WATCH).format(
                scene=w.scene, render=w.render, reference=w.reference
            )
            for w in self._watches
            if ctx.offers("shell")
        ]
        texts = (
            self.local_edits and policies.LOCAL_EDITS,
            self.magnify_when_unsure and policies.MAGNIFY_WHEN_UNSURE,
            self.wait_for_renders and not self._renders_itself and policies.WAIT_FOR_RENDERS,
            *watched,
            self.policy,
        )
        return "\n".join(text for text in texts if text)

    def tools(self, tools: list[Tool], ctx: Context) -> list[Tool]:
        self._watchers = [Watcher(watch, ctx) for watch in self._watches]
        for watcher in (each for each in self._watchers if each.watch.key not in ctx.state):
            ctx.remember({watcher.watch.key: "" if watcher.scene else watcher.stamp()})
            files = {sources.split(name)[0]: "reference" for name in watcher.pictures}
            for name, kind in (
                files | ({watcher.scene.name: "scene"} if watcher.scene else {})
            ).items():
                if not (ctx.files.resolve(name).is_file() or is_url(name)):
                    ctx.note(f"the {kind} {name} does not exist", problem=True)
        offered = [
            *tools,
            *image_tools(ctx, self.max_side),
            *EditTools(self._watchers, ctx).tools(),
        ]
        return list(self._essential(offered)) if self._renders_itself else offered

    def _essential(self, tools: list[Tool]) -> Iterator[Tool]:
        """Drop what a watched scene makes redundant, since every schema costs tokens.

        The findings replace a plan, and the automatic render replaces `then_run`.
        """
        video = any(sources.split(name)[1] for w in self._watches for name in w.references)
        for tool in tools:
            if tool.role != "plan" and (video or tool.name != "frames"):
                arguments = {
                    k: v for k, v in tool.schema.get("properties", {}).items() if k != "then_run"
                }
                yield replace(tool, schema=tool.schema | {"properties": arguments})

    def after_message(self, ctx: Context) -> Iterator[Part]:
        for watcher in (each for each in self._watchers if each.scene):
            yield from watcher.opening()
            yield from watcher.compare_if_changed()

    def before_call(self, call: Call, ctx: Context) -> Iterator[Part]:
        """Any call but an edit might look at a render."""
        for watcher in self._watchers if call.role not in ("edit", "write") else ():
            yield from watcher.refresh()

    def on_result(self, part: Part, ctx: Context) -> Part | None:
        unasked = part.command if part.added_by and not part.failed else None
        if unasked and any(watch.render in unasked for watch in self._watches):
            # The comparison that follows makes the renderer's own output redundant.
            return part.replace(
                heading="[after:succeeded]", text="" if part.text[200:] else part.text
            )
        return part.replace(pinned=True) if self._is_reference(part, ctx) else None

    def _is_reference(self, part: Part, ctx: Context) -> bool:
        """Whether the part shows a whole reference: the image, or just its frame of a video."""
        times = part.details.get("times")
        if not part.image or not (part.role == "read" or times):
            return False
        for file, time in (sources.split(name) for w in self._watchers for name in w.pictures):
            this_frame = not time or [f"{t:g}" for t in times or ()] == [
                f"{sources.seconds(time[1:]):g}"
            ]
            if this_frame and ctx.files.resolve(file) in map(ctx.files.resolve, part.paths):
                return True
        return False

    def after_calls(self, ctx: Context) -> Iterator[Part]:
        for watcher in self._watchers:
            yield from watcher.compare_if_changed()
