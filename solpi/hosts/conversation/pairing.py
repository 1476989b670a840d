"""Tell which request a response answers, for a caller that does not say.

A thread or task with one request open needs no help. With several, nothing is guessed: the response
waits until its reply turns up in a history, which shows what it answered.
"""

import threading
import time
import weakref
from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from solpi.agents import VOCABULARY
from solpi.core.content import call_text, chain, contents
from solpi.core.transcript import Call, Item, Reply, Usage
from solpi.hosts.conversation.conversation import Unreadable, reading
from solpi.hosts.conversation.exchange import Exchange
from solpi.hosts.problems import logger
from solpi.providers.api import Json
from solpi.providers.wire import WireApi

_MOST_OPEN = 2_048
_MOST_NESTED = 8
_ABANDONED_SECONDS = 900
"""Longer than any SDK waits for a response."""
_Refs = tuple[weakref.ref[Exchange], ...]
_prepared_here: ContextVar[_Refs] = ContextVar("solpi_prepared", default=())
_answered_here: ContextVar[tuple[tuple[object, Exchange], ...]] = ContextVar(
    "solpi_answered", default=()
)


class Pairing:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._warned = False
        self._open: dict[Exchange, None] = {}
        self._waiting: dict[str, Usage] = {}
        """The usage of responses that could not be paired yet, by their reply."""

    def close_superseded(self, new: Exchange) -> None:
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
            reply = _reply_in(api, response)
            candidates = [known] if known else self._candidates()
            if len(candidates) == 1:
                self._open.pop(exchange := candidates[0], None)
                exchange.reply = reply
                _answered_here.set((*_answered_here.get()[-_MOST_NESTED:], (self, exchange)))
                return exchange
            if not self._open:  # Such as a second sample for a request that is already recorded.
                return None
            key = _key([reply] if reply else [])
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

    def asking_for(self, call: Call) -> Exchange | None:
        """The latest request of this thread or task whose reply holds `call`."""
        for owner, exchange in reversed(_answered_here.get()):
            calls = exchange.reply.calls if exchange.reply and owner is self else ()
            if call_text(call) in map(call_text, calls):
                return exchange
        return None

    def _candidates(self) -> list[Exchange]:
        """A caller that never prepares, such as a task that has threads do that, may mean any."""
        held = self._mine() if _prepared_here.get() else list(self._open)
        return [e for e in held[:-1] if time.time() - e.time < _ABANDONED_SECONDS] + held[-1:]

    def _mine(self) -> list[Exchange]:
        return [exchange for exchange in _unaccepted_here() if exchange in self._open]

    def _take_waiting(self, following: Sequence[Item]) -> Usage | None:
        usage = self._waiting.get(key := _key(following))
        return self._waiting.pop(key) if usage and usage.prompt else usage


def _unaccepted_here() -> list[Exchange]:
    return [e for ref in _prepared_here.get() if (e := ref()) and not e.accepted]


def _reply_in(api: WireApi, response: Json) -> Reply | None:
    with suppress(Unreadable), reading():
        reply = api.read(api.reply_in(response), VOCABULARY)[0].item
        return reply if isinstance(reply, Reply) else None
    return None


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
