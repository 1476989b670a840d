"""Guard the text of a request that no item holds: the prompt, reasoning and unread blocks."""

import json
import re
from collections.abc import Callable
from typing import Any

from solpi.core.content import mapped
from solpi.core.transcript import Notice, Part, Reply, Result, User
from solpi.pipeline.guards import Guards
from solpi.providers.api import Json
from solpi.providers.content import call_of
from solpi.providers.wire import Piece

_Mask = Callable[[str], str]
_OPAQUE_KEYS = re.compile(
    r"type|role|name|status|data|signature|(.*_)?id|encrypted_.*|.*_data|image_url"
)
_PROMPT_KEYS = ("system", "instructions", "tools")
_ARGUMENT_KEYS = ("input", "action")


def guarded_prompt(body: Json, guards: Guards) -> Json:
    """`body` itself if nothing in it changes."""
    if not guards.cover("prompt"):
        return body
    mask = guards.masker("prompt")
    prompt = {key: _masked(body[key], mask, "text") for key in _PROMPT_KEYS if key in body}
    return body if all(prompt[key] == body[key] for key in prompt) else body | prompt


def guarded_piece(piece: Piece, guards: Guards) -> Piece:
    """`piece` itself if nothing in it changes."""
    item = piece.item
    if isinstance(item, Reply):
        native = _masked(list(piece.native), guards.masker("reply"))
    elif isinstance(item, Result) and item.parts and item.parts[0].pinned:
        first = item.parts[0]
        native = _masked(
            list(piece.native), lambda text: guards.result(first.replace(text=text))[0].text
        )
    elif isinstance(item, User | Notice):
        native = [_with_unread_masked(message, guards.masker("user")) for message in piece.native]
    else:
        return piece
    return piece if native == list(piece.native) else Piece(item, native)


def guarded_body(body: Any, guards: Guards) -> Any:
    """A request of an API that solpi does not know, in which any text might be a tool's result."""
    return _masked(body, lambda text: guards.result(Part(text, unclassified=True))[0].text)


def _with_unread_masked(message: Json, mask: _Mask) -> Json:
    """Its plain text was guarded as part of the item."""
    if not isinstance(blocks := message.get("content"), list):
        return message if "content" in message else _masked(message, mask)
    return message | {"content": [b if "text" in b else _masked(b, mask) for b in blocks]}


def _masked(value: Any, mask: _Mask, key: str = "") -> Any:
    """Ids, signatures and encoded data stay as they are."""
    if key in _ARGUMENT_KEYS:
        return mapped(value, mask)
    if isinstance(value, list):
        return [_masked(inner, mask, key) for inner in value if not _is_tainted(inner, mask)]
    if isinstance(value, dict) and key not in ("image_url", "cache_control"):
        plain = value.get("type") == "text"
        return {
            k: _masked(v, mask, "text" if plain and k == "data" else k) for k, v in value.items()
        }
    if isinstance(value, str) and key == "arguments":
        args = call_of("", "", value).args
        masked = mapped(args, mask)
        return value if masked == args else json.dumps(masked)
    return mask(value) if isinstance(value, str) and not _OPAQUE_KEYS.fullmatch(key) else value


def _is_tainted(block: Any, mask: _Mask) -> bool:
    """Signed reasoning cannot be masked, only left out."""
    thinking = block.get("thinking") if isinstance(block, dict) else None
    return isinstance(thinking, str) and mask(thinking) != thinking
