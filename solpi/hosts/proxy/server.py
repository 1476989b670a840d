"""Serve HTTP on loopback: take each request, and relay its answer."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager, suppress
from functools import partial

import anyio
import uvicorn
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from solpi.core.errors import InputError, describe
from solpi.hosts.conversation.pool import Conversations
from solpi.hosts.problems import logger
from solpi.hosts.proxy import bodies, rules
from solpi.hosts.proxy.forwarding import Forwarder, Incoming, recording
from solpi.hosts.proxy.routes import Routes
from solpi.system.keys import mask_keys, remember_key


class Proxy:
    def __init__(
        self, conversations: Conversations, upstreams: Mapping[str, str], observe: bool = False
    ) -> None:
        """`upstreams` has a server for each provider. To `observe` is to send nothing changed."""
        self.conversations, self.routes = conversations, Routes(upstreams)
        self._forwarder = Forwarder(conversations, self.routes, observe)
        self.counts = self._forwarder.counts
        self.subscription_seen, self.model_request_seen = threading.Event(), threading.Event()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if rules.api_at(request.method, request.url.path):
            self.model_request_seen.set()
        if refusal := rules.refusal(request.headers):
            if refusal == rules.SUBSCRIPTION:
                self.subscription_seen.set()
            return await _error(403, refusal)(scope, receive, send)
        if request.headers.get("upgrade", "").lower() == "websocket":
            # At this status, a client that prefers a WebSocket goes on with plain requests.
            return await _error(426, "WebSockets are not relayed")(scope, receive, send)
        for name in ("authorization", "x-api-key", "api-key"):
            remember_key(request.headers.get(name, "").rpartition(" ")[2])
        try:
            with suppress(ClientDisconnect):
                data = await bodies.received(request)
                await self._serve(Incoming(request, data, AsyncExitStack()), send)
        except InputError as error:
            await _failure(error)(scope, receive, send)
        return None

    async def _serve(self, incoming: Incoming, send: Send) -> None:
        async with incoming.responses, anyio.create_task_group() as group:
            # If the agent hangs up at any point, the upstream request is dropped too.
            group.start_soon(_cancel_on_disconnect, incoming.request.receive, group.cancel_scope)
            await self._answer(incoming, send)
            group.cancel_scope.cancel()

    async def _answer(self, incoming: Incoming, send: Send) -> None:
        answer, request = None, incoming.request
        try:
            answer, exchange = await self._forwarder.forward(incoming)
            sample = await answer.relay(send)
            if exchange:
                await recording(partial(exchange.measure, exchange.api.usage.find(sample)))
            await send({"type": "http.response.body", "body": b""})
        except Exception as error:
            failure = _failure(error)
            if answer is None:
                await failure(request.scope, request.receive, send)

    async def aclose(self) -> None:
        await self._forwarder.aclose()
        self.conversations.close()


async def _cancel_on_disconnect(receive: Receive, scope: anyio.CancelScope) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    scope.cancel()


def _failure(error: Exception) -> Response:
    logger.warning("%s", message := mask_keys(describe(error)))
    return _error(400 if isinstance(error, InputError) else 502, message)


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
