"""`solpi init --scene`: a render rule, a watch and a task for one scene."""

import os
import shlex
from pathlib import Path

from solpi import disk
from solpi.config.checks import as_yaml
from solpi.errors import InputError, suggest
from solpi.images import NotAnImage
from solpi_visual.imaging.geometry import Size
from solpi_visual.imaging.sources import Source

MAX_SIDE = 1024
_BLENDER_RENDER = (
    "import bpy, os, _cycles; s = bpy.context.scene; r = s.render; "
    "r.resolution_x, r.resolution_y, r.resolution_percentage = {}, {}, 100; "
    "s.cycles.use_denoising &= _cycles.with_openimagedenoise; "
    'r.image_settings.file_format = "PNG"; r.filepath = os.path.abspath("{}"); '
    "bpy.ops.render.render(write_still=True)"
)
_TASK = """\
Edit {scene} until its render, {render}, matches {reference}.

Look at the reference first{how}. The scene is rendered and compared after every change to it.
If the views are unaligned, match the camera. Then fix the whole frame's shift and exposure, then
one region a pass. When the comparison says `same`, check once more with a sensitivity of 2.
"""


def project_files(scene: Path, reference: str, preset: str) -> dict[str, str]:
    disk.require_file(scene)
    name = os.path.relpath(scene)
    if name.startswith(".."):
        raise InputError(f"{scene} must be in this folder or below it")
    reference, size = _reference(reference)
    render = next(
        n
        for n in ("render.png", *(f"render-{i}.png" for i in range(2, 999)))
        if not Path(n).exists()
    )
    rule = {"changed": _sources(name), "run": _command(name, render, size)}
    watch = {"render": render, "reference": reference}
    stages = [
        {"use": "fuse", "with": {"after": [rule]}},
        {"use": "visual", "with": {"watch": watch}},
    ]
    how = ", with the frames tool" if Source.of(reference).time is not None else ""
    return {
        "solpi.yaml": as_yaml({"version": 1, "extends": preset, "stages": stages}),
        "TASK.md": _TASK.format(scene=name, render=render, reference=reference, how=how),
    }


def _reference(name: str) -> tuple[str, Size]:
    """For a video without a time, its sharpest frame."""
    try:
        width, height = Source.of(name).picture().size
    except NotAnImage:
        from solpi_visual.video.frames import frames

        return _reference(f"{name}@{frames(name, count=1).times[0]:g}")
    scale = min(1, MAX_SIDE / max(width, height))
    return name, (round(width * scale), round(height * scale))


def _sources(name: str) -> list[str]:
    from wcmatch.glob import escape

    return [f"./{escape(name)}", *(["*.inc"] if name.endswith(".pov") else [])]


def _command(name: str, render: str, size: Size) -> str:
    scene, (width, height) = shlex.quote(f"./{name}"), size
    script = (
        f"--python-exit-code 1 --python-expr {shlex.quote(_BLENDER_RENDER.format(*size, render))}"
    )
    source = shlex.quote(f'+I"{name}"')
    commands = {
        ".svg": f"solpi render-svg {scene} {render} --width {width}",
        ".pov": f"povray {source} +O{render} +W{width} +H{height} +A -D -V -GS -GR",
        ".blend": f"blender -b {scene} {script}",
        ".py": f"blender -b --factory-startup --python-exit-code 1 -P {scene} {script}",
    }
    if (kind := Path(name).suffix.lower()) not in commands:
        raise InputError(f"no renderer is known for {name}; {suggest(kind, commands)}")
    return commands[kind]
