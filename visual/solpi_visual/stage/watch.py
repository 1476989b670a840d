"""The option `watch`."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from solpi import Command, Options, Script, doc, listed
from solpi_visual.renderers.renderer import is_url

Box = Annotated[list[float], doc("[left, top, right, bottom].", min_length=4, max_length=4)]
Picture = Annotated[str, Meta(min_length=1)]


class Watch(Options, frozen=True):
    """Attach a comparison whenever the render changes."""

    render: Annotated[str, doc("The image that the scene is rendered to.", min_length=1)]
    reference: Annotated[
        Picture | tuple[Picture, ...],
        doc("The image or `VIDEO@SECONDS` to match; or several, as `CAMERA=IMAGE`."),
    ]
    scene: Annotated[Script | None, doc("Render this file or URL whenever it changes.")] = None
    command: Annotated[Command | None, doc("Another renderer for `scene`.")] = None
    timeout: Annotated[float, doc("Seconds that a render of `scene` may take.", gt=0)] = 300
    show: Annotated[bool, doc("Attach a picture too, unless all matches.")] = True
    sensitivity: Annotated[float, doc("2 finds differences half as strong.", ge=0.1, le=10)] = 1
    ignore: Annotated[tuple[Box, ...], doc("Boxes to leave out.")] = ()

    def __post_init__(self) -> None:
        if not self.scene and (self.command or len(self.references) != 1):
            raise ValueError("a 'command', or more than one reference, needs a 'scene'")
        if self.scene and not self.render.lower().endswith(".png"):
            raise ValueError("'render' must be a .png file, which each pass overwrites")
        inputs = [name.rpartition("=")[2] for name in self.references] + [self.scene or ""]
        if not self.references or {*map(Path, inputs)} & {*map(Path, self.renders)}:
            raise ValueError("'render', 'reference' and 'scene' must be different files")

    @property
    def references(self) -> tuple[str, ...]:
        return listed(self.reference)

    @property
    def renders(self) -> list[str]:
        """One for each reference."""
        path = Path(self.render)
        others = (f"{path.stem}-{n}{path.suffix}" for n in range(2, len(self.references) + 1))
        return [self.render, *(str(path.parent / name) for name in others)]

    @property
    def is_page(self) -> bool:
        scene = "" if self.command else self.scene or ""
        return is_url(scene) or scene.lower().endswith((".html", ".htm"))

    @property
    def key(self) -> str:
        return f"{self.render} against {', '.join(self.references)}"
