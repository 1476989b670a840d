"""Which file is the pipeline."""

import os
from functools import cache
from pathlib import Path

import solpi_presets
from solpi.core.errors import InputError, suggest
from solpi.system import disk

FILE_NAME = "solpi.yaml"


@cache
def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(solpi_presets.__file__).parent.glob("*.yaml"))}


def locate(reference: str, folder: Path) -> Path:
    """The file that a preset's name or a path stands for."""
    if preset := presets().get(reference):
        return preset
    path = folder / os.path.expanduser(reference)  # noqa: PTH111 - Path raises for an unknown user
    if path.is_dir():
        path /= FILE_NAME
    if path.exists():
        return path
    if "/" in reference or path.suffix:
        near = [str(Path(reference).parent / other.name) for other in path.parent.glob("*.y*ml")]
        raise InputError(
            f"no file {reference!r}" + (f"; {suggest(reference, near)}" if near else "")
        )
    return _installed_preset(reference)


def _installed_preset(name: str) -> Path:
    """An entry point `NAME = "package"` stands for the file NAME.yaml in that package."""
    from importlib.metadata import entry_points
    from importlib.resources import files

    points = entry_points(group="solpi.presets")
    if name not in points.names:
        raise InputError(f"no preset {name!r}; {suggest(name, [*presets(), *points.names])}")
    try:
        return Path(str(files(points[name].module) / f"{name}.yaml"))
    except ImportError as error:
        raise InputError(f"the package of preset {name!r} failed to load: {error}") from None


def project_root(folder: Path) -> Path:
    """The nearest folder with a pipeline file, looking up as far as the git checkout's top."""
    folders = [folder, *folder.parents]
    top = next((index for index, f in enumerate(folders) if (f / ".git").exists()), 0)
    return next((f for f in folders[: top + 1] if (f / FILE_NAME).exists()), folder)


def users_file() -> Path:
    return disk.config_home() / FILE_NAME


def discover(root: Path) -> Path:
    files = (root / FILE_NAME, users_file())
    return next((file for file in files if file.exists()), presets()["default"])


def name_of(path: Path) -> str:
    return f"preset {path.stem}" if path in presets().values() else os.path.relpath(path)
