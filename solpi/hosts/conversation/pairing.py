"""Tell which request a response answers, for a caller that does not say.

A thread or task with one request open needs no help. With several, nothing is guessed: the response
waits until its reply turns up in a history, which shows what it answered.
"""

import threading
import weakref
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

from solpi.agents import VOCABULARY
from solpi.core.content import chain, contents
from solpi.core.transcript import Item, Reply, Usage
from solpi.hosts.conversation.conversation import reading
from solpi.hosts.conversation.exchange import Exchange
from solpi.hosts.problems import logger
from solpi.providers.api import Json
from solpi.providers.wire import WireApi

_MOST_OPEN = 2_048
_Refs = tuple[weakref.ref[Exchange], ...]
_prepared_here: ContextVar[_Refs] = ContextVar("solpi_prepared", default=())
_answered_here: ContextVar[tuple[object, Exchange] | None] = ContextVar(
    "solpi_answered", default=None
)


class Pairing:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._warned = False
        self._open: dict[Exchange, None] = {}
        self._waiting: dict[str, Usage] = {}
        """The usage of responses that could not be paired yet, by their reply."""

    def settle(self, new: Exchange) -> None:
        """Close the open requests that `new` continues or repeats."""
        with self._lock:
            mine = self._mine()
            earlier = [e for e in (self._open if self._waiting else mine) if e.name == new.name]
        if not earlier:
            return
        with reading():
            items = [piece.item for piece in new.api.read(new.api.history(new.body), VOCABULARY)]
        for old in (old for old in earlier if _continues(items, old.draft.items)):
            with self._lock:
                usage = self._take_waiting(items[len(old.draft.items) :])
                if usage or old in mine:
                    self._open.pop(old, None)
            if usage:
                old.accept()
                old.measure(usage)

    def opened(self, exchange: Exchange) -> None:
        with self._lock:
            self._open[exchange] = None
            _trim(self._open)
            _prepared_here.set(tuple(map(weakref.ref, [*_unaccepted_here(), exchange])))

    def answered(self, api: WireApi, response: Json, known: Exchange | None) -> Exchange | None:
        """The request that `response` answers, if that is certain."""
        with self._lock:
            candidates = [known] if known else self._mine() or list(self._open)
            _answered_here.set((self, candidates[0]) if len(candidates) == 1 else None)
            if len(candidates) == 1:
                self._open.pop(candidates[0], None)
                return candidates[0]
            if not candidates:
                raise RuntimeError("call prepare() first")
            key = _key([piece.item for piece in api.read(api.reply_in(response), VOCABULARY)])
            # Two equal replies cannot be told apart, so neither usage is trusted.
            usage = Usage() if key in self._waiting else api.usage.read(response.get("usage"))
            self._waiting[key] = usage
            _trim(self._waiting)
            first_time, self._warned = not self._warned, True
        if first_time:
            logger.warning(
                "several requests are open, so a response counts only once its conversation goes "
                "on; use record(response, request)"
            )
        return None

    def last_answered(self) -> Exchange | None:
        """In this thread or task."""
        owner, exchange = _answered_here.get() or (None, None)
        return exchange if owner is self else None

    def _mine(self) -> list[Exchange]:
        return [exchange for exchange in _unaccepted_here() if exchange in self._open]

    def _take_waiting(self, following: Sequence[Item]) -> Usage | None:
        usage = self._waiting.get(key := _key(following))
        return self._waiting.pop(key) if usage and usage.prompt else usage


def _unaccepted_here() -> list[Exchange]:
    return [e for ref in _prepared_here.get() if (e := ref()) and not e.accepted]


def _key(items: Sequence[Item]) -> str:
    """Of the reply that `items` start with."""
    if items and isinstance(reply := items[0], Reply):
        return chain(str([call.id for call in reply.calls]), reply)
    return ""


def _continues(items: Sequence[Item], start: Sequence[Item]) -> bool:
    return list(contents(items[: len(start)])) == list(contents(start))


def _trim(held: dict[Any, Any]) -> None:
    """Requests that failed are never answered, so the oldest go."""
    while len(held) > _MOST_OPEN:
        del held[next(iter(held))]
