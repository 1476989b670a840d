"""A page's files: serve them to the browser, and tell sources from what a build makes."""

import glob
import mimetypes
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from solpi.toolkit import disk
from solpi_visual.pages.page_map import Response

ORIGIN = "http://solpi.localhost/"
"""No server listens there. A page from this origin cannot open `file:` URLs."""
NOT_FOUND = Response(b"", "text/plain", 404)
_BUILT = ("node_modules", "dist", "build", "site-packages")
_PREPROCESSORS = (".scss", ".sass", ".less", ".styl", ".css.map")
_MARKUP = (".html", ".htm", ".svg", ".md", ".mdx", ".vue", ".svelte", ".astro", ".erb", ".php")
_SOURCES = (*_PREPROCESSORS, *_MARKUP, ".css", ".js", ".mjs", ".jsx", ".ts", ".tsx", ".py")


class Site:
    """Serves the files of the project that `page` is in."""

    def __init__(self, page: Path, content: bytes) -> None:
        self._page, self._content = page.parent.resolve() / page.name, content
        self.root = Path.cwd() if self._page.is_relative_to(Path.cwd()) else self._page.parent
        self.url = ORIGIN + quote(self._page.relative_to(self.root).as_posix())
        self.served: dict[Path, bytes] = {}
        self.asked: list[Path] = []
        """Also those that do not exist yet."""

    def __call__(self, url: str) -> Response | None:
        if not url.startswith(ORIGIN):
            return None
        if not (path := self._file(unquote(urlsplit(url).path).lstrip("/"))):
            return NOT_FOUND
        if path not in self.served:
            self.served[path] = self._content if path == self._page else disk.read_file(path)
        data, kind = self.served[path], mimetypes.guess_type(path)[0] or "application/octet-stream"
        # Without a declared charset, the browser would guess a legacy one.
        declared = not kind.startswith("text/") or re.search(rb"(?i)charset", data[:1024])
        return Response(data, kind if declared else f"{kind}; charset=utf-8")

    def _file(self, name: str) -> Path | None:
        """`/main.css` may count from any folder between the project's and the page's."""
        if "\0" in name:
            return None
        folders = [f for f in reversed(self._page.parents) if f.is_relative_to(self.root)]
        for path in (folder / name for folder in folders):
            is_file = path.is_file()  # This raises for a name that is too long to be watched.
            self.asked.append(path)
            if path == self._page or (is_file and path.resolve().is_relative_to(self.root)):
                return path
        return None


def is_plain(path: Path, data: bytes, root: Path, page: Path) -> bool:
    """Whether it is a source that people edit, and not what a build makes or installs."""
    # A page that is named inside such a folder is meant to be changed there.
    folders = set(path.relative_to(root).parts) - set(page.parts)
    if path.suffix.lower() != ".css":
        return path.suffix.lower() in (".html", ".htm") and folders.isdisjoint(_BUILT)
    near = root if path.parent == root else path.parent.parent
    stem = glob.escape(path.name.split(".")[0])
    twins = (twin for depth in ("", "*/", "*/*/") for twin in near.glob(f"{depth}{stem}.*"))
    compiled = any(t.name.endswith(_PREPROCESSORS) and "node_modules" not in t.parts for t in twins)
    return folders.isdisjoint(_BUILT) and not (compiled or b"/*! tailwindcss" in data[:2000])


def source_files(root: Path) -> Iterator[Path]:
    folders = [root]
    while folders:
        for path in sorted(folders.pop().glob("[!.]*")):
            if path.is_symlink() or path.name in _BUILT:
                continue
            if path.is_dir():
                folders.append(path)
            elif path.suffix in _SOURCES and path.is_file():
                yield path
