"""Characters that a model cannot tell from the plain ones that it types in their place."""

import unicodedata

_PLAIN = {
    **dict.fromkeys("\u2018\u2019\u201a\u2032", "'"),
    **dict.fromkeys("\u201c\u201d\u201e", '"'),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"),
    **dict.fromkeys("\u00ad\u200b\u200c\u200d\u2060\ufeff", ""),
}


def plain(text: str) -> str:
    """With ordinary quotes, dashes and spaces, and with accents composed."""
    return unicodedata.normalize("NFKC", text.translate(str.maketrans(_PLAIN)))


def named_in(text: str) -> str:
    odd = dict.fromkeys(c for c in text if plain(c) != c or unicodedata.combining(c))
    return ", ".join(f"U+{ord(c):04X} {unicodedata.name(c, '').lower()}" for c in odd)
