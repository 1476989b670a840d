"""Replace text in a file, and leave every other byte as it was."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from solpi.core.content import to_bytes, to_text, valid_text
from solpi.core.errors import InputError
from solpi.core.options import Options

_TOKEN = re.compile("\r\n|[^\r\n\udc80-\udcff\ufffd]+|.", re.DOTALL)


class Replacement(Options, frozen=True):
    old: str
    new: str


def apply(data: bytes, edits: Sequence[Replacement]) -> bytes:
    """All of `edits`, in order, or an error."""
    text = to_text(data)
    for number, edit in enumerate(edits, 1):
        try:
            text = _replace(text, _as_seen(edit.old), _as_seen(edit.new))
        except InputError as error:
            raise InputError(f"edit {number}: {error}. The file was not changed.") from None
    return to_bytes(text)


def _as_seen(text: str) -> str:
    """A model cannot tell line endings apart, nor one undecodable byte from another."""
    return valid_text(text).replace("\r\n", "\n")


def _replace(text: str, old: str, new: str) -> str:
    if not old:
        raise InputError("`old` is empty; to make a whole file, use write")
    loose = re.escape(old).replace("\\\n", "\r?\n").replace("\ufffd", "[\udc80-\udcff\ufffd]")
    pattern = re.compile(loose)
    found = pattern.search(text)
    if not found:
        raise InputError("`old` is not in the file; read the file again and copy the text exactly")
    if again := pattern.search(text, found.start() + 1 + found[0].startswith("\r\n")):
        lines = " and ".join(str(text.count("\n", 0, m.start()) + 1) for m in (found, again))
        raise InputError(f"`old` occurs more than once, on lines {lines}; include more around it")
    patched = _patch(found[0], new, _line_ending(text, found.start()))
    return text[: found.start()] + patched + text[found.end() :]


def _line_ending(text: str, index: int) -> str:
    at = text.find("\n", index)
    at = at if at >= 0 else text.rfind("\n")
    return "\r\n" if at > 0 and text[at - 1] == "\r" else "\n"


def _patch(actual: str, new: str, ending: str) -> str:
    """`new`, with the file's own bytes wherever it repeats what was there."""
    before, after = _TOKEN.findall(actual), _TOKEN.findall(new)
    matcher = SequenceMatcher(None, [_as_seen(token) for token in before], after)
    return "".join(
        "".join(before[a:b]) if tag == "equal" else "".join(after[c:d]).replace("\n", ending)
        for tag, a, b, c, d in matcher.get_opcodes()
    )
