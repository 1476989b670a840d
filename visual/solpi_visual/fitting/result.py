"""What `fit` found."""

import difflib
from dataclasses import dataclass, field
from pathlib import Path

from solpi.toolkit.text import valid_text
from solpi_visual.comparing.findings import Comparison


@dataclass(frozen=True)
class ObjectError:
    """How many pixels an object is from where the reference shows it; None if it was not found."""

    name: str
    before: float | None
    after: float | None


@dataclass(frozen=True)
class Fit:
    diff: str
    comparison: Comparison
    """Of the fitted scene."""
    notes: tuple[str, ...] = ()
    errors: tuple[ObjectError, ...] = ()
    undetermined: tuple[str, ...] = ()
    blunders: tuple[int, ...] = ()
    """The pairs that contradict the rest and were set aside, counted from 1."""
    paired: tuple[str, ...] = ()
    """The objects that pairs have placed in a photograph."""
    written: bool = False
    text: str = field(default="", repr=False)
    """The scene with its new numbers."""
    files: dict[Path, tuple[bytes, bytes]] = field(default_factory=dict, repr=False)
    """Each file that changes, as it was and as it is to be."""

    @property
    def summary(self) -> str:
        def shown(pixels: float | None) -> str:
            return "?" if pixels is None else f"{pixels:.1f}"

        errors = ", ".join(
            f"{e.name} {shown(e.before)} -> {shown(e.after)}"
            for e in self.errors
            if e.before != e.after
        )
        lines = [f"pixels off: {errors}"] if errors and self.diff else []
        lines += self.notes
        if self.undetermined:
            lines.append(f"undetermined: {'; '.join(self.undetermined)}")
        return "\n".join(lines)

    def __str__(self) -> str:
        parts = [
            self.diff.rstrip("\n") or "Nothing better was found.",
            self.summary,
            str(self.comparison),
        ]
        return "\n".join(filter(None, parts))


def diff_of(old: str, new: str, name: str) -> str:
    before, after = ([f"{row}\n" for row in valid_text(text).split("\n")] for text in (old, new))
    return "".join(difflib.unified_diff(before, after, name, name, n=0))
