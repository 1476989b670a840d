"""Compare a page with its reference by solving it: each finding was tried, and seen to help."""

import hashlib
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import msgspec
from PIL.Image import Image as Picture

import solpi
from solpi import InputError
from solpi.toolkit import disk
from solpi.toolkit.errors import suggest
from solpi.toolkit.images import flatten
from solpi_visual.comparing.leftovers import Leftovers
from solpi_visual.comparing.page_findings import PageComparison, StyleFinding
from solpi_visual.imaging import drawing
from solpi_visual.imaging.geometry import Box, Size
from solpi_visual.imaging.sources import Name, Source
from solpi_visual.pages.calibration import first_look
from solpi_visual.pages.fidelity import Fidelity
from solpi_visual.pages.looks import Look
from solpi_visual.pages.page_map import PageMap
from solpi_visual.pages.solver import Solver
from solpi_visual.pages.values import Declaration, Edits, Value

_SECONDS, _MIN_FOUND, _ALTERNATIVES = 60, 0.25, 2
_FIDELITY_NOTES = {
    Fidelity.FOREIGN: [
        "The reference is compressed or from another rasteriser, so 2 px do not count."
    ],
    Fidelity.COMPRESSED: ["The reference is compressed, so slight colours do not count."],
}


@dataclass(frozen=True)
class Replacement:
    file: str
    start: int
    stop: int
    text: str


@dataclass(frozen=True)
class Solution:
    comparison: PageComparison
    replacements: tuple[Replacement, ...] = ()
    error: float = 0
    """The comparison's, once the replacements are made."""
    ratio: float | None = None
    """Set if the page must first be loaded at this pixel ratio."""


class ByStyle:
    """A page comparison's `result`, and a `picture` of it."""

    def __init__(
        self,
        page: PageMap,
        reference: Name,
        pictures: tuple[Picture, Picture],
        sensitivity: float,
        ignore: Sequence[Box],
    ) -> None:
        self._pictures = wanted, actual = pictures
        if wanted.size == actual.size and wanted.tobytes() == actual.tobytes():
            self.result = PageComparison("same", actual.size, wanted.size)
        else:
            found = solve(page, reference, _SECONDS, sensitivity=sensitivity, ignore=ignore)
            self.result = replace(found.comparison, size=actual.size)

    def picture(self) -> Picture:
        wanted, actual = (flatten(picture, "white") for picture in self._pictures)
        boxes = [region.bbox for region in self.result.regions[:8]]
        panels = ("reference", drawing.numbered(wanted, boxes, 2)), ("render", actual)
        return drawing.sheet(panels, 2)


def solve(
    page: PageMap,
    reference: Name,
    seconds: float,
    *,
    free: Sequence[str] = (),
    sensitivity: float = 1,
    ignore: Sequence[Box] = (),
    say: Callable[[str], None] = lambda step: None,
) -> Solution:
    """The result is cached, so that a `fit` after a `compare` takes no time."""
    inputs = (
        page.url,
        float(page.window.ratio),
        page.responses,
        page.sources,
        Source.of(reference).key,
    )
    key = solpi.__version__, inputs, free, float(sensitivity), ignore
    name = hashlib.sha256(msgspec.msgpack.encode(key, order="deterministic")).hexdigest()
    path, deadline = disk.state_folder("cache", "pages") / name, time.monotonic() + seconds
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=Solution)
    with first_look(page, reference, ignore) as first:
        size = Source.of(reference).picture().size
        if first.viewer.page.lacks_files:
            return _after_loading(size, first.viewer.page.tab.window.ratio)
        solver = Solver(first, _chosen(first.viewer.page.values, free), deadline, say)
        finished = first.share_found < _MIN_FOUND / 2 or solver.solve()
        late = [] if finished else [f"The time of {seconds:g} s ran out; there may be more."]
        solution = _solution(solver, size, sensitivity, [*page.problems, *late])
    if finished:
        disk.write_file(path, msgspec.json.encode(solution))
    return solution


def _after_loading(size: Size, ratio: float) -> Solution:
    options = "--size {}x{} --pixel-ratio {:g}".format(*size, ratio)
    note = f"In the reference's window the page loads other files. Render it with {options}."
    return Solution(PageComparison("unaligned", size, size, notes=(note,)), ratio=ratio)


def _chosen(values: list[Value], free: Sequence[str]) -> list[Value]:
    def names(value: Value) -> set[str]:
        rule, name = value.declaration.rule, value.declaration.name
        selectors = {rule.selector, *(each.strip() for each in rule.selector.split(","))}
        return {name, rule.sheet.name, *selectors, *(f"{each}:{name}" for each in selectors)}

    chosen = dict.fromkeys([] if free else values)
    for pattern in free:
        matching = [
            v for v in values if any(n == pattern or fnmatchcase(n, pattern) for n in names(v))
        ]
        if not matching:
            known = {name for value in values for name in names(value)}
            raise InputError(
                f"no selector, property or file is {pattern!r}; {suggest(pattern, known)}"
            )
        chosen |= dict.fromkeys(matching)
    return list(chosen)


def _solution(solver: Solver, size: Size, sensitivity: float, notes: list[str]) -> Solution:
    look, error = solver.look, round(solver.first.loss, 1)
    notes += _window_note(look)
    if look.share_found < _MIN_FOUND:
        notes.insert(0, "Little of the page's text is in the reference. Match that first.")
        unaligned = PageComparison("unaligned", size, size, error=error, notes=tuple(notes))
        return Solution(unaligned, error=error)
    ordered = sorted(look.edits, key=lambda v: (v.declaration.rule.sheet.name, v.declaration.line))
    styles = tuple(
        _with_rivals(each, solver) for each in dict.fromkeys(v.declaration for v in ordered)
    )
    regions = tuple(Leftovers(look, sensitivity).regions())
    comparison = PageComparison(
        "different" if styles or regions else "same",
        size,
        size,
        regions,
        error=error,
        notes=tuple(notes),
        styles=styles,
    )
    replacements = (
        Replacement(sheet.name, start := sheet.start + v.start, start + len(v.text), look.edits[v])
        for v in ordered
        if (sheet := v.declaration.rule.sheet).start is not None
    )
    return Solution(comparison, tuple(replacements), round(look.loss, 1))


def _window_note(look: Look) -> list[str]:
    window = look.viewer.page.tab.window
    scale = (
        f"The reference is {window.width} CSS pixels wide, at a pixel ratio of {window.ratio:g}."
    )
    return [scale] * (window.ratio != 1) + _FIDELITY_NOTES.get(look.fidelity, [])


def _with_rivals(declaration: Declaration, solver: Solver) -> StyleFinding:
    rivals = [rival for value in declaration.values for rival in solver.rivals.get(value, ())]
    others = (_finding(v.declaration, edit) for edit in rivals[:_ALTERNATIVES] for v in edit)
    return replace(_finding(declaration, solver.look.edits), alternatives=tuple(others))


def _finding(declaration: Declaration, edits: Edits) -> StyleFinding:
    rule, old, new = declaration.rule, declaration.text({}), declaration.text(edits)
    line = None if rule.sheet.start is None else declaration.line
    old, new = (" ".join(text.split()) for text in (old, new))
    return StyleFinding(rule.selector, declaration.name, old, new, rule.sheet.name, line)
