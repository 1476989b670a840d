"""The tools `fit` and `undo`."""

import time
from collections.abc import Iterator, Sequence
from typing import Annotated

from solpi import Context, InputError, Part, Tool, doc
from solpi_visual.matching.pair import Pair
from solpi_visual.stage.scenes import Scene, readable, references
from solpi_visual.stage.watcher import Watcher, placed_key, places

_MAX_SECONDS = 900


class EditTools:
    def __init__(self, watchers: Sequence[Watcher], ctx: Context) -> None:
        self._ctx = ctx
        self._watchers = {w.scene: w for w in watchers if w.scene}
        self._scenes = {ctx.files.resolve(scene.name): scene for scene in self._watchers}
        self._last = next(iter(self._watchers), None)

    def tools(self) -> list[Tool]:
        return [Tool.of(self.fit, "edit"), Tool.of(self.undo, "edit")]

    def fit(
        self,
        pairs: Annotated[
            list[Pair],
            doc(
                "For a photograph: 3-5 corners of each object, hidden ones too, in pixels. "
                "With edge, any two points on one edge."
            ),
        ]
        | None = None,
        free: Annotated[list[str], doc("Change only these, as in chair.size or camera.lens=30:50.")]
        | None = None,
        seconds: float = 120,
        scene: str | None = None,
        reference: str | None = None,
    ) -> Iterator[Part]:
        """Solve a scene's camera, places, sizes, light and colours, or a page's CSS. Saves them."""
        from solpi_visual.fitting.fit import fit_with, unless_changed

        ctx, own = self._ctx, self._scene(scene)
        wanted = [reference] if reference else own.watch.references if own.watch else ()
        if not wanted:
            raise InputError("name the reference")
        renderer, self._last = own.renderer, own
        if own.watch:
            yield from self._recorded(own)
        left = ctx.shell.deadline - time.monotonic() if ctx.offers("shell") else seconds
        budget = min(seconds, _MAX_SECONDS, max(left, 0.001))
        found = fit_with(
            renderer,
            references(wanted, ctx),
            free or (),
            pairs or (),
            budget,
            ctx.progress,
            as_shown=bool(own.watch),
        )
        names = [ctx.files.name(str(ctx.files.writable(str(path)))) for path in found.files]
        if not own.watch:  # Only now is it known which files a page has.
            yield from self._recorded(own)
        for name, versions in zip(names, found.files.values(), strict=True):
            ctx.files.update(name, unless_changed(*versions, name))
        rows = found.diff.splitlines()
        added = [row[1:] for row in rows if row.startswith("+") and not row.startswith("+++ ")]
        heading = f"Changed these lines of {', '.join(names)}:" if added else "Nothing was changed."
        yield Part(
            "\n".join(filter(None, [heading, *added, found.summary])),
            paths=tuple(names or [own.name]),
            role="edit",
        )
        if not (watcher := self._watchers.get(own)):
            yield from self._recorded(own)
            yield Part(str(found.comparison))
            return
        yield from watcher.refresh()
        if found.paired and watcher.stamp():
            render = readable(watcher.watch.render, ctx)
            marks = {name: mark for name, mark in places(render).items() if name in found.paired}
            ctx.remember({placed_key(render): ctx.state.get(placed_key(render), {}) | marks})
        yield from watcher.compare_if_changed()

    def undo(self, to_pass: int | None = None) -> Iterator[Part]:
        """Put the scene back as it was at a pass, by default the one before."""
        own = self._scene(None)
        if to_pass is None and not (to_pass := len(own.versions) - own.is_recorded):
            raise InputError("there is nothing to undo")
        names = own.restore(to_pass)
        yield Part(f"{own.name} is as it was at pass {to_pass}.", paths=names, role="edit")
        yield from self._recorded(own)

    def _scene(self, name: str | None) -> Scene:
        """The scene of that name, or by default the one last worked on."""
        if name:
            return self._scenes.setdefault(self._ctx.files.resolve(name), Scene(name, self._ctx))
        if not self._last:
            raise InputError("name the scene")
        return self._last

    def _recorded(self, scene: Scene) -> Iterator[Part]:
        """Record the file's current state as a pass, so that `undo` can restore it."""
        if scene in self._watchers:
            yield from self._watchers[scene].compare_if_changed()
        elif not scene.is_recorded:
            scene.record()
