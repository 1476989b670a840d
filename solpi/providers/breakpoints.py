"""Find and place cache breakpoints in Responses or Chat Completions messages."""

from collections.abc import Iterable, Iterator, Sequence

from solpi.providers.api import Json

MOST = 4
"""The breakpoints that one request may write."""
_ROLES = ("system", "developer", "user", "tool")
_OUTPUTS = ("function_call_output", "custom_tool_call_output")
_PARTS = ("text", "image_url", "file", "input_text", "input_image", "input_file")


def parts_of(messages: Iterable[Json]) -> Iterator[Json]:
    for message in messages:
        if isinstance(content := message.get("output", message.get("content")), list):
            yield from (part for part in content if isinstance(part, dict))


def marked(messages: Sequence[Json], counts: Iterable[int], mark: Json, kind: str) -> list[Json]:
    """`messages` with the fields of `mark` as near as they can stand after each count of them.

    Only a part can hold them, so plain text becomes a part of that `kind`.
    """
    messages = list(messages)
    for count in counts:
        for index in reversed(range(count)):
            if message := _with_mark(messages[index], mark, kind):
                messages[index] = message
                break
    return messages


def _with_mark(message: Json, mark: Json, kind: str) -> Json | None:
    key = "output" if message.get("type") in _OUTPUTS else "content"
    if (key == "content" and message.get("role") not in _ROLES) or not (parts := message.get(key)):
        return None
    if isinstance(parts, str):
        parts = [{"type": kind, "text": parts}]
    last = parts[-1] if isinstance(parts, list) else None
    if not isinstance(last, dict) or last.get("type") not in _PARTS or last.get("text") == "":
        return None
    return message | {key: [*parts[:-1], mark | last]}
