"""solpi from Python: `run` for its own agent, and `Saver` for a pipeline in your own loop."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

import msgspec

from solpi.config.loader import choose, never
from solpi.config.locate import presets, project_root
from solpi.core.content import images_of, text_of
from solpi.core.errors import InputError, suggest
from solpi.core.tool import Tool
from solpi.core.transcript import Call, Image, Part, Result
from solpi.hosts.abilities import SAVER
from solpi.hosts.conversation.exchange import Exchange, services_of
from solpi.hosts.conversation.pairing import Pairing
from solpi.hosts.conversation.pool import Conversations
from solpi.hosts.loop.agent import Model, Outcome
from solpi.hosts.loop.opening import RunOptions, opened, read_image
from solpi.hosts.loop.start import Observer
from solpi.hosts.problems import logger
from solpi.hosts.toolbox import Toolbox
from solpi.providers.apis import WIRE_APIS
from solpi.providers.content import call_of
from solpi.system.files import Files
from solpi.system.permissions import Ask


def run(
    task: str | None = None,
    *,
    model: str | Model | None = None,
    base_url: str | None = None,
    effort: str | None = None,
    pipeline: str | Path | None = None,
    project: str | Path | None = None,
    images: Sequence[str | Path | Image] = (),
    resume: str | None = None,
    yes: bool = False,
    ask: Ask | None = None,
    max_requests: int | None = None,
    max_cost: float | None = None,
    max_time: float | None = None,
) -> Outcome:
    """Have solpi's agent do `task`, as `solpi run` does, and return how it ended.

    Without `yes`, each action that needs permission is put to `ask`, or else refused. Bad input
    raises `InputError`; a run that fails or reaches a limit says so in its outcome.
    """
    if not (task or resume):
        raise InputError("give a task, or a session to resume")
    options = RunOptions(
        model=model,
        base_url=base_url,
        effort=effort,
        pipeline=pipeline,
        project=project,
        resume=resume,
        yes=yes,
        max_requests=max_requests,
        max_cost=max_cost,
        max_time=max_time,
    )
    attached = [
        image if isinstance(image, Image) else read_image(image)
        for image in ([images] if isinstance(images, str | Path) else images)
    ]
    with opened(options, never, ask, Observer()) as session:
        outcome = session.agent.run(task, attached)
    if outcome.status == "stopped":  # The session is saved, and Ctrl-C is the caller's to handle.
        raise KeyboardInterrupt
    return outcome


class Prepared(dict[str, Any]):
    """The SDK's arguments for one request."""

    exchange: Exchange


