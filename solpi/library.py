"""A pipeline in your own agent loop, over Anthropic's or OpenAI's own message lists."""

import time
from pathlib import Path
from typing import Any, Literal, Self

import msgspec

from solpi.config.loader import load
from solpi.core.transcript import Result, images_of, text_of
from solpi.hosts.conversation.conversation import Conversation, usage_in
from solpi.hosts.conversation.pool import Conversations, name_of
from solpi.providers import WIRES
from solpi.providers.questions import answer
from solpi.providers.roles import call_of
from solpi.stage import Services
from solpi.system.files import Files


class Saver:
    """Keep your history whole, and send what `prepare` returns. For one thread."""

    def __init__(
        self, api: Literal["anthropic", "openai", "openai-chat"], pipeline: str | Path = "default"
    ) -> None:
        self._api, self._wire = api, WIRES[api]
        self._conversations = Conversations(load(pipeline))
        self._current: Conversation | None = None
        self._sent_at = 0.0

    def prepare(self, *, overflowed: bool = False, **request: Any) -> dict[str, Any]:
        """The SDK's arguments, with the pipeline's view, tools and prompt.

        If the provider refused the last request as too long, pass `overflowed`.
        """
        unset = ("NoneType", "Omit", "NotGiven")
        request = {
            key: value for key, value in request.items() if type(value).__name__ not in unset
        }
        headers = request.pop("extra_headers", None) or {}
        history = self._wire.history_key
        body = request | {history: _plain(request[history])}
        name, services = (
            name_of(self._api, body, True),
            Services(files=Files(Path.cwd()), model=answer),
        )
        self._current = conversation = self._conversations.get(name, self._api, body, services)
        prepared, self._sent_at = (
            conversation.prepare(body, overflowed=overflowed),
            time.time(),
        )
        if prepared is not body:
            prepared, headers = self._wire.needs(prepared, headers)
        setup = conversation.pipeline.view.setup
        assert setup
        tools = [
            self._wire.tool(t.name, t.description, t.schema)
            for t in setup.tools
            if self.owns(t.name)
        ]
        prepared = self._wire.instructed(prepared, setup.system) if setup.system else prepared
        return prepared | {"tools": [*request.get("tools", ()), *tools], "extra_headers": headers}

    def record(self, response: Any) -> None:
        """Call this once the provider has answered. Until then, no edit is committed."""
        conversation = self._conversation()
        conversation.accept(self._sent_at)
        usage = usage_in(msgspec.json.encode(_plain(response).get("usage")))
        conversation.measure(usage, conversation.pipeline.view.head)

    def owns(self, tool: str) -> bool:
        """Whether the pipeline added this tool, as it does `obs_recall`."""
        tools = self._conversation().pipeline.tools
        return tool in tools and tools[tool].role != "plan"

    def call(self, tool: str, arguments: dict[str, Any] | str) -> Any:
        """Run one of the pipeline's tools, and return the content for its result."""
        call, pipeline = call_of("", tool, arguments), self._conversation().pipeline
        parts = [part.replace(text=part.shown) for part in pipeline.run(call)]
        result = Result("", tuple(parts))
        if self._api == "openai-chat" and images_of(result):
            return f"{text_of([result])}\n[an image, which a Chat Completions result cannot hold]"
        return self._wire.blocks(result, "")

    @property
    def cost_change(self) -> float | None:
        """An estimate against no pipeline, net of rewrites and recalls; -0.2 is 20% less."""
        return self._conversations.cost_change

    def close(self) -> None:
        self._conversations.close_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _conversation(self) -> Conversation:
        if self._current is None:
            raise RuntimeError("call prepare() first")
        return self._current


def _plain(value: Any) -> Any:
    """Histories often hold the SDK's own objects."""
    return msgspec.to_builtins(
        value, enc_hook=lambda held: held.to_dict(mode="json", exclude_none=True)
    )
