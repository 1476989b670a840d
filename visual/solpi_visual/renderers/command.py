"""Render with any command, and with POV-Ray's."""

import re
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from solpi import InputError
from solpi.toolkit import images
from solpi.toolkit.shell import Permissions, Shell
from solpi_visual.imaging.geometry import Size, same_shape
from solpi_visual.renderers.numbers import Number, in_code, in_python
from solpi_visual.renderers.renderer import TIMEOUT, Renderer, RenderError, cause_in, program

_USUAL_SIZE = 640, 480
_PICTURES = (".png", ".jpg", ".jpeg", ".webp", ".exr", ".tif", ".tiff", ".ppm", ".bmp")


class Command(Renderer):
    """Runs in the scene's folder, with {scene}, {output}, {width} and {height} filled in.

    Without {output}, the render is the last picture that the command wrote.
    """

    def __init__(self, path: Path, timeout: float = TIMEOUT, command: str = "") -> None:
        super().__init__(path, timeout)
        self._command = command

    def numbers(self, text: str) -> list[Number]:
        if "{scene}" not in self.command(draft=False):
            raise InputError("to try other numbers, the render command needs {scene} in it")
        return in_python(text) if self.path.suffix == ".py" else super().numbers(text)

    def command(self, draft: bool) -> str:
        return self._command

    def render(self, text: str, size: Size | None, camera: str | None, draft: bool) -> bytes:
        if camera:
            raise InputError(f"a camera cannot be chosen by name in {self.path.name}")
        with tempfile.TemporaryDirectory() as folder, self._file_with(text) as scene:
            output, (width, height) = Path(folder, "render.png"), size or _USUAL_SIZE
            values = {
                "scene": f"./{scene.name}",
                "output": output,
                "width": width,
                "height": height,
            }
            command = re.sub(
                r"\{(scene|output|width|height)}",
                lambda found: self.quoted(str(values[found[1]])),
                self.command(draft),
            )
            earlier = {} if "{output}" in self.command(draft) else self._pictures()
            with closing(Shell(self.path.parent, Permissions(allow_all=True))) as shell:
                run = shell.run(command, self.timeout)
            if "{output}" not in self.command(draft):
                written = self._pictures().items() - earlier.items()
                output = max(written, key=lambda each: each[1], default=(output, 0))[0]
            if run.failed or not output.exists():
                how = run.ending or (run.status if run.failed else "it wrote no picture")
                cause = cause_in(run.text).replace(scene.name, self.path.name)
                raise RenderError(f"{self.path.name} did not render ({how}): {cause}")
            picture = images.decode(output.read_bytes(), "the command's picture")
        # Stretching a picture of another shape would hide that the shape is wrong.
        fits = size and same_shape(size, picture.size)
        return images.encode_png(picture.resize(size) if size and fits else picture)

    def _pictures(self) -> dict[Path, int]:
        """When each picture in the scene's folder, or in one just below it, was written."""
        paths = (p for folder in ("", "[!.]*/") for p in self.path.parent.glob(f"{folder}*.*"))
        return {
            p: p.stat().st_mtime_ns for p in paths if p.suffix.lower() in _PICTURES and p.is_file()
        }

    def quoted(self, value: str) -> str:
        return shlex.quote(value)

    @contextmanager
    def _file_with(self, text: str) -> Iterator[Path]:
        """Yield a file that holds `text`, beside the scene so that its includes are found."""
        named, unchanged = "{scene}" in self.command(draft=False), text == self.read()
        if unchanged and (self.path.name.isascii() or not named):  # POV-Ray opens no other name.
            yield self.path
            return
        with tempfile.NamedTemporaryFile(
            dir=self.path.parent, prefix=".solpi-", suffix=self.path.suffix
        ) as trial:
            trial.write(self.saved(text))
            trial.flush()
            yield Path(trial.name)


class PovRay(Command):
    at_once = 12  # It spends most of a small render asleep.

    def command(self, draft: bool) -> str:
        options = "+I{scene} +O{output} +W{width} +H{height} +FN +A -D -V -GS -GR"
        return f"{shlex.quote(program('povray'))} {options}{' +WT1' if draft else ''}"

    def quoted(self, value: str) -> str:
        """POV-Ray splits its arguments again."""
        return value if value.isdigit() else shlex.quote(f'"{value}"')

    def numbers(self, text: str) -> list[Number]:
        skipped = r'//.*|/\*(?s:.*?)\*/|"[^"\n]*"|#version[^;]*|assumed_gamma\s+[\d.]+'
        return [_in_range(number, text) for number in in_code(text, skipped)]


def _in_range(number: Number, text: str) -> Number:
    before = text[max(0, number.start - 60) : number.start]
    if re.search(r"\b(s?rgb[ft]*|ambient|diffuse|phong|specular)\s*(<[^>]*)?$", before):
        return replace(number, low=min(0, number.value), step=0.06)
    if re.search(r"\brotate\s*(<[^>]*|[xyz]\s*\*\s*)?$", before):
        return replace(number, step=3)
    return number
