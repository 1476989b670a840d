"""Translate our transcript to pydantic-ai's messages, and its responses back."""

from collections.abc import Iterator, Sequence

from pydantic_ai import messages as ai

from solpi.core.content import shown_text, valid_text
from solpi.core.transcript import Call, Extent, Image, Item, Notice, Reply, Result, Usage, User


def to_messages(
    items: Sequence[Item], breakpoints: Sequence[int] = (), lasting: Extent | None = None
) -> list[ai.ModelMessage]:
    messages: list[ai.ModelMessage] = []
    calls: Iterator[Call] = iter(())
    marked = {_markable(items, count) for count in breakpoints}
    point = ai.CachePoint(ttl="1h" if lasting == "all" else "5m")
    for index, item in enumerate(items):
        if isinstance(item, Reply):
            calls = iter(item.calls)
            if not is_empty(item):  # Providers refuse an empty message, even their own.
                messages.append(_response(item))
            continue
        part = _tool_return(item, next(calls)) if isinstance(item, Result) else _prompt(item)
        earlier = messages.pop().parts if messages and messages[-1].kind == "request" else []
        mark = [ai.UserPromptPart([point])] if index in marked else []
        messages.append(ai.ModelRequest([*earlier, part, *mark]))
    return messages


def is_empty(reply: Reply) -> bool:
    return not (reply.text.strip() or reply.calls)


def _markable(items: Sequence[Item], count: int) -> int:
    """The last of the first `count` items that is on the user's side and ends its results."""
    for index in reversed(range(min(count, len(items) - 1))):
        if not isinstance(items[index], Reply) and not isinstance(items[index + 1], Result):
            return index
    return -1


def _picture(image: Image) -> ai.BinaryContent:
    return ai.BinaryContent(image.data, media_type=image.media_type)


def _prompt(item: Item) -> ai.UserPromptPart:
    assert not isinstance(item, Result)
    pieces: list[str | Image | None] = [item.text]
    if isinstance(item, User):
        pieces += item.images
    elif isinstance(item, Notice):
        pieces += (piece for part in item.parts for piece in (part.shown, part.image))
    content = [p if isinstance(p, str) else _picture(p) for p in pieces if p]
    return ai.UserPromptPart(content if pieces[1:] else item.text)


def _tool_return(result: Result, call: Call) -> ai.ToolReturnPart:
    text = shown_text(result.parts) or "(no output)"
    images = [_picture(part.image) for part in result.parts if part.image]
    # Providers take only text in an error, and a fused edit stands even if its check fails.
    failed = not images and all(part.failed for part in result.parts)
    content = [text, *images] if images else text
    return ai.ToolReturnPart(call.name, content, call.id, outcome="failed" if failed else "success")


def _response(reply: Reply) -> ai.ModelMessage:
    if reply.native is not None:
        return ai.ModelMessagesTypeAdapter.validate_python([reply.native])[0]
    calls = [ai.ToolCallPart(call.name, call.args, call.id) for call in reply.calls]
    return ai.ModelResponse([*([ai.TextPart(reply.text)] if reply.text else []), *calls])


def from_response(response: ai.ModelResponse) -> Reply:
    used = response.usage
    [native] = ai.ModelMessagesTypeAdapter.dump_python([response], mode="json", exclude_none=True)
    calls = (Call(c.tool_call_id, c.tool_name, c.args_as_dict()) for c in response.tool_calls)
    return Reply(
        text=valid_text(response.text or ""),
        calls=tuple(calls),
        usage=Usage(
            used.input_tokens,
            used.cache_read_tokens,
            used.cache_write_tokens,
            used.output_tokens,
            used.cache_write_1h_tokens,
        ),
        thinking_bytes=len(response.thinking or ""),
        cut_off=response.finish_reason == "length",
        native=native,
    )
