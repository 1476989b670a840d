"""The values in a stylesheet that can be changed, and how each kind is written."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from solpi_visual.pages import notations
from solpi_visual.pages.notations import Rgb

_GRIDS = {
    "px": (4, 2, 1, 0.5, 0.1),
    "%": (100, 10, 5, 1, 0.5, 0.1),
    "fr": (1, 0.5, 0.25, 0.1, 0.05),
    "deg": (45, 15, 5, 1),
    "": (0.5, 0.25, 0.1, 0.05, 0.025, 0.01),
}
_GRIDS |= dict.fromkeys(("pt", "ch", "vw", "vmin", "vmax"), _GRIDS["px"])
UNITS = (*_GRIDS, "rem", "em")
"""Not `vh`, since a picture does not tell the height of the window that it was taken in."""
_BORDER = re.compile(r"(border|outline)(-(top|right|bottom|left))?(-width)?$")
_SIGNED = re.compile(
    r"margin|spacing|indent|shadow|transform|translate|rotate|^(--|top|left|right|bottom|inset)"
)


@dataclass(frozen=True, eq=False)
class Sheet:
    name: str
    text: str = field(repr=False)
    start: int | None = None
    """Where `text` is in the file `name`; None if it is in no file of the project."""
    first_line: int = 1

    @cached_property
    def omits_zeros(self) -> bool:
        """Whether it mostly writes `.5` for `0.5`."""
        return len(re.findall(r"[\s:,(-]\.\d", self.text)) > len(re.findall(r"\b0\.\d", self.text))


@dataclass(frozen=True, eq=False)
class Rule:
    sheet: Sheet
    selector: str
    number: int
    """Its number in the open page."""
    declarations: list["Declaration"] = field(default_factory=list, repr=False)

    def text(self, edits: "Edits") -> str:
        return ";".join(f"{d.name}:{d.text(edits)}{d.priority}" for d in self.declarations)


@dataclass(frozen=True, eq=False)
class Declaration:
    rule: Rule
    name: str
    line: int
    priority: str
    pieces: list["str | Value"] = field(default_factory=list, repr=False)

    @property
    def values(self) -> list["Value"]:
        return [piece for piece in self.pieces if isinstance(piece, Value)]

    def text(self, edits: "Edits") -> str:
        words = (p if isinstance(p, str) else edits.get(p, p.text) for p in self.pieces)
        return "".join(words).strip()


@dataclass(frozen=True, eq=False)
class Value:
    declaration: Declaration
    start: int
    """In its sheet's text."""
    text: str


Edits = Mapping[Value, str]


@dataclass(frozen=True, eq=False)
class Choice(Value):
    options: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Amount(Value):
    amount: float
    unit: str

    def read(self, edits: Edits) -> float:
        return float(edits[self].removesuffix(self.unit)) if self in edits else self.amount

    def written(self, amount: float) -> str:
        if amount == self.amount:
            return self.text
        digits = f"{round(amount, 10) + 0.0:.10f}".rstrip("0").removesuffix(".")
        short = self.text[0] == "." or self.declaration.rule.sheet.omits_zeros
        return (re.sub(r"^(-?)0\.", r"\1.", digits) if short else digits) + self.unit

    def allows(self, amount: float) -> bool:
        return amount >= 0 or self.amount < 0 or bool(_SIGNED.search(self.declaration.name))

    @property
    def is_whole(self) -> bool:
        """The browser rounds a border down to whole pixels."""
        return self.unit == "px" and bool(_BORDER.search(self.declaration.name))

    @property
    def grids(self) -> tuple[float, ...]:
        """The steps in which people write this unit, roundest first."""
        return _GRIDS.get(self.unit, (0.5, 0.25, 0.125, 0.1, 0.05, 0.025, 0.01))

    def roundness(self, amount: float) -> int:
        """0 for the roundest."""
        whole = (abs(amount / grid - round(amount / grid)) < 1e-6 for grid in self.grids)
        return next((rank for rank, fits in enumerate(whole) if fits), len(self.grids))

    def near(self, amount: float, known: Iterable[float]) -> list[float]:
        """Round amounts on both sides of `amount`, and the nearest of those that are `known`."""
        ends = (math.floor, math.ceil)
        round_ones = {round(end(amount / grid) * grid, 6) for grid in self.grids for end in ends}
        nearest = sorted(known, key=lambda each: abs(each - amount))[:2]
        found = sorted(filter(self.allows, round_ones.union(nearest)))
        return [each for each in found if not self.is_whole or each == int(each)]


@dataclass(frozen=True, eq=False)
class Colour(Value):
    """Its text leaves out a function's alpha, which is an `Amount`."""

    rgb: Rgb

    def written(self, rgb: Rgb) -> str:
        if rgb == self.rgb:
            return self.text
        if self.text[0].isdigit() or "(" in self.text:
            return notations.written(self.text, rgb)
        digits = self.text[1:] if self.text[0] == "#" else ""
        alpha = digits[3] * 2 if len(digits) == 4 else digits[6:]
        new = bytes(rgb).hex() + alpha
        sheet = self.declaration.rule.sheet.text
        short = len(digits) in (3, 4) or re.search(r"(?i)#[0-9a-f]{3}\b(?!\s*\{)", sheet)
        new = new[::2] if short and new[::2] == new[1::2] else new
        return f"#{new.upper() if digits.isupper() else new}"
