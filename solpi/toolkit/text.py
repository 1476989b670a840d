"""Read and measure the text of items, and word an error."""

from solpi.core.content import strings, text_of, to_bytes, to_text, valid_text
from solpi.core.errors import describe, suggest
from solpi.core.tokens import BYTES_PER_TOKEN, tokens, tokens_of

__all__ = [
    "BYTES_PER_TOKEN",
    "describe",
    "strings",
    "suggest",
    "text_of",
    "to_bytes",
    "to_text",
    "tokens",
    "tokens_of",
    "valid_text",
]
