"""Which file is the pipeline."""

import os
from pathlib import Path

import solpi_presets
from solpi.core.errors import InputError, suggest
from solpi.system import disk

FILE_NAME = "solpi.yaml"


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(solpi_presets.__file__).parent.glob("*.yaml"))}


def locate(reference: str, folder: Path) -> Path:
    """The file that a preset's name or a path stands for."""
    if preset := presets().get(reference):
        return preset
    path = folder / os.path.expanduser(reference)  # noqa: PTH111 - it takes ~nobody as a name
    if path.is_dir():
        path /= FILE_NAME
    if path.exists():
        return path
    if "/" in reference or path.suffix:
        near = [str(Path(reference).parent / other.name) for other in path.parent.glob("*.y*ml")]
        raise InputError(
            f"no file {reference!r}" + (f"; {suggest(reference, near)}" if near else "")
        )
    raise InputError(f"no preset {reference!r}; {suggest(reference, presets())}")


def project_root(folder: Path) -> Path:
    """The nearest folder with a pipeline file, looking up as far as the git checkout's top."""
    folders = [folder, *folder.parents]
    top = next((index for index, f in enumerate(folders) if (f / ".git").exists()), 0)
    return next((f for f in folders[: top + 1] if (f / FILE_NAME).exists()), folder)


def discover(root: Path) -> Path:
    files = (root / FILE_NAME, disk.config_home() / FILE_NAME)
    return next((file for file in files if file.exists()), presets()["default"])


def name_of(path: Path) -> str:
    return f"preset {path.stem}" if path in presets().values() else os.path.relpath(path)
