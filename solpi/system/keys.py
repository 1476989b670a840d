"""Keep provider keys out of commands' environment and out of text."""

import os
import re
from collections import deque
from typing import TypeVar

Text = TypeVar("Text", str, bytes | bytearray)

_KEY_NAME = re.compile(
    r"(ANTHROPIC|AZURE_OPENAI|CEREBRAS|CLAUDE_CODE|CODEX|COHERE|DEEPSEEK|FIREWORKS|GEMINI|GOOGLE"
    r"|GROQ|MISTRAL|OPENAI|OPENROUTER|TOGETHER|XAI)_(API_KEY|ADMIN_KEY|O?AUTH_TOKEN)"
)
# Local servers are given placeholders such as "none", and masking those would garble text.
_SHORTEST_KEY = 12
MASK = "[solpi: provider key withheld]"


_forwarded: deque[str] = deque(maxlen=256)


def remember_key(key: str) -> None:
    """Mask this one too. The proxy sees keys that are not in its own environment."""
    if key not in _forwarded:
        _forwarded.append(key)


def keys_in_environment() -> list[str]:
    return [os.environ[name].strip() for name in os.environ if _KEY_NAME.fullmatch(name)]


def known_keys(own: list[str] | None = None) -> list[str]:
    """The longest first. Reading the environment is slow, so a caller may pass its `own`."""
    keys = (*(keys_in_environment() if own is None else own), *_forwarded.copy())
    return sorted((key for key in keys if len(key) >= _SHORTEST_KEY), key=len, reverse=True)


def environment_without_keys() -> dict[str, str]:
    keys = known_keys()
    return {
        name: value
        for name, value in os.environ.items()
        if not _KEY_NAME.fullmatch(name) and value not in keys
    }


def mask_keys(text: Text, keys: list[str] | None = None) -> Text:
    for key in known_keys() if keys is None else keys:
        if isinstance(text, str):
            text = text.replace(key, MASK)
        elif key.encode() in text:
            text = text.replace(key.encode(), MASK.encode())
    return text
