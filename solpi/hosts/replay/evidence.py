"""What a view hides that the recorded agent went on to use."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from solpi.core.content import contents, raw_text, shared_prefix
from solpi.core.transcript import Item, Reply, Result, User
from solpi.history.history import History

_WORD = re.compile(r"[A-Za-z_][\w./-]{6,200}\w")
_NOT_PROSE = re.compile(r"[_/.]|[a-z][A-Z]")


@lru_cache(16_384)
def names_in(text: str) -> frozenset[str]:
    """Paths count by their last piece, since one file goes by many paths."""
    words = {word.rpartition("/")[2] for word in set(_WORD.findall(text))}
    return frozenset(word for word in words if len(word) >= 8 and _NOT_PROSE.search(word))


class Evidence:
    """Follows the original context beside the view."""

    def __init__(self) -> None:
        self._originals: list[str] = []
        self._items: Sequence[Item] = ()
        self._known: dict[str, str] = {}
        self._shown: Counter[str] = Counter()
        self._texts: dict[int, tuple[Item, str]] = {}

    def saw(self, original: Item) -> None:
        self._originals.append(text := raw_text(original))
        self._known |= dict.fromkeys(names_in(text), text)

    def follow(self, items: Sequence[Item]) -> None:
        same = shared_prefix(self._items, items)
        now = {id(item): item for item in items[same:]}
        gone, self._items = {id(item) for item in self._items[same:]}, items
        for key in gone - now.keys():
            self._shown.subtract(names_in(self._texts.pop(key)[1]))
        for key in (key for key in now if key not in self._texts):
            self._texts[key] = now[key], raw_text(now[key])
            self._shown.update(names_in(self._texts[key][1]))

    def hidden_name(self, reply: Reply) -> tuple[str, str] | None:
        """The newest original with a name that `reply` uses and the view lacks, and that name."""
        names = sorted(name for name in names_in(raw_text(reply)) if name in self._known)
        return next(((self._known[n], n) for n in names if not self._shown[n]), None)

    def missed(self, lines: list[str]) -> tuple[str, str] | None:
        """The text of the newest original with a line that the view lacks, and that line."""
        shown = [text for _, text in reversed(self._texts.values())]
        for line in (line for line in lines if not any(line in text for text in shown)):
            for text in reversed(self._originals):
                if line in text:
                    return text, line
        return None

    def lacks_pin(self, unedited: History) -> bool:
        """`unedited` holds the same items as they were first sent."""
        words = (i for i, item in enumerate(unedited.items) if _has_users_words(item))
        gone = [
            unedited.items[i]
            for i in (*unedited.pinned, *words)
            if id(unedited.items[i]) not in self._texts
        ]
        held = set(contents(item for item, _ in self._texts.values())) if gone else set()
        return any(piece not in held for piece in contents(gone))


def _has_users_words(item: Item) -> bool:
    return isinstance(item, User) or (
        isinstance(item, Result) and any(p.from_user for p in item.parts)
    )
