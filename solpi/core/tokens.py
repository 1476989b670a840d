"""Estimate how many tokens a text, an image or an item takes."""

from collections.abc import Sequence

from solpi.core.content import contents, to_bytes
from solpi.core.sight import Sight, fitted
from solpi.core.transcript import Content, Image, Item, Reply

BYTES_PER_TOKEN = 3.0
"""Between the 2.6 and the 3.4 of common tokenizers. Reported usage corrects it in each session."""
_SHARPEST = Sight(2576, patches=4784)
"""An image that another agent sent, unscaled, counts as the sharpest-eyed models see it."""


def tokens(content: Content) -> float:
    if isinstance(content, Image):
        return _SHARPEST.patches_in(*fitted(content.width, content.height, [_SHARPEST]))
    return len(content if content.isascii() else to_bytes(content)) / BYTES_PER_TOKEN


def tokens_of(items: Sequence[Item]) -> float:
    size = sum(map(tokens, contents(items)))
    for item in items:
        if isinstance(item, Reply):
            size += item.thinking_bytes / BYTES_PER_TOKEN
    return size
