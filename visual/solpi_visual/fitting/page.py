"""Fit a page: write the values that its comparison found back into its own files."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from solpi.toolkit.text import to_bytes, to_text
from solpi_visual.comparing.by_style import Replacement, Solution, solve
from solpi_visual.comparing.page_findings import PageComparison
from solpi_visual.fitting.result import Fit, diff_of
from solpi_visual.imaging.sources import Name
from solpi_visual.pages import windows
from solpi_visual.pages.renderer import Html

_BY_HAND = "These rules are not plain CSS of this project, so change them at their source:"
_LONG_LINE = 300


def fit_page(
    renderer: Html, reference: Name, free: Sequence[str], seconds: float, say: Callable[[str], None]
) -> Fit:
    page = renderer.record(renderer.read(), windows.size_of(reference))
    solution = solve(page, reference, seconds, free=free, say=say)
    if solution.ratio:
        renderer.pixel_ratio = solution.ratio
        page = renderer.record(renderer.read(), windows.size_of(reference))
        solution = solve(page, reference, seconds, free=free, say=say)
    files, diffs = {}, []
    for name in dict.fromkeys(each.file for each in solution.replacements):
        old = to_text(page.sources[name])
        new = _replaced(old, [each for each in solution.replacements if each.file == name])
        files[Path(page.root, name)] = page.sources[name], to_bytes(new)
        diffs.append(diff_of(_by_rule(old), _by_rule(new), name))
    styles = solution.comparison.styles
    doubts = [
        f"the picture cannot tell: {each}" for each in styles if each.line and each.alternatives
    ]
    left = _left(solution)
    notes = *doubts, *[_BY_HAND] * bool(left.styles)
    return Fit("".join(diffs), left, notes, by_hand=bool(left.styles), files=files)


def _replaced(text: str, replacements: list[Replacement]) -> str:
    """A sheet that is loaded twice gives the same place twice."""
    for start, each in sorted({each.start: each for each in replacements}.items(), reverse=True):
        text = text[:start] + each.text + text[each.stop :]
    return text


def _by_rule(text: str) -> str:
    """A minified sheet is one line, which no diff should show whole."""
    rows = text.split("\n")
    return "\n".join(row.replace("}", "}\n") if len(row) > _LONG_LINE else row for row in rows)


def _left(solution: Solution) -> PageComparison:
    """The comparison of the page with its new values."""
    before = solution.comparison
    styles = tuple(each for each in before.styles if not each.line)
    mended = before.verdict == "different" and not (styles or before.regions)
    return replace(
        before, verdict="same" if mended else before.verdict, styles=styles, error=solution.error
    )
