"""Turn whatever a tool or a hook returns into parts."""

import inspect
from collections.abc import AsyncIterable, Awaitable, Iterator
from typing import Any

import msgspec

from solpi.core.content import to_text
from solpi.core.transcript import Image, Part


def parts_of(output: Any) -> Iterator[Part]:
    """Text, parts and images stay what they are, alone or several; other data becomes JSON."""
    if inspect.isawaitable(output) or isinstance(output, AsyncIterable):
        yield from _awaited(output)
    elif isinstance(output, Iterator) or _holds_parts(output):
        for each in output:
            yield from parts_of(each)
    elif output is not None:
        yield _part(output)


def _holds_parts(output: Any) -> bool:
    return isinstance(output, list | tuple) and any(
        isinstance(each, Part | Image) or _is_picture(each) for each in output
    )


def _is_picture(output: Any) -> bool:
    """Pillow's images are known by their protocol for notebooks, so Pillow need not be loaded."""
    return hasattr(output, "_repr_png_") and hasattr(output, "size")


def _part(output: Any) -> Part:
    if isinstance(output, Part):
        if not isinstance(output.text, str) or not isinstance(output.image, Image | None):
            raise TypeError("a Part's text must be a str, and its image a solpi.Image")
        return output
    if isinstance(output, str | bytes):
        return Part(output if isinstance(output, str) else to_text(output))
    if isinstance(output, Image):
        return Part(image=output)
    if _is_picture(output):
        return Part(image=Image(output._repr_png_(), "image/png", *output.size))
    return Part(msgspec.json.encode(output, enc_hook=_as_data).decode())


def _as_data(value: Any) -> Any:
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)


def _awaited(output: Awaitable[Any] | AsyncIterable[Any]) -> Iterator[Part]:
    """In a thread of its own, since the caller's may already be running an event loop."""
    from anyio.from_thread import start_blocking_portal

    async def finish() -> Any:
        if isinstance(output, AsyncIterable):
            return iter([each async for each in output])
        return await output

    with start_blocking_portal() as portal:
        return parts_of(portal.call(finish))
