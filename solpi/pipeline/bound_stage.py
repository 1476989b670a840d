"""A stage in its place in a pipeline, where its failure cannot stop the session."""

import traceback
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from solpi.core.errors import SolpiError, describe
from solpi.core.match import When
from solpi.session.records import Edited, Note, Record
from solpi.stage import Context, Services, Stage

CORE = "solpi"
"""The name under which the pipeline's own actions are logged."""


@dataclass
class BoundStage:
    id: str
    stage: Stage
    when: When = When()
    guard: bool = False
    matched: int = 0
    """How many parts `when` let through."""
    tools: Collection[str] = ()
    """The names of those that it added."""
    prompted: bool = False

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


def activity(steps: Sequence[BoundStage], records: Sequence[Record]) -> dict[str, list[str]]:
    """For each stage, what it did, or why it did nothing."""
    done: dict[str, Counter[str]] = {step.id: Counter() for step in steps}
    for record in records:
        if isinstance(record, Note):
            done.setdefault(record.stage, Counter())[record.text] += 1
        for stage in record.removed if isinstance(record, Edited) else ():
            done.setdefault(stage, Counter())["rewrote old history"] += 1
    told = {
        stage: [f"{text} (x{count})" if count > 1 else text for text, count in counts.items()]
        for stage, counts in done.items()
    }
    return told | {step.id: _why_idle(step) for step in steps if not told[step.id]}


def _why_idle(step: BoundStage) -> list[str]:
    unmatched = step.when != When() and not step.matched
    reason = "no result matched its `when`" if unmatched else step.stage.idle
    return [*["added to the prompt"] * step.prompted, f"never fired: {reason}"]
