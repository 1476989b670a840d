"""A recorded page, opened again with no network, in which values can be tried."""

import base64
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import cv2
import numpy as np

from solpi.toolkit.text import to_text
from solpi_visual.imaging.arrays import Array
from solpi_visual.imaging.geometry import Box
from solpi_visual.pages import css, project
from solpi_visual.pages.marks import Marks
from solpi_visual.pages.notations import Rgb
from solpi_visual.pages.origins import Origins
from solpi_visual.pages.page_map import PageMap, Response, Window
from solpi_visual.pages.tab import Tab
from solpi_visual.pages.values import Edits, Rule, Sheet, Value

_TIMEOUT = 120
_NUMBERS_A_CALL = 2_000_000


@contextmanager
def opened(page: PageMap, window: Window) -> Iterator["LivePage"]:
    with Tab(window, _TIMEOUT, offline=True) as tab:
        live = LivePage(tab, page)
        tab.open(page.url, live.answer)
        tab.open_shadow_roots()
        yield live


class LivePage:
    def __init__(self, tab: Tab, page: PageMap) -> None:
        self.tab, self._page = tab, page
        self._sheets: list[Sheet] = []
        self.lacks_files = False
        """Whether it wants files, such as sharper images, that its recording's window did not."""

    def answer(self, url: str) -> Response:
        now, then = self.tab.window, self._page.window
        other = (now.width, now.ratio) != (then.width, then.ratio)
        self.lacks_files |= other and url not in self._page.responses and "favicon" not in url
        return self._page.responses.get(url, project.NOT_FOUND)

    @cached_property
    def values(self) -> list[Value]:
        """Of the rules that apply in the present window."""
        rules = list(self._rules())
        self.tab.call("define", {rule.number: rule.text({}) for rule in rules})
        declarations = (each for rule in rules for each in rule.declarations)
        return [value for declaration in declarations for value in declaration.values]

    @cached_property
    def palette(self) -> set[Rgb]:
        written = (rgb for sheet in self._sheets for rgb in css.colours_in(sheet.text))
        return {(0, 0, 0), (255, 255, 255), *written}

    @cached_property
    def amounts(self) -> dict[str, list[float]]:
        """By unit, all that the sheets use anywhere."""
        found: dict[str, list[float]] = {}
        for unit, amount in (pair for sheet in self._sheets for pair in css.amounts_in(sheet.text)):
            found.setdefault(unit, []).append(amount)
        return found

    def _rules(self) -> Iterator[Rule]:
        styles, origins = self.tab.call("styles"), Origins(self._page.sources, self._page.url)
        for index, (href, text) in enumerate(styles["sheets"]):
            loaded = self._page.responses.get(href)
            sheet = origins.sheet(
                _css(loaded.body) if loaded else text, href.removeprefix(self._page.root)
            )
            self._sheets.append(sheet)
            parsed = css.Parsed(sheet)
            numbers = self.tab.call("pair", index, [selector for selector, _ in parsed.blocks])
            for block, number in zip(parsed.blocks, numbers, strict=True):
                if number is not None:
                    yield parsed.rule(*block, number)
        for name, text, number in styles["inline"]:
            parsed = css.Parsed(origins.attribute(text), inline=True)
            yield parsed.rule(f"{name}[style]", parsed.blocks[0][1], number)

    def survey(self, limit: int) -> Marks:
        """What can be seen above the row `limit`. Later calls count in these marks."""
        found = self.tab.call("survey", limit)
        return Marks.of(found["marks"], found["names"], self.tab.call("outlines"))

    def layouts(self, trials: Sequence[Edits], marks: Array) -> Array:
        """For each trial and mark: left, top, right, bottom, and the widths of four borders."""
        step, found = max(1, _NUMBERS_A_CALL // (8 * len(marks) + 1)), []
        for first in range(0, len(trials), step):
            texts = [_texts(edits) for edits in trials[first : first + step]]
            found.append(base64.b64decode(self.tab.call("layouts", texts, marks.tolist())))
        return np.frombuffer(b"".join(found), np.float32).reshape(len(trials), len(marks), 8)

    def hidden(self) -> set[int]:
        """The marks that are covered or cut off, with the edits that were last shown."""
        return set(self.tab.call("hidden"))

    def repainted(
        self, edits: Edits, trials: Sequence[Edits], elements: Sequence[int]
    ) -> list[list[tuple[int, str]]]:
        """For each trial, which parts of `elements` it paints otherwise than `edits` do."""
        texts = [_texts(trial) for trial in trials]
        found = self.tab.call("repainted", _texts(edits), texts, list(elements))
        return [[(element, part) for element, part in parts] for parts in found]

    def picture(self, edits: Edits, box: Box) -> Array:
        """In CSS pixels."""
        self.tab.call("show", _texts(edits))
        data = np.frombuffer(self.tab.screenshot(box), np.uint8)
        pixels = cv2.imdecode(data, cv2.IMREAD_COLOR_RGB)
        assert pixels is not None
        return cv2.resize(pixels, (box[2] - box[0], box[3] - box[1]), interpolation=cv2.INTER_AREA)


def _css(data: bytes) -> str:
    """A sheet in UTF-16 then matches no file's bytes, so its values are listed and not written."""
    return (
        data.decode("utf-16", "replace")
        if data[:2] in (b"\xff\xfe", b"\xfe\xff")
        else to_text(data)
    )


def _texts(edits: Edits) -> dict[int, str]:
    return {rule.number: rule.text(edits) for rule in {v.declaration.rule for v in edits}}
