"""Take one request to its provider: a model request through the pipeline, all else as it is."""

import json
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial

import anyio
import httpx2
import msgspec
from starlette.requests import Request

from solpi.agents import name_of_sender
from solpi.core.errors import InputError, SolpiError, describe
from solpi.hosts.conversation.conversation import Unreadable, reading
from solpi.hosts.conversation.exchange import Exchange
from solpi.hosts.conversation.pool import Conversations, share_of_descriptors
from solpi.hosts.problems import logger
from solpi.hosts.proxy import bodies, rules
from solpi.hosts.proxy.answers import Answer
from solpi.hosts.proxy.keep_alive import KeepAlive
from solpi.hosts.proxy.routes import Routes
from solpi.system.keys import mask_keys


@dataclass
class Counts:
    requests: int = 0
    polls: int = 0
    pings: int = 0


@dataclass(frozen=True)
class Incoming:
    request: Request
    data: bytes
    responses: AsyncExitStack
    """Closes the provider's responses to it, however it ends."""

    def plain(self) -> bytes:
        return bodies.decompressed(self.data, self.request.headers.get("content-encoding", ""))

    def is_billed(self, exchange: Exchange) -> bool:
        return self.request.url.path.rstrip("/").endswith(exchange.api.billed_path)


class Forwarder:
    def __init__(self, conversations: Conversations, routes: Routes, observe: bool) -> None:
        self._conversations, self._routes, self._observe = conversations, routes, observe
        self.counts, self._keep_alive = Counts(), KeepAlive()
        # Beyond this a request waits, since the agents' sockets and the sessions need the rest.
        limits = httpx2.Limits(
            max_connections=share_of_descriptors(4), max_keepalive_connections=20
        )
        self._client = httpx2.AsyncClient(timeout=httpx2.Timeout(None, connect=30), limits=limits)

    async def forward(self, incoming: Incoming) -> tuple[Answer, Exchange | None]:
        """The answer, and the exchange if its usage is to be recorded."""
        request, data = incoming.request, incoming.data
        has_guard = self._conversations.definition.has_guard
        try:
            if api := rules.api_at(request.method, request.url.path):
                with reading():
                    body = msgspec.json.decode(incoming.plain())
                agent = name_of_sender(request.headers.get("user-agent", ""))
                return await self._staged(incoming, Exchange(api, body, self._conversations, agent))
            if data and has_guard and not self._observe:
                plain = incoming.plain()
                guarded = await anyio.to_thread.run_sync(self._conversations.guarded, plain)
                data = data if guarded is plain else guarded
        except Unreadable as error:
            if has_guard:
                raise InputError(f"a guard cannot check this request: {error}") from None
            logger.warning("a request was passed on unread: %s", mask_keys(str(error)))
        return await self._answer(incoming, data, rules.forwarded(request.headers)), None

    async def _staged(
        self, incoming: Incoming, exchange: Exchange
    ) -> tuple[Answer, Exchange | None]:
        if own := await self._own_response(incoming, exchange):
            return Answer(own), None
        while True:
            data, headers = await anyio.to_thread.run_sync(self._prepared, incoming, exchange)
            answer = await self._answer(incoming, data, headers)
            if not (refusal := await answer.refusal(exchange.api)):
                break
            if self._observe or not exchange.may_retry(*refusal):
                return answer, None
            await answer.response.aclose()
        if incoming.is_billed(exchange):
            self.counts.requests += not exchange.is_ping
            self.counts.pings += exchange.is_ping
            await recording(exchange.accept)
            self._keep_warm(incoming.request, exchange, headers)
        return answer, None if self._observe else exchange

    def _prepared(self, incoming: Incoming, exchange: Exchange) -> tuple[bytes, dict[str, str]]:
        # Replies stay readable, so that their usage can be read on the way through.
        headers = rules.forwarded(incoming.request.headers) | {"accept-encoding": "identity"}
        body, needed = exchange.prepare(headers)
        if body is exchange.body or self._observe:
            return incoming.data, headers
        return msgspec.json.encode(body), needed

    async def _own_response(self, incoming: Incoming, exchange: Exchange) -> httpx2.Response | None:
        if self._observe or not incoming.is_billed(exchange):
            return None
        if not (response := await anyio.to_thread.run_sync(exchange.own_response)):
            return None
        self.counts.polls += 1
        if not exchange.body.get("stream"):
            return httpx2.Response(200, json=response)
        events = exchange.api.events(response)
        text = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        return httpx2.Response(200, headers={"content-type": "text/event-stream"}, text=text)

    def _keep_warm(self, request: Request, exchange: Exchange, headers: dict[str, str]) -> None:
        if self._observe or not (pings := exchange.pings()):
            return
        body, delays = pings

        async def ping() -> None:
            response = await self._send(request, msgspec.json.encode(body), headers)
            usage = exchange.api.usage.find(await response.aread())
            if not response.is_success:
                raise SolpiError(f"the provider answered {response.status_code}")
            self.counts.pings += 1
            await recording(partial(exchange.count_ping, usage))

        self._keep_alive.start(exchange.name, [exchange.time + d for d in (0, *delays)], ping)

    async def _answer(self, incoming: Incoming, data: bytes, headers: dict[str, str]) -> Answer:
        if data is incoming.data and (encoding := incoming.request.headers.get("content-encoding")):
            headers = headers | {"content-encoding": encoding}
        response = await self._send(incoming.request, data, headers)
        incoming.responses.push_async_callback(response.aclose)
        return Answer(response)

    async def _send(
        self, request: Request, data: bytes, headers: dict[str, str]
    ) -> httpx2.Response:
        url = self._routes.target(request)
        outgoing = httpx2.Request(request.method, url, content=data, headers=headers)
        outgoing.extensions["timeout"] = self._client.timeout.as_dict()
        return await self._client.send(outgoing, stream=True)

    async def aclose(self) -> None:
        self._keep_alive.close()
        await self._client.aclose()


async def recording(step: Callable[[], None]) -> None:
    """The reply is paid for, so it is delivered even if it cannot be recorded."""
    try:
        with anyio.CancelScope(shield=True):  # A client may hang up at the last event.
            await anyio.to_thread.run_sync(step)
    except Exception as error:
        logger.warning("a request was not recorded: %s", mask_keys(describe(error)))