class Saver:
    """Keep your history whole, and send what `prepare` returns.

    Without a `pipeline` it uses the file that every command uses. One serves any number of
    conversations, from threads or asyncio tasks.
    """

    def __init__(
        self, api: Literal["anthropic", "openai", "openai-chat"], pipeline: str | Path | None = None
    ) -> None:
        if api not in WIRE_APIS:
            raise InputError(f"no API {api!r}; {suggest(api, WIRE_APIS)}")
        root = project_root(Path.cwd())
        self._api, definition = WIRE_APIS[api], choose(root, pipeline, never)
        files = Files(Path.cwd() if pipeline else root, definition.permissions(), definition.files)
        self._conversations, self._pairing = Conversations(definition, files=files), Pairing()
        self._new_toolbox = partial(Toolbox, definition, "saver", services_of(files))
        self._toolbox = self._new_toolbox()
        self._servers = ExitStack()
        # A preset's gaps are in the manual; those of the user's own file may surprise them.
        level = logging.INFO if definition.path in presets().values() else logging.WARNING
        for gap in SAVER.gaps(definition):
            logger.log(level, "under Saver, %s", gap)

    def prepare(self, *, overflowed: bool = False, **request: Any) -> dict[str, Any]:
        """The SDK's arguments, with the pipeline's history, tools and prompt.

        If the provider refused the last request as too long, pass `overflowed`.
        """
        unset = ("NoneType", "Omit", "NotGiven")
        body = {key: value for key, value in request.items() if type(value).__name__ not in unset}
        headers, history = body.pop("extra_headers", {}), self._api.history_key
        if history not in body:
            raise InputError(f"a request to {self._api.name} needs `{history}`")
        body |= {"tools": list(body["tools"])} if "tools" in body else {}
        exchange = Exchange(self._api, body | {history: _plain(body[history])}, self._conversations)
        self._pairing.close_superseded(exchange)
        body, headers = exchange.prepare(headers, overflowed=overflowed)
        self._pairing.opened(exchange)
        prepared = Prepared(body, extra_headers=headers)
        prepared.exchange = exchange
        return prepared

    def record(self, response: Any, request: Mapping[str, Any] | None = None) -> None:
        """Call this once the provider has answered. Until then, no edit is committed.

        If this thread or task has several requests open, pass the one that `prepare` returned.
        """
        if not isinstance(answer := _plain(response), dict):
            raise InputError("record() takes the final response, as the SDK's object or as a dict")
        exchange = self._pairing.answered(self._api, answer, _exchange_of(request))
        if exchange and not exchange.accepted:
            exchange.accept()
            exchange.measure(self._api.usage.read(answer.get("usage")))

    def owns(self, tool: str) -> bool:
        """Whether the pipeline added this tool, as it does `obs_recall`."""
        return tool in self._toolbox.pipeline.tools

    def call(
        self, tool: str, arguments: dict[str, Any] | str, request: Mapping[str, Any] | None = None
    ) -> Any:
        """Run one of the pipeline's tools, and return the content for its result."""
        call = call_of("", tool, arguments)
        exchange = _exchange_of(request) or self._pairing.asking_for(call)
        if exchange and exchange.accepted and exchange.reply:
            parts: Sequence[Part] = exchange.run(call)
        else:  # No state is better than another conversation's.
            parts = self._new_toolbox().run(call, apply_stages=False)
        result = Result("", tuple(part.replace(text=part.shown) for part in parts))
        if images_of(result) and not self._api.images_in_results:
            return f"{text_of([result])}\n[an image, which this API's results cannot hold]"
        return self._api.blocks(result, "")

    @property
    def tools(self) -> list[Tool]:
        """The pipeline's tools, for a framework that must be given the tools that it runs."""

        def lent(tool: Tool) -> Tool:
            def run(args: dict[str, Any]) -> Sequence[Part]:
                return self._toolbox.run(Call("", tool.name, args), apply_stages=False)

            return dataclasses.replace(tool, run=run)

        return [lent(tool) for tool in self._toolbox.pipeline.tools.values()]

    def serve(self, upstream: str | None = None) -> str:
        """A loopback base URL that prepares and records each request, until `close`.

        It is for frameworks that build their own requests. They go on to `upstream`, by default
        the server that the provider's SDK would have used.
        """
        from solpi.hosts.proxy import routes
        from solpi.hosts.proxy.server import Proxy, serving

        proxy = Proxy(self._conversations, routes.upstreams(upstream, from_environment=True))
        return self._servers.enter_context(serving(proxy, 0)) + self._api.url_suffix

    @property
    def cost_change(self) -> float | None:
        """An estimate against no pipeline, net of rewrites and recalls; -0.2 is 20% less."""
        return self._conversations.cost_change

    def close(self) -> None:
        self._servers.close()
        self._conversations.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _exchange_of(request: Mapping[str, Any] | None) -> Exchange | None:
    if request is not None and not isinstance(request, Prepared):
        raise TypeError("`request` must be the very object that prepare() returned")
    return request.exchange if request else None


def _plain(value: Any) -> Any:
    """Histories often hold the SDK's own objects."""

    def as_data(held: Any) -> Any:
        if dump := getattr(held, "to_dict", None) or getattr(held, "model_dump", None):
            return dump(mode="json", exclude_none=True)
        raise InputError(f"a {type(held).__name__} is neither JSON data nor an SDK's message")

    return msgspec.to_builtins(value, enc_hook=as_data)
