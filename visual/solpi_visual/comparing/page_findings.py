"""What differs between a page and its reference, and the text that a model is shown for it."""

import re
from dataclasses import dataclass

from solpi_visual.comparing.findings import Comparison, Region

MAX_FINDINGS = 12


@dataclass(frozen=True)
class StyleFinding:
    """A declaration, and the value with which the page matches better."""

    selector: str
    property: str
    value: str
    wanted: str
    file: str
    line: int | None
    """None if the rule is in no plain CSS of the project, so that `fit` cannot write it."""
    alternatives: tuple["StyleFinding", ...] = ()
    """Other edits that the picture cannot tell from this one."""

    def __str__(self) -> str:
        old, new = (re.fullmatch(r"(-?[\d.]+)([a-z%]+)", t) for t in (self.value, self.wanted))
        value = old[1] if old and new and old[2] == new[2] else self.value
        selector = self.selector if len(self.selector) <= 120 else f"{self.selector[:120]}…"
        place = f"{self.file}:{self.line}" if self.line else self.file
        others = "".join(f"; or {other}" for other in self.alternatives)
        return f"{selector}: {self.property} {value} -> {self.wanted} ({place}){others}"


@dataclass(frozen=True)
class PageRegion(Region):
    """A difference that no existing value explains."""

    element: str = ""
    detail: str = ""

    def __str__(self) -> str:
        return f"{list(self.bbox)} {self.changes[0]}: {self.detail}"


@dataclass(frozen=True)
class PageComparison(Comparison):
    """Its `regions` are what would be left after the `styles`, in the reference's pixels."""

    regions: tuple[PageRegion, ...] = ()
    styles: tuple[StyleFinding, ...] = ()

    def __str__(self) -> str:
        shown = self.regions[: max(4, MAX_FINDINGS - len(self.styles))]
        lines = [self._heading(), *self.notes, *map(str, self.styles)]
        lines += [f"{number}. {region}" for number, region in enumerate(shown, 1)]
        more = len(self.regions) - len(shown)
        return "\n".join([*lines, *[f"… and {more} smaller."] * bool(more)])

    def _heading(self) -> str:
        if self.verdict == "same":
            return "same: the page matches."
        if self.verdict == "unaligned":
            return "unaligned."
        counts = {"wrong value": len(self.styles), "other difference": len(self.regions)}
        named = (f"{count} {what}{'s' * (count > 1)}" for what, count in counts.items() if count)
        return f"different: {' and '.join(named)}."
