"""`render`: render a scene, and cache its scene map for `compare`."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from solpi import InputError
from solpi.toolkit import disk, images
from solpi.toolkit.errors import suggest
from solpi_visual.imaging.geometry import Size
from solpi_visual.imaging.sources import Name
from solpi_visual.mapping import store
from solpi_visual.mapping.scene_map import Camera, SceneMap
from solpi_visual.renderers.renderer import TIMEOUT, Renderer, renderer_for


@dataclass(frozen=True)
class Rendered:
    path: Path
    size: Size
    objects: tuple[str, ...]
    """The names in its scene map, if the renderer gives one."""
    problems: tuple[str, ...] = ()


def render(
    scene: Name,
    output: Name,
    *,
    size: Size | None = None,
    camera: str | None = None,
    pixel_ratio: float | None = None,
    command: str | None = None,
    timeout: float = TIMEOUT,
) -> Rendered:
    """Render `scene` to the PNG file `output`. A scene may be code, which this runs."""
    if Path(scene).resolve() == Path(output).resolve():
        raise InputError(f"{output} is one of the inputs; name another file")
    if Path(output).suffix.lower() != ".png":
        raise InputError(f"a render is a PNG, so {output} must end in .png")
    with renderer_for(scene, command, timeout) as renderer:
        if size and not all(1 <= side <= renderer.max_side for side in size):
            raise InputError(f"each side of a render must be from 1 to {renderer.max_side} pixels")
        if pixel_ratio is not None:
            if not (hasattr(renderer, "pixel_ratio") and 0.5 <= pixel_ratio <= 4):
                raise InputError("only a web page has a pixel ratio, which is from 0.5 to 4")
            renderer.pixel_ratio = pixel_ratio
        data, scene_map = render_with_map(renderer, renderer.read(), size, camera)
    disk.write_file(Path(output), data)
    made = images.identify(data)
    names = tuple(thing.name for thing in scene_map.things) if scene_map else ()
    return Rendered(Path(output).absolute(), (made.width, made.height), names, renderer.problems())


def render_with_map(
    renderer: Renderer, text: str, size: Size | None, camera: str | None
) -> tuple[bytes, SceneMap | None]:
    if camera and (plan := renderer.map(text, size or (640, 480), meshes=False)):
        camera_named(camera, plan)
    data = renderer.render(text, size, camera, draft=False)
    made = images.identify(data)
    if scene_map := renderer.map(text, (made.width, made.height)):
        scene_map = scene_map.with_cameras(camera_named(camera, scene_map))
        store.keep(scene_map, hashlib.sha256(data).hexdigest())
    return data, scene_map


def camera_named(name: str | None, scene_map: SceneMap) -> Camera:
    cameras = {camera.name: camera for camera in scene_map.cameras}
    if name and name not in cameras:
        raise InputError(f"the scene has no camera {name!r}; {suggest(name, cameras)}")
    return cameras[name] if name else scene_map.cameras[0]
