"""Keep provider keys out of commands' environment and out of text."""

import os
import re
from typing import TypeVar

Text = TypeVar("Text", str, bytes | bytearray)

_KEY_NAME = re.compile(
    r"(ANTHROPIC|AZURE_OPENAI|CEREBRAS|CLAUDE_CODE|CODEX|COHERE|DEEPSEEK|FIREWORKS|GEMINI|GOOGLE"
    r"|GROQ|MISTRAL|OPENAI|OPENROUTER|TOGETHER|XAI)_(API_KEY|ADMIN_KEY|O?AUTH_TOKEN)"
)
# Local servers are given placeholders such as "none", and masking those would garble text.
_SHORTEST_KEY = 12
MASK = "[solpi: provider key withheld]"


def environment_without_keys() -> dict[str, str]:
    keys = _keys()
    return {
        name: value
        for name, value in os.environ.items()
        if not _KEY_NAME.fullmatch(name) and value not in keys
    }


def mask_keys(text: Text) -> Text:
    for key in _keys():
        if isinstance(text, str):
            text = text.replace(key, MASK)
        elif key.encode() in text:
            text = text.replace(key.encode(), MASK.encode())
    return text


def _keys() -> list[str]:
    values = (os.environ[name].strip() for name in os.environ if _KEY_NAME.fullmatch(name))
    return sorted((v for v in values if len(v) >= _SHORTEST_KEY), key=len, reverse=True)
