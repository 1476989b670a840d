"""Find the window in which a reference was taken, so that no style is blamed for the window."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import cv2
import numpy as np

from solpi.toolkit.images import flatten
from solpi_visual.imaging.arrays import Array, size_of_array
from solpi_visual.imaging.geometry import Box
from solpi_visual.imaging.sources import Name, load_srgb
from solpi_visual.pages import live, windows
from solpi_visual.pages.looks import Look, Viewer
from solpi_visual.pages.page_map import PageMap

_ENOUGH_FOUND, _MUCH = 0.4, 10_000
_SCROLLBARS = 17, 16, 15, 14, 12
_WIDTHS = range(300, 2600)
_TOP = 1.2
"""The pixel ratio is judged on the top of the reference, this many times as tall as wide."""


@contextmanager
def first_look(page: PageMap, reference: Name, ignore: Sequence[Box] = ()) -> Iterator[Look]:
    """The page as it is, in the window that best explains `reference`."""
    pixels = np.asarray(flatten(load_srgb(reference), "white"))
    size = windows.size_of(reference)
    rendered_for_it = abs(page.window.width * page.window.ratio - size[0]) < 2
    window = windows.for_size(size, page.window.ratio if rendered_for_it else None)
    with live.opened(page, window) as opened:
        look = _look(opened, pixels, ignore)
        if look.share_found >= _ENOUGH_FOUND:
            yield _calibrated(look)
            return
        ratio = _best_ratio(opened, pixels) or window.ratio
    # A tab draws text otherwise once its pixel ratio has been changed.
    with live.opened(page, windows.for_size(size, ratio)) as opened:
        yield _calibrated(_look(opened, pixels, ignore))


def _look(opened: live.LivePage, pixels: Array, ignore: Sequence[Box] = ()) -> Look:
    width = opened.tab.window.width
    scale = width / pixels.shape[1]
    shape = width, max(1, round(len(pixels) * scale))
    small = cv2.resize(pixels, shape, interpolation=cv2.INTER_AREA)
    return Look(Viewer(opened, small, [scaled(box, scale) for box in ignore]), {})


def _best_ratio(opened: live.LivePage, pixels: Array) -> float | None:
    size, shares = size_of_array(pixels), {}
    for ratio in (each for each in windows.RATIOS if round(size[0] / each) in _WIDTHS):
        opened.tab.resize(windows.for_size(size, ratio))
        shares[ratio] = _look(opened, pixels[: round(size[0] * _TOP)]).share_found
    return max(
        (r for r in shares if shares[r] > _ENOUGH_FOUND), key=shares.__getitem__, default=None
    )


def _calibrated(look: Look) -> Look:
    return _in_a_tall_window(_with_height(_with_hinting(_without_scrollbar(look))))


def _in_a_tall_window(look: Look) -> Look:
    """Some tools show a whole page by making the window as tall, and a sidebar grows with it."""
    viewer, tab = look.viewer, look.viewer.page.tab
    first = tab.window
    if len(viewer.reference) <= first.height or look.differing < _MUCH:
        return look
    tab.resize(replace(first, height=len(viewer.reference)))
    grows = not np.array_equal(viewer.layout({}), look.layout)
    if grows and (other := Look(viewer, {})).loss < look.loss / 2:
        return other
    tab.resize(first)
    return look


def _without_scrollbar(look: Look) -> Look:
    """A grey strip down the right takes room from the page."""
    viewer, tab = look.viewer, look.viewer.page.tab
    wanted, own = viewer.reference, look.render[: len(viewer.reference)]
    for width in _SCROLLBARS if tab.window.width > 100 else ():
        grey = np.ptp(wanted[:, -width // 2], axis=1).max() < 12
        if grey and _step(wanted, -width) > 0.8 > 2 * _step(own, -width) and _is_bar(wanted, width):
            tab.resize(replace(tab.window, width=tab.window.width - width))
            return Look(Viewer(viewer.page, viewer.reference[:, :-width].copy(), viewer.ignore), {})
    return look


def _step(picture: Array, column: int) -> float:
    """The share of the rows in which `column` differs from the one before."""
    return float((np.ptp(picture[:, [column - 1, column]], axis=1).max(axis=1) > 1).mean())


def _is_bar(picture: Array, width: int) -> bool:
    """Firefox leaves the strip blank. A margin, unlike that, is on the left too."""
    has_thumb = np.ptp(picture[:, -width // 2, 0]) > 12
    return bool(has_thumb or _step(picture, width) < 0.8)


def pixel_ratio(page: PageMap, reference: Name) -> float:
    with first_look(page, reference) as look:
        return look.viewer.page.tab.window.ratio


def scaled(box: Box, factor: float) -> Box:
    left, top, right, bottom = (round(side * factor) for side in box)
    return left, top, right, bottom


def _with_hinting(look: Look) -> Look:
    """Linux rounds each glyph's width to whole pixels. A Mac or a design tool does not."""
    if look.precise:
        return look
    look.viewer.page.tab.call("hintText", False)
    other = Look(look.viewer, {})
    if other.likeness > look.likeness:
        return other
    look.viewer.page.tab.call("hintText", True)
    return look


def _with_height(look: Look) -> Look:
    """A page that fills its window was taller or shorter in a window of another height."""
    tab, gaps = look.viewer.page.tab, look.gaps
    first = tab.window

    def errors(height: int) -> np.ndarray:
        tab.resize(replace(first, height=height))
        return np.asarray(gaps.errors(look.viewer.page.layouts([{}], gaps.marks))[0])

    costs = {first.height: look.cost - 0.5}
    if look.cost > 0.5:
        for step in (-200, 400):
            slopes = (errors(max(1, first.height + step)) - look.errors) / step
            if not slopes.any():
                continue
            free = max(200, first.height + round(gaps.best_step(look.errors, slopes)[1]))
            # Any height can close one gap, so an unusual one must close more.
            costs[free] = float(gaps.costs(errors(free)).sum()) + 1
            costs |= {
                h: float(gaps.costs(errors(h)).sum()) for h in set(windows.HEIGHTS) - {first.height}
            }
    tab.resize(replace(first, height=min(costs, key=costs.__getitem__)))
    # One false match can ask for another height, so the pixels must agree.
    if tab.window != first and (other := Look(look.viewer, {})).loss < look.loss:
        return other
    tab.resize(first)
    return look
