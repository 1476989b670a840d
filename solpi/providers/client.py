"""Stream replies from a provider, with prompt caching and retries."""

import math
import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import tenacity
from anyio.from_thread import BlockingPortal, start_blocking_portal
from pydantic_ai import exceptions as failures, messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from solpi.core.errors import InputError, Overflow, SolpiError
from solpi.core.transcript import Extent, Reply, Request, Result, Usage
from solpi.providers.apis import api_of
from solpi.providers.messages import from_response, is_empty, to_messages
from solpi.system.keys import mask_keys

ATTEMPTS = 6
_TRANSIENT = (
    failures.ModelRateLimitError,
    failures.ModelUnavailableError,
    failures.ModelServerError,
    failures.ModelConnectionError,
    failures.ModelEmptyResponseError,
    failures.ModelInvalidResponseError,
)


class _Incomplete(SolpiError):
    """A stream ended without a usable reply."""


@dataclass
class Client:
    name: str
    base_url: str | None = None
    effort: str | None = None
    on_text: Callable[[str], None] = lambda text: None
    on_retry: Callable[[str], None] = lambda reason: None
    cache: bool = True
    unusable: list[Usage] = field(default_factory=list)
    """The usage of replies that were billed but thrown away, for the caller to count."""
    _resources: ExitStack = field(default_factory=ExitStack, init=False, repr=False)
    _key: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self._api, self._model_name = api_of(self.name), self.name.partition(":")[2]
        names = self._api.key_names
        key = next(filter(None, map(os.environ.get, names)), "").strip()
        if not key and not self.base_url:
            raise InputError(
                f"{self.name} needs a key in {names[0]}, or --base-url for a local server"
            )
        self._key = key or "none"

    def reply(self, request: Request, deadline: float = math.inf) -> Reply:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type((_Incomplete, *_TRANSIENT)),
            wait=_pause,
            stop=tenacity.stop_after_attempt(ATTEMPTS)
            | tenacity.stop_before_delay(deadline - time.monotonic()),
            before_sleep=lambda state: self.on_retry(
                f"{self._explain(_error(state))}; trying again in {state.upcoming_sleep:.0f} s"
            ),
            reraise=True,
        )
        try:
            return retrying(self._attempt, request, deadline)
        except failures.ModelContextWindowExceededError as error:
            raise Overflow(self._explain(error)) from None
        except (failures.AgentRunError, failures.UserError, _Incomplete) as error:
            raise SolpiError(self._explain(error)) from None

    def close(self) -> None:
        self._resources.close()

    def _attempt(self, request: Request, deadline: float) -> Reply:
        reply = self._portal.start_task_soon(self._stream, request, deadline)
        try:
            return reply.result()
        except failures.ModelHTTPError as error:
            if not (self.cache and self._api.refuses_cache(error.status_code, str(error.body))):
                raise
            self.cache = False
            self.on_retry(f"{self._explain(error)}; trying again without cache breakpoints")
            return self._attempt(request, deadline)
        finally:
            reply.cancel()  # After Ctrl-C, this drops the connection.

    @cached_property
    def _portal(self) -> BlockingPortal:
        """An event loop in a thread of its own, since the caller's may be running one already."""
        portal = self._resources.enter_context(start_blocking_portal())
        self._resources.enter_context(portal.wrap_async_context_manager(self._model))
        return portal

    async def _stream(self, request: Request, deadline: float) -> Reply:
        parameters = ModelRequestParameters(
            function_tools=[
                ToolDefinition(
                    name=t.name,
                    description=t.description,
                    parameters_json_schema=t.schema,
                    strict=False,
                )
                for t in request.tools
            ],
            instruction_parts=[ai.InstructionPart(request.system)],
        )
        markable = self.cache and self._api.takes_breakpoints(self._model_name)
        marks = request.breakpoints if markable else ()
        async with model_request_stream(
            self._model,
            to_messages(request.items, marks, request.lasting),
            model_settings=self._settings(deadline, request.lasting),
            model_request_parameters=parameters,
        ) as stream:
            async for event in stream:
                if isinstance(event, ai.PartStartEvent) and isinstance(event.part, ai.TextPart):
                    self.on_text(event.part.content)
                elif isinstance(event, ai.PartDeltaEvent) and isinstance(
                    event.delta, ai.TextPartDelta
                ):
                    self.on_text(event.delta.content_delta)
            reply = from_response(response := stream.get())
        if error := _fault(request, reply, response.finish_reason):
            self.unusable.append(reply.usage)
            raise error
        return reply

    def _settings(self, deadline: float, lasting: Extent | None) -> Any:
        # Or pydantic-ai adds a notice of its own mid-session, which breaks the cache.
        settings: dict[str, Any] = {
            "cache": self.cache,
            "max_retries": 0,
            "framing_announcement": "never",
        }
        if deadline < math.inf:
            settings["request_timeout"] = max(0.001, deadline - time.monotonic())
        if self.effort:
            settings["thinking"] = self.effort != "none" and self.effort
        if self.cache:
            settings |= self._api.cache_settings(lasting)
        return settings | self._api.settings(self._model.profile, self.effort)

    @cached_property
    def _model(self) -> Model:
        return self._api.model(self._model_name, self._key, self.base_url)

    def _explain(self, error: BaseException | None) -> str:
        body = getattr(error, "body", None)
        body = body.get("error", body) if isinstance(body, dict) else body
        message = body.get("message", body) if isinstance(body, dict) else body or error
        status = (
            f" answered {error.status_code}" if isinstance(error, failures.ModelHTTPError) else ""
        )
        where = f" at {self.base_url}" if self.base_url else ""
        return mask_keys(f"{self.name}{where}{status}: {message}")[:600]


def _fault(request: Request, reply: Reply, finish_reason: str | None) -> SolpiError | None:
    if finish_reason == "content_filter":
        return SolpiError("the provider's content filter stopped the reply")
    # A model that has said everything beside its calls may have nothing to add to their results.
    ended = finish_reason == "stop" and isinstance(request.items[-1], Result)
    if finish_reason == "error" or (is_empty(reply) and not (ended or reply.cut_off)):
        return _Incomplete("the reply was empty or malformed")
    return None if finish_reason else _Incomplete("the stream ended early")


def _error(state: tenacity.RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _pause(state: tenacity.RetryCallState) -> float:
    asked: float | None = getattr(_error(state), "retry_after", None)
    return tenacity.wait_exponential_jitter(0.5, 30, jitter=0.5)(state) if asked is None else asked
