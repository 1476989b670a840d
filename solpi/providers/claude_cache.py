"""Claude's `cache_control` marks: where they stand, and how long each lasts.

A request may have four, and those that last longer must come first.
"""

import dataclasses
from collections.abc import Sequence

from solpi.core.pricing import Lifetime, Tariff
from solpi.core.transcript import Extent
from solpi.providers.api import Json
from solpi.providers.breakpoints import MOST
from solpi.providers.content import blocks_of

HOUR = Lifetime(3600, write=2)
LIFETIMES = Lifetime(300, write=1.25), HOUR
_KEY = "cache_control"


def ttls(lasting: Extent | None) -> tuple[str, str]:
    """Of the prompt, and of the history."""
    return "1h" if lasting else "5m", "1h" if lasting == "all" else "5m"


def marks_of(body: Json, messages: Sequence[Json]) -> list[Json]:
    """In the order in which they are cached."""
    said = (block for message in messages for block in blocks_of(message["content"]))
    blocks = (*(body.get("tools") or ()), *blocks_of(body.get("system") or []), *said, body)
    return [block[_KEY] for block in blocks if block.get(_KEY)]


def tariff_under(marks: Sequence[Json], tariff: Tariff) -> Tariff:
    """`tariff` for a request with these marks, of which the last holds the history."""
    return for_an_hour(tariff) if marks and marks[-1].get("ttl") == "1h" else tariff


def for_an_hour(tariff: Tariff) -> Tariff:
    return dataclasses.replace(tariff, fixed_terms=tariff.terms.under(HOUR))


def with_lifetimes(body: Json, lasting: Extent) -> Json:
    """The prompt gets a mark if it has none, unless the agent has asked for no cache at all."""
    of_prompt, of_history = ttls(lasting)
    if not (used := len(marks_of(body, body["messages"]))):
        return body
    prompt = {key: blocks_of(body[key]) for key in ("tools", "system") if body.get(key)}
    if prompt and used < MOST and not marks_of(prompt, ()):
        last = [*prompt.values()][-1]
        last[-1] = last[-1] | {_KEY: {"type": "ephemeral"}}
    prompt = {key: [_lasting(b, of_prompt) for b in blocks] for key, blocks in prompt.items()}
    messages = [_lasting(message, of_history) for message in body["messages"]]
    return _lasting(body, of_history) | prompt | {"messages": messages}


def _lasting(holder: Json, ttl: str) -> Json:
    """With its mark, and those within its content, under that lifetime."""
    if isinstance(content := holder.get("content"), list):
        holder = holder | {"content": [_lasting(block, ttl) for block in content]}
    return holder | {_KEY: holder[_KEY] | {"ttl": ttl}} if holder.get(_KEY) else holder


def mark(body: Json, natives: list[list[Json]], breakpoints: Sequence[int]) -> None:
    """Use the marks that the agent leaves free. Each lasts as long as the agent's next one."""
    for count in breakpoints:
        marks = marks_of(body, [message for group in natives for message in group])
        group = next((g for g in reversed(natives[:count]) if g and g[-1]["role"] == "user"), None)
        if group and 0 < len(marks) < MOST and (blocks := blocks_of(group[-1]["content"])):
            place = next(n for n, each in enumerate(natives) if each is group) + 1
            before = marks_of(body | {_KEY: None}, [m for g in natives[:place] for m in g])
            blocks[-1] = {_KEY: marks[min(len(before), len(marks) - 1)]} | blocks[-1]
            group[-1] = group[-1] | {"content": blocks}
