"""Turn whatever a tool or a hook returns into parts."""

import atexit
import inspect
from collections.abc import AsyncIterable, Awaitable, Iterator
from contextlib import ExitStack
from functools import cache
from typing import TYPE_CHECKING, Any

import msgspec

from solpi.core.content import mapped, to_text, valid_text
from solpi.core.transcript import Image, Part

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal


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
        return _storable(output)
    if isinstance(output, str | bytes):
        return Part(output if isinstance(output, str) else to_text(output))
    if isinstance(output, Image):
        return Part(image=output)
    if _is_picture(output):
        return Part(image=Image(output._repr_png_(), "image/png", *output.size))
    return Part(msgspec.json.encode(output, enc_hook=_as_data).decode())


def _storable(part: Part) -> Part:
    """A field of the wrong type would be logged, and then keep the session from opening."""
    try:
        details = msgspec.json.decode(msgspec.json.encode(mapped(part.details, valid_text)))
        return msgspec.convert(msgspec.structs.asdict(part) | {"details": details}, Part)
    except (msgspec.ValidationError, TypeError) as error:
        raise TypeError(f"a Part is not valid: {error}") from None


def _as_data(value: Any) -> Any:
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)


def _awaited(output: Awaitable[Any] | AsyncIterable[Any]) -> Iterator[Part]:
    async def finish() -> Any:
        if isinstance(output, AsyncIterable):
            return iter([each async for each in output])
        return await output

    return parts_of(_event_loop().call(finish))


@cache
def _event_loop() -> "BlockingPortal":
    """One for all calls, so a tool can keep a connection; not the caller's, which may be busy."""
    from anyio.from_thread import start_blocking_portal

    atexit.register((stack := ExitStack()).close)
    return stack.enter_context(start_blocking_portal())
