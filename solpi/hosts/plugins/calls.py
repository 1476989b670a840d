"""Show a pipeline an agent's calls and results as they happen, ahead of its history."""

import os
from typing import Any

from solpi.core.errors import Refused
from solpi.core.roles import Vocabulary
from solpi.core.transcript import Call, Item, Notice, Part, Result
from solpi.pipeline.pipeline import Pipeline
from solpi.providers.content import result_of

PROXIED = "SOLPI_PROXIED"


def is_proxied() -> bool:
    """Whether solpi's proxy sees the agent's requests, and so does all that it can do itself."""
    return bool(os.environ.get(PROXIED))


class Calls:
    def __init__(self, pipeline: Pipeline, vocabulary: Vocabulary) -> None:
        self._pipeline, self._vocabulary = pipeline, vocabulary
        self._held: list[Part] = []

    def refusal(self, call: Call) -> str | None:
        try:
            self._pipeline.calls.let_through(self._with_role(call))
        except Refused as refusal:
            return self._pipeline.masked(str(refusal))
        finally:
            self._held += self._pipeline.as_additions(self._pipeline.calls.take_held())
        return None

    def result(self, call: Call, content: Any, failed: bool, last: bool) -> Item:
        """As the model is shown it. The `last` of a reply also gets what follows its calls."""
        pipeline, call = self._pipeline, self._with_role(call)
        result = result_of(call, content, failed, self._vocabulary)
        if is_proxied():
            parts = result.parts
        elif call.name.startswith("mcp__solpi__"):
            parts = tuple(pipeline.guards.result(part)[0] for part in result.parts)  # Ours already.
        else:
            parts = pipeline.process_result(call, result.parts)
        added, self._held = [*self._held, *(pipeline.additions("after_calls") if last else ())], []
        result = result.replace(parts=(*parts, *added))
        if pipeline.ahead is not None and not is_proxied():
            pipeline.ahead[call.id] = result.parts
        return flattened(result)

    def _with_role(self, call: Call) -> Call:
        return self._pipeline.with_role(self._vocabulary.call(call))


def flattened(item: Item) -> Item:
    """With all that the model reads in each part's text. An agent's own text has its exit code."""
    if not isinstance(item, Result | Notice):
        return item
    return item.replace(
        parts=tuple(p.replace(text=p.shown) if p.added_by else p for p in item.parts)
    )
