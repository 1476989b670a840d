"""Pair each reference with the camera that is to match it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from solpi import InputError
from solpi_visual.imaging.geometry import Size
from solpi_visual.imaging.sources import Name, split
from solpi_visual.renderers.renderer import Renderer
from solpi_visual.renderers.rendering import camera_named

MAX_REFERENCES = 12


@dataclass(frozen=True)
class Shot:
    reference: str
    camera: str | None
    size: Size
    """The size to render at."""


def split_camera(reference: Name, folder: Path = Path()) -> tuple[str | None, str]:
    """Split `CAMERA=PICTURE`, unless a file has that whole name."""
    camera, _, picture = (whole := os.fspath(reference)).partition("=")
    return (
        (camera, picture) if picture and not (folder / split(whole)[0]).exists() else (None, whole)
    )


def shots_of(references: Sequence[Name], renderer: Renderer, text: str) -> list[Shot]:
    """References that name no camera take the unused cameras in alphabetical order."""
    if not 1 <= len(references) <= MAX_REFERENCES:
        raise InputError(f"give from 1 to {MAX_REFERENCES} references")
    cameras, pictures = zip(*map(split_camera, references), strict=True)
    sizes = [renderer.size_for(text, name) for name in pictures]
    if cameras == (None,):
        return [Shot(pictures[0], None, sizes[0])]
    scene_map = renderer.map(text, sizes[0], meshes=False)
    if not scene_map or len(scene_map.cameras) < len(references):
        raise InputError(
            f"{len(references)} references need a Blender scene with a camera for each; "
            f"{renderer.path.name} has {len(scene_map.cameras) if scene_map else 'none to choose'}"
        )
    spare = iter(sorted({camera.name for camera in scene_map.cameras} - set(cameras)))
    chosen = [camera_named(name or next(spare), scene_map).name for name in cameras]
    if len(set(chosen)) < len(chosen):
        raise InputError("two references name the same camera")
    return [Shot(*shot) for shot in zip(pictures, chosen, sizes, strict=True)]
