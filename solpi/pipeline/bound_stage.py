"""A stage in its place in a pipeline, where its failure cannot stop the session."""

import traceback
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

from solpi.core.content import valid_text
from solpi.core.errors import SolpiError, Unavailable, describe
from solpi.core.match import When
from solpi.core.outputs import parts_of
from solpi.core.transcript import Part
from solpi.session.records import Note
from solpi.stage import Context, PipelineAccess, Services, Stage

CORE = "solpi"
"""The name under which the pipeline's own actions are logged."""


@dataclass
class BoundStage:
    id: str
    stage: Stage
    when: When = When()
    guard: bool = False
    ctx: Context = field(init=False)
    matched: int = 0
    """How many parts `when` let through."""
    tools: Collection[str] = ()
    """The names of the tools that it added."""
    prompted: bool = False
    has_added: bool = False

    def bind(self, pipeline: PipelineAccess) -> Self:
        self.ctx, self._pipeline = Context(self.id, self.when.matches, pipeline), pipeline
        return self

    def note(self, text: str, **fields: Any) -> None:
        self._pipeline.log(Note(self.id, valid_text(text), **fields))

    def added(self, output: object) -> Iterator[Part]:
        """The parts that a hook returned, marked as this stage's."""
        for part in parts_of(iter(output) if isinstance(output, list | tuple) else output or None):
            self.has_added = True
            yield part.replace(tool=part.tool or self.id, added_by=self.id)

    def lacks(self, services: Services) -> list[str]:
        """The services that the stage needs and the host does not offer."""
        return [name for name in self.stage.needs if getattr(services, name) is None]

    @contextmanager
    def isolated(self, hook: str) -> Iterator[None]:
        """Log what a hook raises, and carry on."""
        try:
            yield
        except Exception as error:
            # A guard's error may quote the very text that it was meant to remove.
            cause = type(error).__name__ if self.guard else describe(error)
            where = "" if isinstance(error, SolpiError) else self._place(error)
            kind = "service_missing" if isinstance(error, Unavailable) else None
            self.note(f"{hook} failed{where}: {cause}", problem=True, kind=kind)

    def _place(self, error: Exception) -> str:
        """The last line of the stage's own module on the way to the error."""
        lines = [
            f" at {frame.f_code.co_filename.rpartition('/')[2]}:{line}"
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__") == type(self.stage).__module__
        ]
        return lines[-1] if lines else ""
