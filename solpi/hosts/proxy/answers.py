"""A provider's response on its way to the agent, which may say "200" and then refuse."""

import re
import time
from collections.abc import AsyncIterator
from contextlib import suppress

import httpx2
import msgspec
from starlette.types import Send

from solpi.hosts.conversation.conversation import Unreadable, reading
from solpi.hosts.proxy import rules
from solpi.providers.wire import WireApi

_HEAD_BYTES, _TAIL_BYTES = 4096, 64 * 1024
_PATIENCE = 15
"""Seconds for which signs of life are held back, in case a refusal follows them."""
_DATA = re.compile(rb"^data:(.*)\n", re.MULTILINE)


class Answer:
    def __init__(self, response: httpx2.Response) -> None:
        self.response, self._held = response, b""
        self._rest = self._chunks()

    async def refusal(self, api: WireApi) -> tuple[int, bytes] | None:
        """The status and the error, if the request was not taken. The agent still gets it all."""
        if not self.response.is_success:
            return self.response.status_code, await self.response.aread()
        if "json" in self.response.headers.get("content-type", ""):
            first: bytes | None = await self.response.aread()
        else:
            first = await self._first_event(api)
        with suppress(Unreadable), reading():
            if first and (error := api.error_in(msgspec.json.decode(first))):
                return self.response.status_code, msgspec.json.encode(error)
        return None

    async def _first_event(self, api: WireApi) -> bytes | None:
        """Past those that only announce a response."""
        deadline, start = time.monotonic() + _PATIENCE, 0
        if self.response.headers.get("content-encoding", "identity") != "identity":
            return None
        async for chunk in self._rest:
            self._held += chunk
            for event in _DATA.finditer(self._held, start):
                if not _is_opening(api, event[1]):
                    return event[1]
                start = event.end()
            if time.monotonic() > deadline:
                break
        return None

    async def relay(self, send: Send) -> bytes:
        """Send all but the end of the body, and return the parts that tell its usage."""
        status, head, tail = self.response.status_code, b"", b""
        # A body that was read in one piece has been decompressed.
        decoded = self.response.is_stream_consumed and not self._held
        headers = rules.returned(self.response.headers.raw, decoded)
        await send({"type": "http.response.start", "status": status, "headers": headers})
        chunk = self._held or await anext(self._rest, b"")
        while chunk:
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
            head, tail = (head + chunk)[:_HEAD_BYTES], (tail + chunk)[-_TAIL_BYTES:]
            chunk = await anext(self._rest, b"")
        return head + b" " + tail

    async def _chunks(self) -> AsyncIterator[bytes]:
        if self.response.is_stream_consumed:
            yield self.response.content
        else:
            async for chunk in self.response.aiter_raw():
                yield chunk


def _is_opening(api: WireApi, event: bytes) -> bool:
    with suppress(Unreadable), reading():
        return msgspec.json.decode(event).get("type") in api.opening_events
    return False
