"""Runs inside Blender, from 3.4 on: build a scene, then render, describe or save it.

Each line on standard input is a request. Its answer goes to a file, and a marked line says so.
Blender's Python may have nothing but the standard library.
"""

import base64
import json
import os
import random
import re
import sys
import threading
import time
import traceback
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy

Json = dict[str, Any]
LANDMARKS, DRAFT_SAMPLES, MAX_TRIANGLES = 16, 6, 5_000_000
GEOMETRY_TYPES = ("MESH", "CURVE", "SURFACE", "FONT", "META")
opened: list[Any] = []
save_file, render_frame = bpy.ops.wm.save_as_mainfile, bpy.ops.render.render


class SkippedOperators:
    """Wraps a group of operators, and skips those that would write files or quit Blender."""

    def __init__(self, group: Any, *names: str) -> None:
        self.group, self.names = group, names

    def __getattr__(self, name: str) -> Any:
        skipped = name in self.names
        return (lambda *args, **options: {"FINISHED"}) if skipped else getattr(self.group, name)


class LineTracer:
    """Traces a script, to tell which of its lines made each object."""

    def __init__(self, path: str, text: str) -> None:
        self.path, self.rows = path, text.split("\n")
        self.lines = {thing.as_pointer(): 0 for thing in bpy.data.objects}
        self.count, self.last = len(self.lines), 0

    def __call__(self, frame: Any, event: str, argument: Any) -> Any:
        if frame.f_code.co_filename != self.path:
            return None
        if self.count != len(bpy.data.objects):
            self.count = len(bpy.data.objects)
            pointers = (thing.as_pointer() for thing in bpy.data.objects)
            self.lines = {each: self.lines.get(each, self.last) for each in pointers}
        stack = [n for f, n in traceback.walk_stack(frame) if f.f_code.co_filename == self.path]
        # The outermost line with a number in it is the one that says where the object goes.
        self.last = next((n for n in stack[::-1] if re.search(r"\d", self.rows[n - 1])), stack[0])
        return self

    def of(self, thing: Any) -> "int | None":
        quoted = f'"{thing.name}"', f"'{thing.name}'"
        named = (n for n, row in enumerate(self.rows, 1) if any(q in row for q in quoted))
        return next(named, None) or self.lines.get(thing.original.as_pointer()) or None


def run_script(path: Path, text: str, traced: bool) -> LineTracer:
    bpy.ops.wm.read_homefile(use_factory_startup=True, load_ui=False)
    for name, module in list(sys.modules.items()):
        file = str(getattr(module, "__file__", ""))
        if (
            name not in INITIAL_MODULES
            and file.startswith(str(path.parent))
            and "site-packages" not in file
        ):
            del sys.modules[name]  # It may have been edited.
    os.chdir(path.parent)
    sys.path[:], sys.argv = [str(path.parent), *INITIAL_PATH], ["blender", "--"]
    random.seed(0)
    origins = LineTracer(str(path), text)
    code = compile(text.encode("utf-8", "surrogateescape"), path, "exec", dont_inherit=True)
    sys.settrace(origins if traced else None)
    try:
        exec(code, {"__name__": "__main__", "__file__": str(path)})
    except SystemExit as stop:
        if stop.code:
            raise
    finally:
        sys.settrace(None)
    return origins


def open_blend(path: Path, text: str, again: bool = False) -> None:
    """`text` holds settings, as `list_settings` writes them."""
    stamp = [path, path.stat().st_mtime_ns, path.stat().st_ino]
    if again or opened != stamp:
        bpy.ops.wm.open_mainfile(filepath=str(path), load_ui=False, use_scripts=False)
        opened[:] = stamp
    exec(text, {name: getattr(bpy.data, name) for name in ("objects", "materials", "worlds")})


def list_settings() -> Iterator[str]:
    """List the values that may be fitted as assignments, since a .blend file has no text."""

    def setting(owner: str, data: Any, path: str) -> str:
        value = data.path_resolve(path)
        values = [value] if isinstance(value, float) else value
        return f"{owner}.{path} = {', '.join(shortest(each) for each in values)}"

    scene = bpy.context.scene
    for thing in (thing for thing in scene.objects if not thing.library):
        turn = {"QUATERNION": "quaternion", "AXIS_ANGLE": "axis_angle"}.get(thing.rotation_mode)
        paths = ["location", f"rotation_{turn or 'euler'}"]
        own = {"CAMERA": ["data.lens", "data.ortho_scale"], "LIGHT": ["data.energy", "data.color"]}
        for path in paths + own.get(thing.type, ["scale"]):
            yield setting(f"objects[{thing.name!r}]", thing, path)
    for material in (each for each in bpy.data.materials if each.users and not each.library):
        if socket := colour_socket(material):
            path = f"node_tree.{socket.path_from_id('default_value')}"
            yield setting(f"materials[{material.name!r}]", material, path)
    for socket in background(scene):
        path = f"node_tree.{socket.path_from_id('default_value')}"
        yield setting(f"worlds[{scene.world.name!r}]", scene.world, path)
    for used in bpy.utils.blend_paths():
        yield f"# uses {used!r}"


