"""Read a request body into items, and write it back with only the edits changed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar

from solpi.core.content import contents, images_of, text_of
from solpi.core.pricing import Tariff
from solpi.core.roles import Vocabulary
from solpi.core.transcript import Call, Extent, Image, Item, Reply, Result
from solpi.core.usage import UsageNames
from solpi.providers.api import Api, Json
from solpi.providers.content import call_of, inline_image, pieces_of, result_of


@dataclass(frozen=True)
class Piece:
    """An item beside the JSON that it came from."""

    item: Item
    native: Sequence[Json]
    """Empty for an item that only keeps calls and results paired."""


class Pieces:
    """Collects pieces in the order that the pipeline needs: each result after its call."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._pieces: list[Piece] = []
        self._open: list[Call] = []

    def message(self, content: Any, native: Json) -> None:
        self.finish()
        self._pieces.append(Piece(self._vocabulary.message(pieces_of(content)), [native]))

    def reply(self, reply: Reply, native: Sequence[Json]) -> None:
        self.finish()
        reply = self._vocabulary.reply(reply)
        self._open = list(reply.calls)
        self._pieces.append(Piece(reply, native))

    def result(self, call_id: str, content: Any, native: Json, failed: bool = False) -> None:
        if all(call.id != call_id for call in self._open):
            # Its call is in a history that the provider keeps.
            self.reply(Reply(calls=(call_of(call_id, "unknown", {}),)), [])
        call = next(call for call in self._open if call.id == call_id)
        self._open.remove(call)
        self._pieces.append(Piece(result_of(call, content, failed, self._vocabulary), [native]))

    def finish(self) -> list[Piece]:
        """Give each open call an empty result."""
        self._pieces += [Piece(Result(call.id, ()), []) for call in self._open]
        self._open = []
        return self._pieces


class WireApi(Api):
    """An API whose requests solpi can also read and change on their way."""

    provider: ClassVar[str]
    origin: ClassVar[str]
    """The provider's own server."""
    url_variable: ClassVar[str]
    """The environment variable that points its SDK at another server."""
    url_suffix: ClassVar[str] = ""
    """What the SDK expects a base URL to end in."""
    billed_path: ClassVar[str]
    """The end of the path of a model request."""
    unbilled_paths: ClassVar[tuple[str, ...]] = ()
    """Other paths that are sent a history, as for counting its tokens."""
    usage: ClassVar[UsageNames]
    history_key: ClassVar[str] = "messages"
    text_type: ClassVar[str] = "text"
    images_in_results: ClassVar[bool] = True
    opening_events: ClassVar[tuple[str, ...]] = ()
    """The events of a stream after which the request may still be refused."""

    def read(self, natives: Sequence[Json], vocabulary: Vocabulary) -> list[Piece]:
        raise NotImplementedError

    def reply_in(self, response: Json) -> list[Json]:
        """What a client adds to its history of a response."""
        raise NotImplementedError

    def is_subscription(self, headers: Mapping[str, str]) -> bool:
        raise NotImplementedError

    def claims(self, path: str, headers: Mapping[str, str]) -> bool:
        """Whether a request of any kind is plainly meant for this provider."""
        return False

    def tariff_for(self, body: Json, tariff: Tariff) -> Tariff:
        """`tariff` under the kind of cache that the request asks for."""
        return tariff

    def cached(self, body: Json) -> Json:
        """`body`, asking for the cache if a client of this API would not know that it must."""
        return body

    def with_lifetimes(self, body: Json, lasting: Extent) -> Json:
        """`body` with so much of what it caches under the long lifetime, and the rest short."""
        return body

    def ping(self, body: Json) -> Json | None:
        """A request that only uses the cache of `body`, if there can be one."""
        return None

    def is_ping(self, body: Json) -> bool:
        """Whether a request leaves no room for a reply, and so is sent for the cache's sake."""
        return any(body.get(limit) in (0, 1) for limit in ("max_tokens", "max_completion_tokens"))

    def error_in(self, event: Json) -> object:
        """What went wrong, if this event or whole reply says so under a status of success."""
        return event.get("error") or (event if event.get("type") == "error" else None)

    def own_response(self, body: Json, like: Piece, call: Call) -> Json | None:
        """A response that repeats the one call of `like`, if the client would take it from us."""
        return None

    def events(self, response: Json) -> Iterator[Json]:
        """One of its own responses, as a stream."""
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

    def after_edits(self, body: Json, headers: dict[str, str]) -> tuple[Json, dict[str, str]]:
        """What else a request must carry once its history has been changed."""
        return body, headers

    def rewritten(self, item: Item, source: Piece | None) -> Piece:
        """`item` in the JSON of its source, if it has one, with every other field as it was."""
        if source and _same_content(source.item, item):
            return source
        if isinstance(item, Reply):
            if item.calls:
                raise ValueError("a stage may not change the arguments of a call")
            return Piece(item, [{"role": "assistant", "content": item.text}])
        if not source:
            return Piece(item, [{"role": "user", "content": self.blocks(item, None)}])
        if not source.native:
            return Piece(item, [])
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
        if added:
            kept.append({"type": self.text_type, "text": added})
        return [*kept, *map(self.image, images)]


def unstreamed(body: Json) -> Json:
    return {key: value for key, value in body.items() if key not in ("stream", "stream_options")}


def _same_content(one: Item, other: Item) -> bool:
    return one == other or list(contents([one])) == list(contents([other]))


def declared_tools(tools: Iterable[Any]) -> Iterator[tuple[str, list[str]]]:
    """Each tool's name, and the names of its arguments."""
    for tool in tools:
        inner = tool.get("function") or tool
        schema = inner.get("input_schema") or inner.get("parameters") or {}
        yield inner.get("name") or tool.get("type", ""), list(schema.get("properties") or ())
        yield from declared_tools(tool.get("tools", ()))
