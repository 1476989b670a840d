"""A page's files: serve them to the browser, and find the one that a style came from."""

import mimetypes
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from solpi.toolkit import disk
from solpi.toolkit.text import to_text
from solpi_visual.pages.page_map import Response
from solpi_visual.pages.values import Sheet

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
            self.asked.append(path)
            if path == self._page or (path.is_file() and path.resolve().is_relative_to(self.root)):
                return path
        return None


def is_plain(path: Path, root: Path) -> bool:
    """Whether it is a source that people edit, and not what a build makes or installs."""
    stem = path.with_suffix("")
    generated = path.suffix == ".css" and any(
        Path(f"{stem}{suffix}").exists() for suffix in _PREPROCESSORS
    )
    installed = "node_modules" in path.relative_to(root).parts
    return path.suffix.lower() in (".css", ".html", ".htm") and not (generated or installed)


def files_holding(texts: Sequence[str], root: Path) -> dict[Path, bytes]:
    """For a page from a server: the project's files in which one of its sheets stands verbatim."""
    found = {}
    for path in (each for each in source_files(root) if is_plain(each, root)):
        content = to_text(data := disk.read_file(path))
        if any(_span(text, content) for text in texts):
            found[path] = data
    return found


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


def located(text: str, href: str | None, sources: Mapping[str, bytes]) -> Sheet:
    """The sheet as its file holds it, if one of `sources` does."""
    path = unquote(urlsplit(href or "").path)
    for name in sorted(sources, key=lambda name: not path.endswith(f"/{name}")):
        content = to_text(sources[name])
        span = _span(text, content)
        # A sheet that is part of a larger CSS file is a coincidence.
        if span and not (name.endswith(".css") and content[: span[0]].strip("\ufeff \t\r\n")):
            return sheet_at(name, content, *span)
    return Sheet(path.lstrip("/") or "a generated style", text)


def located_inline(text: str, earlier: int, sources: Mapping[str, bytes]) -> Sheet:
    """A `style` attribute, of which `earlier` ones have the same text."""
    for name, data in sources.items():
        content = to_text(data)
        found = list(re.finditer(rf"""\bstyle\s*=\s*["']({re.escape(text)})["']""", content))
        if earlier < len(found):
            return sheet_at(name, content, *found[earlier].span(1))
    return Sheet("a style attribute", text)


def sheet_at(name: str, content: str, start: int, stop: int) -> Sheet:
    return Sheet(name, content[start:stop], start, content.count("\n", 0, start) + 1)


def _span(text: str, content: str) -> tuple[int, int] | None:
    """The browser hands back the text of a `<style>` with plain line ends."""
    for wanted in (text := text.strip("\ufeff \t\r\n"), text.replace("\n", "\r\n")):
        if wanted and (start := content.find(wanted)) >= 0:
            return start, start + len(wanted)
    return None
