"""Charts: Python scripts that draw with matplotlib."""

import re
import shlex
from pathlib import Path

from solpi.toolkit import disk
from solpi.toolkit.images import identify
from solpi_visual.imaging.geometry import Size
from solpi_visual.imaging.sources import Name
from solpi_visual.renderers.command import Command
from solpi_visual.renderers.numbers import Number
from solpi_visual.renderers.renderer import TIMEOUT, Renderer, program

_DRAWS_CHARTS = rb"\b(?:import|from)\s[^\n]*\b(?:matplotlib|pylab|seaborn)\b|\.savefig\("
_SETS_SIZE = r"(?:figsize\W*=?\s*|set_size_inches)[(\[][^)\]]*|dpi\W*[\d.]+"


def for_script(path: Path, timeout: float = TIMEOUT) -> Renderer:
    """Blender and matplotlib both take `.py` files."""
    source = disk.read_file(path)
    if re.search(_DRAWS_CHARTS, source) and not re.search(rb"\bbpy\b", source):
        return Matplotlib(path, timeout)
    from solpi_visual.renderers.blender import Blender

    return Blender(path, timeout)


class Matplotlib(Command):
    """Runs in the user's own Python, which has the script's libraries."""

    at_once = 2

    def command(self, draft: bool) -> str:
        worker = Path(__file__).with_name("chart_worker.py")
        return f"{shlex.join([program('python', 'python3'), str(worker)])} {{scene}} {{output}}"

    def numbers(self, text: str) -> list[Number]:
        """Not those of the picture's size, since only pictures of one size can be compared."""
        sizes = [found.span() for found in re.finditer(_SETS_SIZE, text)]
        return [n for n in super().numbers(text) if not any(a <= n.start < b for a, b in sizes)]

    def size_for(self, text: str, reference: Name) -> Size:
        """The script's own, since scaling would blur its text."""
        own = identify(self.render(text, None, None, draft=False))
        return own.width, own.height
