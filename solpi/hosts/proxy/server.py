"""Relay HTTP on loopback. A model request passes through the pipeline; all else goes as it is."""

import asyncio
import json
import logging
import socket
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial

import anyio
import httpx2
import msgspec
import uvicorn
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from solpi.core.errors import InputError, SolpiError, describe
from solpi.hosts.conversation.conversation import Unreadable, reading
from solpi.hosts.conversation.exchange import Exchange
from solpi.hosts.conversation.pool import Conversations
from solpi.hosts.problems import logger
from solpi.hosts.proxy import rules
from solpi.hosts.proxy.keep_alive import KeepAlive
from solpi.system.keys import mask_keys, remember_key

MAX_BODY_BYTES = 512 * 2**20
_USAGE_BYTES = 64 * 1024


class Proxy:
    def __init__(
        self, conversations: Conversations, upstreams: Mapping[str, str], observe: bool = False
    ) -> None:
        """`upstreams` has a server for each provider. To `observe` is to send nothing changed."""
        self.conversations, self._upstreams, self._observe = conversations, upstreams, observe
        self.requests = self.polls = self.pings = 0
        self._keep_alive = KeepAlive()
        self.subscription_seen = threading.Event()
        limits = httpx2.Limits(max_connections=None)
        self._client = httpx2.AsyncClient(timeout=httpx2.Timeout(None, connect=30), limits=limits)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if refusal := rules.refusal(request.headers):
            if refusal == rules.SUBSCRIPTION:
                self.subscription_seen.set()
            return await _error(403, refusal)(scope, receive, send)
        for name in ("authorization", "x-api-key", "api-key"):
            remember_key(request.headers.get(name, "").rpartition(" ")[2])
        with suppress(ClientDisconnect):
            data = await _body(request)
            async with anyio.create_task_group() as group:
                # If the agent hangs up at any point, the upstream request is dropped too.
                group.start_soon(_cancel_on_disconnect, receive, group.cancel_scope)
                await self._serve(request, data, send)
                group.cancel_scope.cancel()
        return None

    async def _serve(self, request: Request, data: bytes | None, send: Send) -> None:
        upstream = exchange = None
        try:
            if data is None:
                raise InputError(f"the request is larger than {MAX_BODY_BYTES >> 20} MiB")
            upstream, exchange = await self._forward(request, data)
            await self._relay(upstream, exchange, send)
        except Exception as error:
            logger.warning("%s", message := mask_keys(describe(error)))
            if upstream is None:
                status = 400 if isinstance(error, InputError) else 502
                await _error(status, message)(request.scope, request.receive, send)
        finally:
            if upstream:
                with anyio.CancelScope(shield=True):
                    await upstream.aclose()

    async def _forward(
        self, request: Request, data: bytes
    ) -> tuple[httpx2.Response, Exchange | None]:
        has_guard = any(slot.guard for slot in self.conversations.definition.slots)
        try:
            if api := rules.api_at(request.method, request.url.path):
                with reading():
                    exchange = Exchange(api, msgspec.json.decode(data), self.conversations)
                if own := await self._own_response(request, exchange):
                    return own, None
                return await self._staged(request, data, exchange), exchange
            if data and has_guard and not self._observe:
                data = await anyio.to_thread.run_sync(self.conversations.guarded, data)
        except Unreadable as error:
            if has_guard:
                raise InputError(f"a guard cannot check this request: {error}") from None
        return await self._send(request, data), None

    async def _own_response(self, request: Request, exchange: Exchange) -> httpx2.Response | None:
        if self._observe or not _is_billed(request, exchange):
            return None
        if not (response := await anyio.to_thread.run_sync(exchange.own_response)):
            return None
        self.polls += 1
        if not exchange.body.get("stream"):
            return httpx2.Response(200, json=response)
        events = exchange.api.events(response)
        text = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        return httpx2.Response(200, headers={"content-type": "text/event-stream"}, text=text)

    async def _staged(self, request: Request, data: bytes, exchange: Exchange) -> httpx2.Response:
        # Replies stay readable, so that their usage can be read on the way through.
        headers = rules.forwarded(request.headers) | {"accept-encoding": "identity"}

        def prepare() -> tuple[bytes, dict[str, str]]:
            body, needed = exchange.prepare(headers)
            unchanged = body is exchange.body or self._observe
            return (data, headers) if unchanged else (msgspec.json.encode(body), needed)

        while True:
            sent, sent_headers = await anyio.to_thread.run_sync(prepare)
            upstream = await self._send(request, sent, sent_headers)
            if upstream.is_success:
                break
            if self._observe or not exchange.may_retry(
                upstream.status_code, await upstream.aread()
            ):
                return upstream
        if _is_billed(request, exchange):
            self.requests += 1
            await _saving(exchange.accept)
            self._keep_warm(request, exchange, sent_headers)
        return upstream

    def _keep_warm(self, request: Request, exchange: Exchange, headers: dict[str, str]) -> None:
        if self._observe or not (pings := exchange.pings()):
            return
        body, delays = pings

        async def ping() -> None:
            upstream = await self._send(request, msgspec.json.encode(body), headers)
            usage = exchange.api.usage.find(await upstream.aread())
            if not upstream.is_success:
                raise SolpiError(f"the provider answered {upstream.status_code}")
            self.pings += 1
            await _saving(partial(exchange.count_ping, usage))

        self._keep_alive.start(exchange.name, [exchange.time + d for d in (0, *delays)], ping)

    async def aclose(self) -> None:
        self._keep_alive.close()
        await self._client.aclose()
        self.conversations.close()

    async def _send(
        self, request: Request, data: bytes, headers: dict[str, str] | None = None
    ) -> httpx2.Response:
        url = rules.target(request, self._upstreams)
        outgoing = httpx2.Request(
            request.method, url, content=data, headers=headers or rules.forwarded(request.headers)
        )
        outgoing.extensions["timeout"] = self._client.timeout.as_dict()
        return await self._client.send(outgoing, stream=True)

    async def _relay(
        self, upstream: httpx2.Response, exchange: Exchange | None, send: Send
    ) -> None:
        headers = rules.returned(upstream.headers.raw, decoded=upstream.is_stream_consumed)
        await send(
            {"type": "http.response.start", "status": upstream.status_code, "headers": headers}
        )
        head, tail = b"", b""
        async for chunk in _chunks(upstream):
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
            head, tail = head + chunk[: max(0, 4096 - len(head))], (tail + chunk)[-_USAGE_BYTES:]
        if exchange and not self._observe:
            await _saving(partial(exchange.measure, exchange.api.usage.find(head + b" " + tail)))
        await send({"type": "http.response.body", "body": b""})