def shortest(value: float) -> str:
    """The fewest digits that round-trip this single-precision number."""
    texts = (f"{value:.{digits}g}" for digits in range(1, 10))
    return repr(float(next(text for text in texts if array("f", [float(text)])[0] == value)))


def colour_socket(material: Any) -> Any:
    nodes = material.node_tree.nodes if material and material.node_tree else ()
    for node in nodes:
        if node.type in ("BSDF_PRINCIPLED", "BSDF_DIFFUSE", "EMISSION") and node.outputs[0].links:
            socket = node.inputs[0]
            source = socket.links[0].from_socket if socket.links else socket
            return source if source is socket or source.node.type == "RGB" else None
    return None


def colour_of(thing: Any) -> "list[float] | None":
    materials = {slot.material for slot in thing.original.material_slots}
    if len(materials) != 1 or not (material := materials.pop()):
        return None
    if not (material.node_tree and material.use_nodes):
        return list(material.diffuse_color[:3])
    socket = colour_socket(material)
    return list(socket.default_value[:3]) if socket else None


def background(scene: Any) -> list[Any]:
    nodes = scene.world.node_tree.nodes if scene.world and scene.world.node_tree else ()
    return [socket for node in nodes if node.type == "BACKGROUND" for socket in node.inputs[:2]]


def rows(matrix: Any) -> list[list[float]]:
    return [list(row) for row in matrix]


def packed(items: Any, field: str, kind: str) -> str:
    values = array(kind, bytes(12 * len(items)))
    items.foreach_get(field, values)
    return base64.b64encode(values).decode()


