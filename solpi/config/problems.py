"""What is wrong with a pipeline file, and exactly where."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from solpi.core.errors import InputError


@dataclass(frozen=True, order=True)
class Place:
    file: str
    line: int = 1
    column: int = 1
    source: str = field(default="", compare=False)


@dataclass(frozen=True, order=True)
class Problem:
    place: Place
    message: str
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        at = self.place
        head = f"{at.file}:{at.line}:{at.column}: {self.severity}: {self.message}"
        if not at.source.strip():
            return head
        start = max(0, at.column - 80)
        source, gutter = at.source[start : start + 160].replace("\t", " "), f"  {at.line} | "
        return f"{head}\n{gutter}{source}\n{'| ':>{len(gutter)}}{'^':>{at.column - start}}"


class InvalidPipeline(InputError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))
        super().__init__("\n".join(map(str, self.problems)))
