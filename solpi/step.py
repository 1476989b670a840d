"""A stage in its place in a pipeline, where its failure cannot stop the session."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from solpi.errors import SolpiError, describe
from solpi.match import When
from solpi.stage import Context, Services, Stage

CORE = "solpi"
"""The name under which the pipeline's own actions are logged."""


@dataclass
class Step:
    id: str
    stage: Stage
    when: When = When()
    guard: bool = False
    matched: int = 0
    """How many parts `when` let through."""

    def lacks(self, services: Services) -> str:
        """The services that the stage needs and the host does not offer."""
        return " or ".join(name for name in self.stage.needs if getattr(services, name) is None)

    @contextmanager
    def isolated(self, hook: str, ctx: Context) -> Iterator[None]:
        """Log what a hook raises, and carry on."""
        try:
            yield
        except Exception as error:
            # A guard's error may quote the very text that it was meant to remove.
            cause = type(error).__name__ if self.guard else describe(error)
            where = "" if isinstance(error, SolpiError) else self._place(error)
            ctx.note(f"{hook} failed{where}: {cause}", problem=True)

    def _place(self, error: Exception) -> str:
        """The last line of the stage's own module on the way to the error."""
        lines = [
            f" at {frame.f_code.co_filename.rpartition('/')[2]}:{line}"
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__") == type(self.stage).__module__
        ]
        return lines[-1] if lines else ""

    @property
    def why_idle(self) -> str:
        if self.when != When() and not self.matched:
            return "no result matched its `when`"
        return self.stage.idle
