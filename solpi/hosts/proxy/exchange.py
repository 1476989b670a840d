"""One model request through the proxy, with its second try."""

import re

import msgspec

from solpi.core.transcript import Usage
from solpi.hosts.conversation.conversation import reading
from solpi.hosts.conversation.pool import Conversations, name_of
from solpi.providers import WIRES
from solpi.providers.api import Json, tool_names
from solpi.providers.questions import answer
from solpi.providers.roles import call_of
from solpi.session import recall
from solpi.stage import Services

_TOO_LONG = re.compile(
    rb"(prompt|input) is too long|request_too_large|context.(length|window|size)", re.IGNORECASE
)


def services(has_shell: bool) -> Services:
    """The agent can recall only by running a command."""
    return Services(model=answer, recall=recall.COMMAND if has_shell else None)


class Exchange:
    def __init__(
        self,
        api: str,
        data: bytes,
        headers: dict[str, str],
        conversations: Conversations,
        observe: bool,
    ) -> None:
        self._api, self._data, self._observe = api, data, observe
        # Replies stay readable, so that their usage can be read on the way through.
        self._headers = headers | {"accept-encoding": "identity"}
        self._conversations = conversations
        self._retry: dict[str, bool] = {}
        with reading():
            self._body: Json = msgspec.json.decode(data)
            history = WIRES[api].history(self._body)
            inline = [native for native in (history[0], *history[1:4]) if "tools" in native]
            names = tool_names([*(self._body.get("tools") or ()), *inline])
            self._has_shell = any(call_of("", name, {}).role == "shell" for name in names)
            self.name = name_of(api, self._body, self._has_shell)

    def prepare(self) -> tuple[bytes, dict[str, str]]:
        self._time = self._conversations.clock()
        self._conversation = self._conversations.get(
            self.name, self._api, self._body, services(self._has_shell)
        )
        body = self._conversation.prepare(self._body, **self._retry)
        self._head = self._conversation.pipeline.view.head
        if body is self._body or self._observe:
            return self._data, self._headers
        body, headers = WIRES[self._api].needs(body, self._headers)
        return msgspec.json.encode(body), headers

    def may_retry(self, status: int, error: bytes) -> bool:
        """Once: with more room if the request was too long, or else without its new edits."""
        if self._retry or self._observe or status not in (400, 413):
            return False
        if status == 413 or _TOO_LONG.search(error):
            self._retry = {"overflowed": True} if self._has_shell else {}
        elif self._conversation.has_edits:
            self._retry = {"edit": False}
        return bool(self._retry)

    def accept(self) -> None:
        self._conversation.accept(self._time)

    def measure(self, usage: Usage) -> None:
        if not self._observe and self.name in self._conversations.open:
            self._conversation.measure(usage, self._head)
