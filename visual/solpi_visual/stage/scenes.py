"""A scene during a session: its running renderer, its renders and its earlier versions."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from solpi import Context, InputError, SolpiError
from solpi.toolkit import disk
from solpi.toolkit.text import to_text
from solpi_visual.imaging import sources
from solpi_visual.magnifying.receipts import sha256
from solpi_visual.renderers.renderer import TIMEOUT, Renderer, is_url, renderer_for
from solpi_visual.stage.watch import Watch

_TEXT_BYTES = 2**20


def readable(name: str, ctx: Context) -> str:
    file, time = sources.split(name)
    return f"{ctx.files.readable(file)}{time}"


def references(names: Sequence[str], ctx: Context) -> list[str]:
    """Check that each `[CAMERA=]PICTURE` may be read, and resolve its path."""
    from solpi_visual.renderers.shots import split_camera

    pairs = (split_camera(name, ctx.files.root) for name in names)
    return [(f"{camera}=" if camera else "") + readable(picture, ctx) for camera, picture in pairs]


def pictures(watch: Watch, ctx: Context) -> list[str]:
    """The references, without their cameras."""
    from solpi_visual.renderers.shots import split_camera

    return [split_camera(name, ctx.files.root)[1] for name in watch.references]


class Scene:
    def __init__(self, name: str, ctx: Context, watch: Watch | None = None) -> None:
        """The user approved a scene that a `watch` names. Any other may need their permission."""
        self.name, self.watch, self._ctx = name, watch, ctx
        self._renderer: Renderer | None = None
        self._read = "", ""

    @property
    def renderer(self) -> Renderer:
        if not self._renderer:
            files, watch = self._ctx.files, self.watch
            scene = self.name if is_url(self.name) else files.readable(self.name)
            command, timeout = (watch.command, watch.timeout) if watch else (None, TIMEOUT)
            found = renderer_for(scene, command, timeout, files.root)
            if found.runs_code:
                self._ctx.files.runnable(self.name)
            self._renderer = found
        return self._renderer

    def refresh(self) -> None:
        """Render if anything has changed. If that fails, no old render is left to mislead."""
        assert self.watch
        key = f"rendered {self.watch.key}"
        if self._stamp(self.watch) == self._ctx.state.get(key):
            return
        try:
            self._render(self.watch)
        except SolpiError:
            for path in map(self._ctx.files.resolve, self.watch.renders):
                if path.is_file() and disk.digest(path) in self._ctx.state.get(key, ""):
                    path.unlink()
            self._ctx.remember({key: self._stamp(self.watch)})
            raise
        self._ctx.remember({key: self._stamp(self.watch)})

    def _render(self, watch: Watch) -> None:
        from solpi_visual.renderers.rendering import render_with_map
        from solpi_visual.renderers.shots import shots_of

        text = self.renderer.read()
        shots = shots_of(references(watch.references, self._ctx), self.renderer, text)
        for shot, name in zip(shots, watch.renders, strict=True):
            self._ctx.files.write(
                name, render_with_map(self.renderer, text, shot.size, shot.camera)[0]
            )

    def _stamp(self, watch: Watch) -> str:
        path = self._ctx.files.resolve(self.name)
        wanted = (sources.split(name)[0] for name in pictures(watch, self._ctx))
        files = [path, *self._used(path), *map(self._ctx.files.resolve, (*wanted, *watch.renders))]
        files += sorted({*self._renderer.inputs()}) if self._renderer else ()
        return " ".join(disk.digest(file) if file.is_file() else "-" for file in files)

    def _used(self, path: Path) -> list[Path]:
        """The files that the scene refers to, such as modules and textures, recursively."""
        found, texts = [], [self._text(path)]
        while texts:
            for file in _named_in(texts.pop(), path.parent):
                if file not in found:
                    found.append(file)
                    is_source = file.suffix in (".py", ".inc", path.suffix)
                    if file.stat().st_size < _TEXT_BYTES and is_source:
                        texts.append(to_text(disk.read_file(file)))
        return found

    def _text(self, path: Path) -> str:
        """A .blend file takes Blender to read, so each version is read once."""
        digest = disk.digest(path) if path.is_file() else ""
        if digest != self._read[0]:
            try:
                self._read = digest, self.renderer.read()
            except SolpiError:
                self._read = digest, ""
        return self._read[1]

    @property
    def versions(self) -> list[dict[str, str]]:
        """At each pass, the hash of each of the scene's files. A bare hash is that of the scene."""
        kept = self._ctx.state.get(f"versions of {self.name!a}", [])
        return [{self.name: each} if isinstance(each, str) else dict(each) for each in kept]

    @property
    def is_recorded(self) -> bool:
        """Whether the files are as they were at the last pass."""
        return self.versions[-1:] == [{n: sha256(data) for n, data in self._sources().items()}]

    def record(self) -> None:
        now = self._sources()
        for data in now.values():
            disk.write_file(disk.state_folder("cache", "scenes") / sha256(data), data)
        version = {name: sha256(data) for name, data in now.items()}
        self._ctx.remember({f"versions of {self.name!a}": [*self.versions, version]})

    def restore(self, number: int) -> tuple[str, ...]:
        """Put back the files of a pass, and return their names."""
        if not 1 <= number <= len(self.versions):
            raise InputError(f"{self.name} has no pass {number}; it has had {len(self.versions)}")
        folder = disk.home() / "cache" / "scenes"
        kept = {name: disk.read_file(folder / h) for name, h in self.versions[number - 1].items()}
        now = self._sources()
        for name, data in kept.items():
            if now.get(name) != data:
                self._ctx.files.write(name, data)
        return tuple(kept)

    def _sources(self) -> dict[str, bytes]:
        files = self._ctx.files
        others = self._renderer.sources() if self._renderer else []
        names = {
            files.resolve(name): name for name in [*map(files.name, map(str, others)), self.name]
        }
        return {name: files.read(name) for path, name in names.items() if path.is_file()}


def _named_in(text: str, folder: Path) -> Iterator[Path]:
    quoted = re.findall(r"""["']([^"'\n\0]{1,200}\.\w{1,5})["']""", text)
    imported = re.findall(r"^\s*(?:from|import)\s+([\w.]+)", text, re.MULTILINE)
    modules = (name.replace(".", "/") + end for name in imported for end in (".py", "/__init__.py"))
    paths = (folder / name.removeprefix("//") for name in sorted({*quoted, *modules}))
    return (path.resolve() for path in paths if path.is_file())
