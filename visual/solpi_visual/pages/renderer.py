"""Render an HTML file or a URL."""

import hashlib
from pathlib import Path

from solpi import InputError
from solpi.toolkit.images import MAX_PIXELS
from solpi.toolkit.text import to_text
from solpi_visual.imaging.geometry import Size
from solpi_visual.imaging.sources import Name
from solpi_visual.pages import origins, page_map, project, windows
from solpi_visual.pages.browser import executable
from solpi_visual.pages.page_map import FAILED, PageMap, Response
from solpi_visual.pages.tab import Tab
from solpi_visual.renderers.renderer import TIMEOUT, Renderer, RenderError

_MAX_PROBLEMS = 5


class Html(Renderer):
    """A page in a file, which can load the project's files and no others."""

    max_side = 65_535

    def __init__(self, path: Path, timeout: float = TIMEOUT) -> None:
        super().__init__(path, timeout)
        executable()
        self.pixel_ratio: float | None = None
        self._last: PageMap | None = None
        self._loaded: list[Path] = []

    def size_for(self, text: str, reference: Name) -> Size:
        from solpi_visual.pages.calibration import pixel_ratio

        size = windows.size_of(reference)
        self.pixel_ratio = self.pixel_ratio or pixel_ratio(self.record(text, size), reference)
        return size

    def inputs(self) -> list[Path]:
        return self._loaded

    def sources(self) -> list[Path]:
        return [Path(self._last.root, name) for name in self._last.sources] if self._last else []

    def problems(self) -> tuple[str, ...]:
        return self._last.problems if self._last else ()

    def render(self, text: str, size: Size | None, camera: str | None, draft: bool) -> bytes:
        if camera:
            raise InputError("a page has no cameras")
        with self._tab(size) as tab:
            page = self._record(tab, text)
            height = size[1] / tab.window.ratio if size else tab.call("height")
            if tab.window.width * height * tab.window.ratio**2 > MAX_PIXELS:
                raise InputError(f"the page has more than {MAX_PIXELS:,} pixels; give a size")
            picture = tab.screenshot((0, 0, tab.window.width, height))
        page_map.keep(page, hashlib.sha256(picture).hexdigest())
        return picture

    def record(self, text: str, size: Size) -> PageMap:
        with self._tab(size) as tab:
            return self._record(tab, text)

    def _tab(self, size: Size | None) -> Tab:
        return Tab(windows.for_size(size, self.pixel_ratio), self.timeout)

    def _record(self, tab: Tab, text: str) -> PageMap:
        site = project.Site(self.path, self.saved(text))
        url, self._loaded = tab.open(site.url, site), site.asked
        return self._map(tab, url, tab.responses(), site.root, site.served)

    def _map(
        self, tab: Tab, url: str, loaded: dict[str, Response], root: Path, files: dict[Path, bytes]
    ) -> PageMap:
        sources = {
            path.relative_to(root).as_posix(): data
            for path, data in files.items()
            if project.is_plain(path, data, root, self.path.resolve())
        }
        failed = [
            f"{at} was not found"
            for at, response in loaded.items()
            if 400 <= response.status != FAILED.status
        ]
        problems = {each.replace(project.ORIGIN, "")[:200] for each in [*failed, *tab.problems]}
        shown = sorted(each for each in problems if "favicon" not in each)[:_MAX_PROBLEMS]
        self._last = PageMap(url, tab.window, loaded, sources, str(root), tuple(shown))
        return self._last


class Url(Html):
    """A page from a server. Its `path` is the project's folder, where its styles are looked for."""

    def __init__(self, path: Path, timeout: float, url: str) -> None:
        super().__init__(path, timeout)
        self._url = url

    def read(self) -> str:
        return ""

    def inputs(self) -> list[Path]:
        return list(project.source_files(self.path))

    def _record(self, tab: Tab, text: str) -> PageMap:
        url, loaded = tab.open(self._url, lambda url: None), tab.responses()
        if (own := loaded.get(url.partition("#")[0])) and own.status >= 400:
            raise RenderError(f"{self._url} answered with status {own.status}")
        sheets = tab.call("styles")["sheets"]
        texts = [to_text(loaded[href].body) if href in loaded else own for href, own in sheets]
        return self._map(tab, url, loaded, self.path, dict(origins.files_holding(texts, self.path)))