def _is_billed(request: Request, exchange: Exchange) -> bool:
    return request.url.path.rstrip("/").endswith(exchange.api.billed_path)


async def _saving(step: Callable[[], None]) -> None:
    """The reply is paid for, so it is delivered even if the session cannot be saved."""
    try:
        with anyio.CancelScope(shield=True):  # A client may hang up at the last event.
            await anyio.to_thread.run_sync(step)
    except (OSError, SolpiError) as error:
        logger.warning("the session cannot be saved: %s", describe(error))


async def _chunks(upstream: httpx2.Response) -> AsyncIterator[bytes]:
    if upstream.is_stream_consumed:
        yield upstream.content
    else:
        async for chunk in upstream.aiter_raw():
            yield chunk


async def _body(request: Request) -> bytes | None:
    chunks, size = [], 0
    async for chunk in request.stream():
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_BODY_BYTES:
            return None
    return b"".join(chunks)


async def _cancel_on_disconnect(receive: Receive, scope: anyio.CancelScope) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    scope.cancel()


def _error(status: int, message: str) -> Response:
    error = {"type": "solpi_proxy_error", "message": f"solpi proxy: {message}"}
    return JSONResponse({"type": "error", "error": error}, status)


@contextmanager
def serving(proxy: Proxy, port: int) -> Iterator[str]:
    """Serve in a thread, and give the URL."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"cannot listen on port {port}: {error.strerror}") from None
    # Without this, a small event would wait for the acknowledgement of the one before.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        proxy,
        lifespan="off",
        ws="none",
        log_level=logging.CRITICAL,
        server_header=False,
        date_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=2,
        timeout_keep_alive=75,
    )
    server = uvicorn.Server(config)

    async def run() -> None:
        await server.serve([listener])
        await proxy.aclose()

    thread = threading.Thread(target=lambda: asyncio.run(run()), daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()
        listener.close()
