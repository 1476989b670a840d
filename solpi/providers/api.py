"""A request's history as items, each beside the JSON that it came from."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from solpi.core.transcript import Call, Image, Item, Reply, Result, contents, images_of, text_of
from solpi.providers.roles import call_of, inline_image, result_of

Json = dict[str, Any]


@dataclass(frozen=True)
class Piece:
    item: Item
    native: Sequence[Json]
    """Empty for an item that only keeps calls and results paired."""


class History:
    """Collects pieces in the order that the pipeline needs: each result after its call."""

    def __init__(self) -> None:
        self.pieces: list[Piece] = []
        self._open: list[Call] = []

    def add(self, item: Item, native: Sequence[Json]) -> None:
        self.pieces += [Piece(Result(call.id, ()), []) for call in self._open]
        self._open = list(item.calls) if isinstance(item, Reply) else []
        self.pieces.append(Piece(item, native))

    def result(self, call_id: str, content: Any, native: Json, failed: bool = False) -> None:
        call = next((call for call in self._open if call.id == call_id), None)
        if call is None:  # Its call is in a history that the provider keeps.
            self.add(Reply(calls=(call := call_of(call_id, "unknown", {}),)), [])
        self._open.remove(call)
        self.pieces.append(Piece(result_of(call, content, failed), [native]))

    def finish(self) -> list[Piece]:
        return [*self.pieces, *(Piece(Result(call.id, ()), []) for call in self._open)]


class Wire:
    """One API's format."""

    history_key = "messages"
    text_type = "text"

    def read(self, natives: Sequence[Json]) -> list[Piece]:
        raise NotImplementedError

    def history(self, body: Json) -> list[Json]:
        given = body[self.history_key]
        return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)

    def from_model(self, native: Json) -> bool:
        return native.get("role") == "assistant"

    def image(self, image: Image) -> Json:
        raise NotImplementedError

    def tool(self, name: str, description: str, schema: Json) -> Json:
        raise NotImplementedError

    def instructed(self, body: Json, text: str) -> Json:
        """`body` with `text` added to its system prompt."""
        raise NotImplementedError

    def write(self, body: Json, pieces: Sequence[Piece], breakpoints: Sequence[int]) -> Json:
        return body | {self.history_key: [native for piece in pieces for native in piece.native]}

    def needs(self, body: Json, headers: dict[str, str]) -> tuple[Json, dict[str, str]]:
        """What else a request must carry once its history has been changed."""
        return body, headers

    def rewritten(self, item: Item, source: Piece | None) -> Piece:
        """`item` in the JSON of its source, if it has one, with every other field as it was."""
        if source and (
            source.item == item or list(contents([source.item])) == list(contents([item]))
        ):
            return source
        if isinstance(item, Reply):
            if item.calls:
                raise ValueError("a stage may not change the arguments of a call")
            return Piece(item, [{"role": "assistant", "content": item.text}])
        if not (source and source.native):
            return Piece(
                item, [] if source else [{"role": "user", "content": self.blocks(item, None)}]
            )
        native = source.native[0]
        key = "output" if "output" in native else "content"
        return Piece(item, [native | {key: self.blocks(item, native.get(key))}])

    def blocks(self, item: Item, old: Any) -> Any:
        """The item's text and images in the blocks of `old`, whose other fields and blocks stay."""
        text, images = text_of([item]), iter(images_of(item))
        if isinstance(old, str) and not images_of(item):
            return text
        blocks = (
            [block for block in old if isinstance(block, dict)] if isinstance(old, list) else []
        )
        texts = [block for block in blocks if "text" in block]
        before = "\n".join(block["text"] for block in texts)
        only_adds = text.startswith(before)
        kept = []
        for block in blocks:
            if inline_image(block):
                kept += [block | self.image(image) for image in islice(images, 1)]
            elif only_adds or "text" not in block:
                kept.append(block)
            elif block is texts[-1] and text:
                kept.append(block | {"text": text})
        added = text.removeprefix(before).strip("\n") if only_adds else ""
        return [
            *kept,
            *[{"type": self.text_type, "text": added}] * bool(added),
            *map(self.image, images),
        ]


class Reader:
    """Reads one conversation's requests, and of each only what the one before did not have."""

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self._natives: list[Json] = []
        self._pieces: list[Piece] = []

    def read(self, natives: list[Json]) -> list[Piece]:
        pairs = enumerate(zip(self._natives, natives, strict=False))
        same = next(
            (i for i, (old, new) in pairs if old != new), min(len(self._natives), len(natives))
        )
        kept, start = self._last_reply_in(self._natives[:same])
        self._pieces = self._pieces[:kept] + self._wire.read(natives[start:])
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


def encoded(image: Image) -> str:
    return base64.b64encode(image.data).decode()


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{encoded(image)}"


def tool_names(tools: Iterable[Any]) -> Iterator[str]:
    for tool in tools:
        yield tool.get("name") or tool.get("function", {}).get("name") or tool.get("type", "")
        yield from tool_names(tool.get("tools", ()))
