"""Carry out a `watch`: show the scene and references first, then compare each new render."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from solpi import Context, Image, Part, SolpiError
from solpi.toolkit import disk
from solpi.toolkit.text import to_text
from solpi_visual.imaging.geometry import at_most
from solpi_visual.imaging.sources import Source, load_srgb
from solpi_visual.magnifying.receipts import sha256
from solpi_visual.renderers.renderer import MAX_SHOT_SIDE
from solpi_visual.stage import passes
from solpi_visual.stage.scenes import Scene, pictures, readable
from solpi_visual.stage.watch import Watch

if TYPE_CHECKING:
    from solpi_visual.comparing.comparison import DrawableComparison
    from solpi_visual.comparing.findings import Comparison

_SOURCE_BYTES, _MAX_OBJECTS_WITH_CORNERS = 12_000, 16
_PAIRS = "Outlines can mislead, so give fit pairs. Box corners in the render, lower four first:"


def as_image(picture: Any) -> Image:
    from solpi.toolkit.images import encode_png

    return Image(encode_png(picture), "image/png", *picture.size)


def compare_views(
    wanted: Sequence[str], renders: Sequence[str], sensitivity: float, ignore: Any, ctx: Context
) -> "DrawableComparison":
    """Compare, and remember the regions, so that `magnify` can take their numbers."""
    from solpi_visual.comparing.comparison import compare_views

    paths = [readable(name, ctx) for name in renders]
    placed = ctx.state.get(placed_key(paths[0]), {})
    settled = (
        [name for name, place in places(paths[0]).items() if placed.get(name) == place]
        if placed
        else []
    )
    found = compare_views(
        [readable(name, ctx) for name in wanted], paths, sensitivity, ignore, settled
    )
    boxes = [region.bbox for region in found.result.regions[:20]]
    ctx.remember({regions_key(paths[0]): [boxes, found.result.size, wanted[0]]})
    return found


def regions_key(render: str) -> str:
    return f"regions of {render!a}"


def placed_key(render: str) -> str:
    return f"placed by pairs in {render!a}"


def places(render: str) -> dict[str, str]:
    """For each object, a hash that changes if it or the camera moves."""
    from solpi_visual.mapping import store

    if not (scene := store.find(Source.of(render).sha256)):
        return {}
    view = scene.cameras[0].matrix((1, 1)).tobytes()
    return {thing.name: sha256(view + thing.landmarks.tobytes())[:12] for thing in scene.things}


class Watcher:
    def __init__(self, watch: Watch, ctx: Context) -> None:
        self.watch, self._ctx = watch, ctx
        self.pictures = pictures(watch, ctx)
        self.scene = Scene(watch.scene, ctx, watch) if watch.scene else None

    def stamp(self) -> str:
        """Identify the render.

        Its time catches identical re-renders, and its hash very fast ones.
        """
        path = self._ctx.files.resolve(self.watch.render)
        return f"{path.stat().st_mtime_ns} {disk.digest(path)}" if path.is_file() else ""

    def refresh(self) -> Iterator[Part]:
        """Render the scene if it has changed. Yield a part only if that fails."""
        try:
            if self.scene:
                self.scene.refresh()
        except (SolpiError, OSError) as error:
            yield Part.of_error(error).replace(
                heading=f"[watch] {self.watch.render} was not rendered"
            )

    def opening(self) -> Iterator[Part]:
        """Show the scene and references once, which saves the model its first requests."""
        if not self.scene or self._ctx.state.get(key := f"opened {self.watch.key}"):
            return
        self._ctx.remember({key: True})
        if (
            self.watch.is_page
        ):  # Its findings name their lines, and bring a picture if they need one.
            return
        name = self.scene.name
        if len(data := self._ctx.files.read(name)) <= _SOURCE_BYTES and b"\0" not in data:
            yield Part(to_text(data), role="read", paths=(name,), heading=f"[{name}]")
        for reference, file in zip(self.watch.references, self.pictures, strict=True):
            picture = load_srgb(readable(file, self._ctx))
            image = as_image(picture.resize(at_most(picture.size, MAX_SHOT_SIDE)))
            yield Part(
                f"{reference}, {image.width}x{image.height}", image, paths=(file,), pinned=True
            )

    def compare_if_changed(self) -> Iterator[Part]:
        """Yield a comparison if the render has changed since the last one."""
        yield from self.refresh()
        if (stamp := self.stamp()) and stamp != self._ctx.state.get(self.watch.key):
            try:
                first, *others = self._compare()
            except SolpiError as error:
                first, others = Part.of_error(error), []
            heading = f"[watch] {self.watch.key}"
            yield first.replace(heading=heading, paths=(self.watch.render,), saves_request=True)
            yield from others
            self._ctx.remember({self.watch.key: stamp})
            self._ctx.note("attached a comparison")

    def _compare(self) -> Iterator[Part]:
        watch, ctx = self.watch, self._ctx
        wanted = [Source.of(readable(name, ctx)).key for name in self.pictures]
        renders = [Source.of(readable(name, ctx)).picture() for name in watch.renders]
        earlier = ctx.state.get(f"pass of {watch.key}")
        pixels = sha256(b"".join(p.tobytes() for p in renders) + str(wanted).encode())
        found = compare_views(self.pictures, watch.renders, watch.sensitivity, watch.ignore, ctx)
        result, now = found.result, passes.pass_after(earlier, found.result) | {"pixels": pixels}
        ctx.remember({f"pass of {watch.key}": now})
        if self.scene:
            self.scene.record()
        line = f"{watch.render} pass {now['number']}: {passes.changes_by(ctx)}"
        if earlier and earlier["pixels"] == pixels:
            yield Part("The render is as before.", gist=f"{line}; this changed no pixel")
            return
        text = "\n".join([str(result), *_corners(result)])
        part = Part(text, gist=f"{line}; {passes.progress(earlier, now)}")
        explained = watch.is_page and result.verdict == "different" and not result.regions
        if not watch.show or explained or (result.verdict == "same" and not result.photograph):
            yield part
        elif (
            watch.is_page
            or (earlier and result.photograph)
            or (result.verdict == "unaligned" and not result.objects)
        ):
            yield part.replace(image=as_image(found.picture()))
        else:
            yield part.replace(image=as_image(renders[0]), details=self._details(result))
            yield from (
                Part(name, as_image(p))
                for name, p in zip(watch.renders[1:], renders[1:], strict=True)
            )

    def _details(self, result: "Comparison") -> dict[str, Any]:
        """What a report needs to lay the reference and the findings over the render."""
        from solpi_visual.comparing.findings import MAX_REGIONS_SHOWN

        source, ctx = Source.of(readable(self.pictures[0], self._ctx)), self._ctx
        if source.key not in ctx.state:
            ctx.remember({source.key: ctx.archive(as_image(source.picture()))})
        found = [each.bbox for each in result.regions] + [f.bbox for f in result.named("differs")]
        boxes = [list(box) for box in found[:MAX_REGIONS_SHOWN]]
        return {"reference": ctx.state[source.key], "size": list(result.size), "regions": boxes}


def _corners(result: "Comparison") -> Iterator[str]:
    """List box corners in the render, so that a model need only find them in the reference."""
    listed = [f for f in result.objects if f.status != "matches" or result.verdict == "unaligned"]
    if listed and (
        result.verdict == "unaligned" or (result.photograph and result.verdict != "same")
    ):
        yield _PAIRS
        for found in sorted(listed, key=lambda f: f.bbox[0] - f.bbox[2])[
            :_MAX_OBJECTS_WITH_CORNERS
        ]:
            yield f"{found.name}: {' '.join(f'{x},{y}' for x, y in found.corners)}"
