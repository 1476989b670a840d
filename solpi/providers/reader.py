"""Read a conversation's requests, and of each only what the one before did not have."""

from solpi.core.roles import Vocabulary
from solpi.core.transcript import Reply
from solpi.providers.api import Json
from solpi.providers.wire import Piece, WireApi


class Reader:
    def __init__(self, api: WireApi, vocabulary: Vocabulary) -> None:
        self._api, self._vocabulary = api, vocabulary
        self._natives: list[Json] = []
        self._pieces: list[Piece] = []

    def read(self, natives: list[Json]) -> list[Piece]:
        pairs = enumerate(zip(self._natives, natives, strict=False))
        same = next(
            (i for i, (old, new) in pairs if old != new), min(len(self._natives), len(natives))
        )
        kept, start = self._last_reply_in(self._natives[:same])
        self._pieces = self._pieces[:kept] + self._api.read(natives[start:], self._vocabulary)
        self._natives = self._natives[:start] + natives[start:]
        return self._pieces

    def _last_reply_in(self, natives: list[Json]) -> tuple[int, int]:
        """Its place among the pieces and in `natives`. Its results must be read again with it."""
        places = dict(zip(map(id, natives), range(len(natives)), strict=True))
        for number in reversed(range(len(self._pieces))):
            piece = self._pieces[number]
            if isinstance(piece.item, Reply) and piece.native and id(piece.native[0]) in places:
                return number, places[id(piece.native[0])]
        return 0, 0
