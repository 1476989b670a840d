"""One model request, from its preparation to its usage, with its second try."""

import functools
import re
from contextlib import AbstractContextManager
from itertools import starmap, takewhile

from solpi.agents import VOCABULARY
from solpi.core.content import chain
from solpi.core.transcript import Call, Part, Reply, ToolSpec, Usage
from solpi.hosts.conversation.conversation import Conversation, reading
from solpi.hosts.conversation.pool import Caller, Conversations
from solpi.providers.api import Json
from solpi.providers.apis import for_model
from solpi.providers.questions import answer
from solpi.providers.wire import WireApi, declared_tools
from solpi.session import recall
from solpi.stage import Services
from solpi.system.files import Files

_TOO_LONG = re.compile(
    rb"(prompt|input) is too long|request_too_large|context.(length|window|size)", re.IGNORECASE
)


def services_of(files: Files | None, has_shell: bool = True) -> Services:
    """An agent that does not run our tools can recall only with a command."""
    if files:
        return Services(files=files, model=answer)
    return Services(model=answer, recall=recall.COMMAND if has_shell else None)


class Exchange:
    def __init__(
        self, api: WireApi, body: Json, conversations: Conversations, agent: str = ""
    ) -> None:
        self.body, self._conversations = body, conversations
        self.accepted = self._overflowed = self._cache_refused = False
        self.reply: Reply | None = None
        """The answer, if the host has read it."""
        with reading():
            if not (history := api.history(body)):
                raise ValueError("the history is empty")
            self.api = for_model(api, str(body.get("model")))
            inline = [native for native in (history[0], *history[1:4]) if "tools" in native]
            self._clients_tools = dict(declared_tools([*(body.get("tools") or ()), *inline]))
            has_shell = "shell" in starmap(
                conversations.vocabulary.role_of, self._clients_tools.items()
            )
            self._services = services_of(conversations.files, has_shell)
            self.name, self.is_ping = self._name(history), self.api.is_ping(body)
        self._caller = Caller(self.name, self.api, body, history, self._services, agent)
        self._edit = not self.is_ping  # A ping is there to find the cache as it was left.

    def _name(self, history: list[Json]) -> str:
        """A conversation is known by all that comes before its first reply."""
        natives = list(takewhile(lambda native: not self.api.from_model(native), history))
        opening = (piece.item for piece in self.api.read(natives, VOCABULARY))
        seed = f"{self.api.name} {self.body.get('model')} {self._services.recall is not None}"
        return functools.reduce(chain, opening, seed)[:20]

    def prepare(
        self, headers: dict[str, str], *, overflowed: bool = False
    ) -> tuple[Json, dict[str, str]]:
        """The body and headers to send. The body is `self.body` itself if nothing changes."""
        self.time = self._conversations.clock()
        with self._conversation() as conversation:
            conversation.marks_cache &= not self._cache_refused
            body, self.draft = conversation.prepare(
                self.body, edit=self._edit, overflowed=overflowed or self._overflowed
            )
            self._ping_delays = conversation.pipeline.ping_delays()
            setup = conversation.pipeline.setup
            tools = [tool for tool in setup.tools if tool.name in conversation.pipeline.tools]
        if body is not self.body:
            body, headers = self.api.after_edits(body, headers)
        if self._conversations.files:
            body = self._with_setup(body, setup.system, tools)
        self._sent = body
        return body, headers

    def pings(self) -> tuple[Json, list[float]] | None:
        """A body that keeps this request's cache alive, and how long after it to send that."""
        # A lone question, as for a session's title, has no sequel to keep a cache for.
        goes_on = self._ping_delays and any(isinstance(item, Reply) for item in self.draft.items)
        return (
            (body, self._ping_delays) if goes_on and (body := self.api.ping(self._sent)) else None
        )

    def _with_setup(self, body: Json, prompt: str, tools: list[ToolSpec]) -> Json:
        new = (tool for tool in tools if tool.name not in self._clients_tools)
        added = [self.api.tool(tool.name, tool.description, tool.schema) for tool in new]
        body = self.api.instructed(body, prompt) if prompt else body
        return body | {"tools": [*(body.get("tools") or ()), *added]}

    def may_retry(self, status: int, error: bytes) -> bool:
        """Once: with more room if the request was too long, or else without its new edits.

        A server that knows no cache breakpoints first gets the same request without ours.
        """
        if status < 300:  # It came inside the response, where only its words tell what it is.
            status = 400 if _TOO_LONG.search(error) or b"invalid_" in error else 500
        if not self._cache_refused and self.api.refuses_cache(status, str(error)):
            self._cache_refused = True
            return True
        if self._overflowed or not self._edit or status not in (400, 413):
            return False
        if status == 413 or _TOO_LONG.search(error):
            self._overflowed = self._services.recall is not None
        else:
            self._edit = not self.draft.has_edits
        return self._overflowed or not self._edit

    def accept(self) -> None:
        with self._conversation() as conversation:
            conversation.accept(self.draft, self.time, is_ping=self.is_ping)
        self.accepted = True

    def measure(self, usage: Usage) -> None:
        if usage.prompt and self.accepted:
            with self._conversation() as conversation:
                if self.is_ping:
                    conversation.count_ping(self.draft, usage, ours=False)
                else:
                    conversation.measure(self.draft, usage)

    def own_response(self) -> Json | None:
        with self._conversation() as conversation:
            return None if self.is_ping else conversation.own_response(self.body)

    def count_ping(self, usage: Usage) -> None:
        with self._conversation() as conversation:
            conversation.count_ping(self.draft, usage, ours=True)

    def run(self, call: Call) -> list[Part]:
        """Run a tool after the reply that called it, where no other branch shares its state."""
        assert self.reply
        items = [*self.draft.items, self.reply]
        with self._conversation() as conversation, conversation.rewound_to(items) as pipeline:
            return list(pipeline.run(call))

    def _conversation(self) -> AbstractContextManager[Conversation]:
        return self._conversations.use(self._caller)
