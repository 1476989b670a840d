"""Read and measure the text of items."""

from solpi.core.content import strings, text_of, to_bytes, to_text, valid_text
from solpi.core.tokens import BYTES_PER_TOKEN, tokens, tokens_of

__all__ = [
    "BYTES_PER_TOKEN",
    "strings",
    "text_of",
    "to_bytes",
    "to_text",
    "tokens",
    "tokens_of",
    "valid_text",
]