def pieces(graph: Any, meshes: bool, origins: "LineTracer | None") -> Iterator[Json]:
    """Yield each visible mesh. An instance takes the name of the object that places it."""
    triangles = 0
    for instance in graph.object_instances:
        shown = instance.object
        owner = instance.parent if instance.is_instance else shown
        if shown.type not in GEOMETRY_TYPES or owner.hide_render or not owner.visible_camera:
            continue
        if instance.is_instance and shown.original == owner.original and owner.type != "MESH":
            continue  # A curve or a text is listed again as its own mesh.
        mesh = shown.data if shown.type == "MESH" else shown.to_mesh()
        if not (instance.show_self and mesh and mesh.polygons):
            continue
        count, root = len(mesh.vertices), owner
        while root.parent:
            root = root.parent
        marks = sorted({n * (count - 1) // (LANDMARKS - 1) for n in range(LANDMARKS)})
        piece = {
            "name": owner.name,
            "parent": root.name if root.children else None,
            "matrix": rows(instance.matrix_world),
            "axes": rows(owner.matrix_world.to_quaternion().to_matrix()),
            "landmarks": [list(mesh.vertices[n].co) for n in marks],
            "colour": colour_of(shown),
        }
        if meshes:
            mesh.calc_loop_triangles()
            if (triangles := triangles + len(mesh.loop_triangles)) > MAX_TRIANGLES:
                raise OverflowError
            piece["line"] = origins and origins.of(owner)
            piece["vertices"] = packed(mesh.vertices, "co", "f")
            piece["triangles"] = packed(mesh.loop_triangles, "vertices", "i")
        yield piece


def cameras(scene: Any, graph: Any, size: list[int]) -> Iterator[Json]:
    aspect = {"scale_x": scene.render.pixel_aspect_x, "scale_y": scene.render.pixel_aspect_y}
    for each in sorted(scene.objects, key=lambda each: (each != scene.camera, each.name)):
        if each.type == "CAMERA" and each.data.type != "PANO":
            camera = each.evaluated_get(graph)
            yield {
                "name": each.name,
                "pose": rows(camera.matrix_world.normalized()),
                "projection": rows(
                    camera.calc_matrix_camera(graph, x=size[0], y=size[1], **aspect)
                ),
                "lens": camera.data.lens if camera.data.type == "PERSP" else None,
            }


def lights(scene: Any, graph: Any, origins: "LineTracer | None") -> Iterator[Json]:
    for each in (each for each in scene.objects if each.type == "LIGHT" and not each.hide_render):
        lamp, matrix = each.data, each.evaluated_get(graph).matrix_world
        aim = [] if lamp.type == "POINT" else list(matrix.col[2][:3])
        place = [] if lamp.type == "SUN" else list(matrix.translation)
        line, power = origins and origins.of(each), [lamp.energy, *lamp.color]
        yield {"name": each.name, "line": line, "aim": aim + place, "power": power}
    values = [socket.default_value for socket in background(scene)]
    power = [v for value in values for v in ([value] if isinstance(value, float) else value[:3])]
    yield {"name": "world", "line": None, "aim": [], "power": power}


def tone(scene: Any, stops: list[float], output: Path) -> bool:
    """Save a table of colours through the scene's view transform, unless that is plain sRGB."""
    view = scene.view_settings
    if (view.view_transform, view.look, view.exposure, view.gamma) == ("Standard", "None", 0, 1):
        return False
    light = [2.0**stop for stop in stops]
    image = bpy.data.images.new("tone", len(light) ** 3, 1, float_buffer=True)
    image.pixels = [v for r in light for g in light for b in light for v in (r, g, b, 1)]
    as_png(scene)
    scene.render.dither_intensity = 0
    image.save_render(str(output), scene=scene)
    bpy.data.images.remove(image)
    return True


def show_as_rendered() -> None:
    """Give the viewport the render's visibility, since only its geometry can be read."""
    for each in (*bpy.data.collections, *bpy.data.objects):
        if not each.library and each.hide_viewport != each.hide_render:
            each.hide_viewport = each.hide_render
    for modifier in (each for thing in bpy.data.objects for each in thing.modifiers):
        if modifier.show_viewport != modifier.show_render:
            modifier.show_viewport = modifier.show_render


def as_png(scene: Any) -> None:
    settings = scene.render.image_settings
    if hasattr(settings, "media_type"):  # Blender 5 refuses PNG while this says video.
        settings.media_type = "IMAGE"
    settings.file_format, settings.color_depth, settings.compression = "PNG", "8", 0


def render(request: Json, output: Path) -> None:
    import _cycles

    scene, size = bpy.context.scene, request["size"]
    if name := request["camera"]:
        scene.camera = scene.objects[name]
    if size:
        scene.render.resolution_x, scene.render.resolution_y = size
        scene.render.resolution_percentage, scene.render.use_border = 100, False
    scene.cycles.use_denoising &= bool(_cycles.with_openimagedenoise)
    if request["draft"]:
        scene.cycles.samples = scene.eevee.taa_render_samples = DRAFT_SAMPLES
        scene.cycles.use_denoising = False
    as_png(scene)
    scene.render.filepath = str(output)
    render_frame(write_still=True)


def answer(request: Json, output: Path) -> Any:
    path, verb, origins = Path(request["path"]), request["verb"], None
    if path.suffix.lower() == ".blend":
        open_blend(path, request["text"], again=verb != "map" or request["meshes"])
    else:
        origins = run_script(path, request["text"], traced=bool(request.get("meshes")))
    scene = bpy.context.scene
    if verb == "read":
        return "\n".join([*list_settings(), ""])
    if verb == "save":
        compressed = not path.read_bytes().startswith(b"BLENDER")
        save_file(filepath=str(output), copy=True, relative_remap=False, compress=compressed)
        return None
    scene.camera = scene.camera or next((o for o in scene.objects if o.type == "CAMERA"), None)
    if verb == "render":
        return render(request, output)
    show_as_rendered()
    graph, meshes = bpy.context.evaluated_depsgraph_get(), request["meshes"]
    try:
        return {
            "pieces": list(pieces(graph, meshes, origins)),
            "cameras": list(cameras(scene, graph, request["size"])),
            "lights": list(lights(scene, graph, origins if meshes else None)),
            "toned": meshes and tone(scene, request["stops"], output),
        }
    except OverflowError:
        return None


def explained(error: BaseException, path: str) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == path]
    line = frames[-1].lineno if frames else getattr(error, "lineno", None)
    message = error.msg if isinstance(error, SyntaxError) else str(error).strip()
    return f"{Path(path).name}{f':{line}' if line else ''}: {type(error).__name__}: {message[:400]}"


def end_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def serve(folder: Path, mark: str) -> None:
    requests, sys.stdin = sys.stdin, Path(os.devnull).open()  # noqa: SIM115
    threading.Thread(target=end_with_parent, args=[os.getppid()], daemon=True).start()
    sys.dont_write_bytecode = True
    bpy.ops.render = SkippedOperators(bpy.ops.render, "render", "opengl")
    bpy.ops.wm = SkippedOperators(bpy.ops.wm, "save_as_mainfile", "save_mainfile", "quit_blender")
    for request in map(json.loads, requests):
        try:
            reply = {"value": answer(request, folder / f"output.{request['suffix']}")}
        except (Exception, SystemExit) as error:
            reply = {"error": explained(error, request["path"])}
        (folder / "reply.json").write_text(json.dumps(reply))
        os.write(1, f"\n{mark}\n".encode())


INITIAL_MODULES, INITIAL_PATH = set(sys.modules), list(sys.path)
serve(Path(sys.argv[-2]), sys.argv[-1])
