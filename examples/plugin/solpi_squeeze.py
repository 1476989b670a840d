from itertools import groupby
from typing import Annotated

from solpi import Context, Lossless, Part, Stage, doc


class Squeeze(Stage):
    """Count runs of one line instead of repeating it."""

    min_run: Annotated[int, doc("The shortest run to count.", ge=2)] = 3

    def on_result(self, part: Part, ctx: Context) -> Lossless:
        runs = [(line, len(list(run))) for line, run in groupby(part.text.split("\n"))]
        lines = (
            f"{line} (x{n})" if n >= self.min_run else "\n".join([line] * n) for line, n in runs
        )
        return Lossless("\n".join(lines))
