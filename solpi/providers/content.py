"""Read content blocks, which have much the same shape in every API and every agent's transcript."""

import base64
import json
from contextlib import suppress
from functools import lru_cache
from typing import Any

from solpi.core.content import valid_text
from solpi.core.errors import InputError
from solpi.core.roles import Vocabulary
from solpi.core.transcript import Call, Image, Part, Reply, Result


def call_of(id: str, name: str, args: Any) -> Call:
    """Arguments come as an object, as JSON text, or as free text such as a patch."""
    if not isinstance(id, str) or not isinstance(name, str):
        raise TypeError("a call's id and name must be text")
    if isinstance(args, str):
        with suppress(ValueError, RecursionError):
            args = json.loads(args)
    return Call(id, name, args if isinstance(args, dict) else {"input": args})


def result_of(call: Call, content: Any, failed: bool, vocabulary: Vocabulary) -> Result:
    first = Part(text_in(content), failed=failed, pinned=_has_unread(content))
    images = (Part(image=piece) for piece in pieces_of(content) if isinstance(piece, Image))
    return vocabulary.result(call, Result(call.id, (first, *images)))


def text_in(content: Any) -> str:
    return "\n".join(piece for piece in pieces_of(content) if isinstance(piece, str))


def with_text(reply: Reply, text: str) -> Reply:
    return reply.replace(text="\n".join(filter(None, [reply.text, valid_text(text)])))


def _has_unread(content: Any) -> bool:
    """Whether it holds blocks, such as documents, that solpi could not store or give back."""
    blocks = content if isinstance(content, list) else [content]
    return any(isinstance(b, dict) and "text" not in b and not inline_image(b) for b in blocks)


@lru_cache(128)
def image_of(encoded: str) -> Image:
    """From base64 or a data URL. One that cannot be read is taken for a screenshot."""
    from solpi.system.images import identify

    try:
        return identify(base64.b64decode(encoded.rpartition(",")[2]))
    except (InputError, ValueError):
        return Image(encoded.encode(errors="replace"), "application/octet-stream", 1024, 768)


def pieces_of(content: Any) -> list[str | Image]:
    """The texts and images of a content field, in any of the formats."""
    pieces: list[str | Image] = []
    for block in content if isinstance(content, list) else [content or ""]:
        if not isinstance(block, dict):
            pieces.append(valid_text(str(block)))
        elif isinstance(block.get("text"), str):
            pieces.append(valid_text(block["text"]))
        else:
            pieces += map(image_of, filter(None, [inline_image(block)]))
    return pieces


def inline_image(block: dict[str, Any]) -> str | None:
    """The base64 of an image block that holds its picture, and does not just name it."""
    source = block.get("source") or block.get("image_url") or block
    if "image" not in str(block.get("type")):
        return None
    if isinstance(source, dict):
        if isinstance(source.get("data"), str):
            return str(source["data"])
        source = source.get("url")
    return source if isinstance(source, str) and source.startswith("data:") else None


def encoded(image: Image) -> str:
    return base64.b64encode(image.data).decode()


def blocks_of(content: Any) -> list[dict[str, Any]]:
    """Plain text stands for one block."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)
