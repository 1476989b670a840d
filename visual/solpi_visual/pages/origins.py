"""Find the place in the project's files that a style came from. In doubt, find none."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

from solpi.toolkit import disk
from solpi.toolkit.text import to_text
from solpi_visual.pages.project import ORIGIN, source_files
from solpi_visual.pages.values import Sheet

Span = tuple[int, int]
_INERT = ("template", "noscript", "textarea", "title")
_STYLE_ATTRIBUTE = re.compile(r"""(?is)\sstyle\s*=\s*(["'])(.*?)\1""")


class Origins:
    """Ask in the document's order: the second of two equal styles is the second in its file."""

    def __init__(self, sources: Mapping[str, bytes], page_url: str) -> None:
        self._texts = {name: to_text(data) for name, data in sources.items()}
        self._markup = {n: _Styles(t) for n, t in self._texts.items() if not _is_css(n)}
        self._page_url = page_url
        self._seen: Counter[tuple[bool, str]] = Counter()

    def sheet(self, text: str, url: str) -> Sheet:
        """`url` is empty for a `<style>`, which a script may also have filled from a file."""
        if not url and (found := self._in_markup(text, inline=False)):
            return found
        wanted = _plain(text)
        if not url and (found := self._in_template(wanted)):
            return found
        files = [n for n, own in self._texts.items() if _is_css(n) and _plain(own) == wanted]
        if len(names := _likeliest(files, url)) == 1:
            own = self._texts[names[0]]
            return self._at(names[0], (own.startswith("\ufeff"), len(own)))
        return Sheet(" or ".join(names) or _path(url) or "a generated style", text)

    def attribute(self, text: str) -> Sheet:
        return self._in_markup(text, inline=True) or Sheet("a style attribute", text)

    def _in_markup(self, text: str, inline: bool) -> Sheet | None:
        earlier = self._seen[inline, _plain(text)]
        self._seen[inline, _plain(text)] += 1
        spans = {
            n: styles.places.get((inline, _plain(text)), []) for n, styles in self._markup.items()
        }
        names = _likeliest([name for name in spans if earlier < len(spans[name])], self._page_url)
        return self._at(names[0], spans[names[0]][earlier]) if len(names) == 1 else None

    def _in_template(self, text: str) -> Sheet | None:
        """A component's styles, of which each of its shadow roots has a copy."""
        places = [(n, at) for n, own in self._markup.items() for at in own.templates.get(text, ())]
        is_live = any((False, text) in own.places for own in self._markup.values())
        return self._at(*places[0]) if len(places) == 1 and not is_live else None

    def _at(self, name: str, span: Span) -> Sheet:
        text, start = self._texts[name], int(span[0])
        return Sheet(name, text[start : span[1]], start, text.count("\n", 0, start) + 1)


class _Styles(HTMLParser):
    """Where a page's live `<style>` elements and `style` attributes are, by their text."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.places: dict[tuple[bool, str], list[Span]] = {}
        self.templates: dict[str, list[Span]] = {}
        self._html = html
        self._inert: list[str] = []
        self._lines = [0, *(end.end() for end in re.finditer("\n", html))]
        self._style: int | None = None
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: object) -> None:
        start, text = self._offset(), self.get_starttag_text() or ""
        if found := _STYLE_ATTRIBUTE.search(text):
            self._add(True, start + found.start(2), start + found.end(2))
        self._inert += [tag] * (tag in _INERT)
        self._style = start + len(text) if tag == "style" else None

    def handle_endtag(self, tag: str) -> None:
        if tag == "style" and self._style is not None:
            self._add(False, self._style, self._offset())
        self._inert, self._style = self._inert[: -1 if tag in _INERT else None], None

    def _offset(self) -> int:
        line, column = self.getpos()
        return self._lines[line - 1] + column

    def _add(self, inline: bool, start: int, stop: int) -> None:
        text = _plain(self._html[start:stop])
        if not self._inert:
            self.places.setdefault((inline, text), []).append((start, stop))
        elif not inline and set(self._inert) == {"template"}:
            self.templates.setdefault(text, []).append((start, stop))


def files_holding(texts: Sequence[str], root: Path) -> Iterator[tuple[Path, bytes]]:
    """For a page from a server: the project's files in which one of its sheets stands verbatim."""
    wanted = list(filter(None, map(_plain, texts)))
    for path in source_files(root):
        if path.suffix.lower() in (".css", ".html", ".htm"):
            content = _plain(to_text(data := disk.read_file(path)))
            if any(text in content for text in wanted):
                yield path, data


def _likeliest(names: list[str], url: str) -> list[str]:
    """Of files with the same text, those whose paths end as `url` does."""
    path = _path(url) + "index.html" * url.endswith("/")
    if url.startswith(ORIGIN) and path in names:
        return [path]
    return [name for name in names if path and f"/{name}".endswith(f"/{path}")] or names


def _is_css(name: str) -> bool:
    return name.lower().endswith(".css")


def _path(url: str) -> str:
    return unquote(urlsplit(url).path).lstrip("/")


def _plain(text: str) -> str:
    """The browser hands text back with plain line ends."""
    return text.replace("\r\n", "\n").strip("\ufeff \t\n")
