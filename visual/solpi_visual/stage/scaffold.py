"""`solpi init --scene`: a watch and a task for one scene."""

import os
import textwrap
from collections.abc import Sequence
from pathlib import Path

import yaml

from solpi import InputError
from solpi.toolkit import disk
from solpi.toolkit.images import NotAnImage
from solpi_visual.imaging.sources import Source, suffix
from solpi_visual.renderers.renderer import is_url, renderer_for
from solpi_visual.renderers.shots import split_camera

_PIPELINE = """\
version: 1
extends: {preset}
stages:
  - use: visual
    with:
      watch: # rendered and compared after every change
{watch}"""


def project_files(
    scene: str, references: Sequence[str], command: str | None, preset: str
) -> dict[str, str]:
    name = scene if is_url(scene) else os.path.relpath(scene)
    if not is_url(scene):
        disk.require_file(scene)
    renderer_for(scene, command)
    if name.startswith(".."):
        raise InputError(f"{scene} must be in this folder or below it")
    frames = [_frame(reference) for reference in references]
    renders = ("render.png", *(f"render{n}.png" for n in range(2, 999)))
    render = next(each for each in renders if not any(Path().glob(f"{each[:-4]}*.png")))
    watch = {"scene": name, "reference": frames if frames[1:] else frames[0], "render": render}
    rows = yaml.safe_dump(
        watch | ({"command": command} if command else {}),
        sort_keys=False,
        allow_unicode=True,
        width=100,
    )
    return {
        "solpi.yaml": _PIPELINE.format(preset=preset, watch=textwrap.indent(rows, " " * 8)),
        "TASK.md": f"Correct {name} until it matches {' and '.join(frames)}.\n",
    }


def _frame(reference: str) -> str:
    """Return `reference`, adding the time of the sharpest frame if it is a video without one."""
    try:
        Source.of(split_camera(reference)[1]).picture()
    except NotAnImage:
        from solpi_visual.video.frames import frames

        return reference + suffix(frames(split_camera(reference)[1], count=1).times[0])
    return reference
