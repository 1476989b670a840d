"""Change the text of a file, and leave every other byte as it was."""

import operator
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher

from solpi.core import lookalikes
from solpi.core.content import to_bytes, to_text, valid_text
from solpi.core.errors import InputError
from solpi.core.options import Options

_TOKEN = re.compile("\r\n|[^\r\n\udc80-\udcff\ufffd]+|.", re.DOTALL)
_NOT_ASCII = re.compile("[^\0-\x7f]")


class Replacement(Options, frozen=True):
    old: str
    new: str


def apply(data: bytes, edits: Sequence[Replacement]) -> bytes:
    """All of `edits`, in order, or an error."""
    if b"\0" in data[:8192]:
        raise InputError("the file is binary or UTF-16, so an edit would damage it")
    mark, text = (
        BOM_UTF8 if data.startswith(BOM_UTF8) else b"",
        to_text(data.removeprefix(BOM_UTF8)),
    )
    for number, edit in enumerate(edits, 1):
        try:
            text = _replace(
                text, *(_as_seen(t).removeprefix("\ufeff") for t in (edit.old, edit.new))
            )
        except InputError as error:
            raise InputError(f"edit {number}: {error}. The file was not changed.") from None
    return mark + to_bytes(text)


def rewritten(old: bytes, content: str) -> bytes:
    """`content` in place of a whole file, with that file's byte order mark and line endings."""
    if not _is_utf8(to_text(old)):
        raise InputError(
            "the file is not UTF-8 text, so writing it anew would destroy bytes that you cannot "
            "see. Nothing was written. Use edit, or convert or remove the file first."
        )
    if 2 * old.count(b"\r\n") > old.count(b"\n") and "\r" not in content:
        content = content.replace("\n", "\r\n")
    data = to_bytes(content)
    return BOM_UTF8 + data.removeprefix(BOM_UTF8) if old.startswith(BOM_UTF8) else data


def _is_utf8(text: str) -> bool:
    return "\0" not in text and valid_text(text) == text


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
        raise InputError(f"`old` is not in the file; {_near_match(text, old)}")
    if again := pattern.search(text, found.start() + 1 + found[0].startswith("\r\n")):
        lines = " and ".join(str(text.count("\n", 0, m.start()) + 1) for m in (found, again))
        raise InputError(f"`old` occurs more than once, on lines {lines}; include more around it")
    patched = _patch(found[0], new, _line_ending(text, found.start()))
    if not _is_utf8(text):
        _require_same_encoding(text, found, patched)
    return text[: found.start()] + patched + text[found.end() :]


def _require_same_encoding(text: str, found: re.Match[str], patched: str) -> None:
    # By whole words, since the model sees every such byte as the same character.
    words = (
        [w for w in re.findall(r"(?:\w|[^\0-\x7f])+", t) if not w.isascii()]
        for t in (patched, found[0])
    )
    if operator.sub(*map(Counter, words)):
        raise InputError(
            "the file is not UTF-8, so only its ASCII words can be changed; for others, use a "
            "command that keeps the file's encoding"
        )
    # In Shift-JIS and the like, a character's second byte may look like a letter.
    before = text[max(0, found.start() - 1) : found.start()]
    if _NOT_ASCII.match(before) and found[0][0] >= "@" and patched[:1] != found[0][0]:
        raise InputError("`old` may start inside a character; include the one before it")


def _near_match(text: str, old: str) -> str:
    def loose(lines: str) -> str:
        return " ".join(lookalikes.plain(lines).split())

    lines, wanted, count = _as_seen(text).split("\n"), loose(old), old.strip().count("\n") + 1
    first = loose(old.strip().partition("\n")[0])
    for index in (index for index, line in enumerate(lines) if first and first in loose(line)):
        if wanted in loose(near := "\n".join(lines[index : index + count])):
            cause = lookalikes.named_in(near + old) or "spacing"
            return f"line {index + 1} differs only in {cause}: {near[:2000]!r}"
    return "read the file again and copy the text exactly"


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
