"""OpenRouter's names for models, and Claude behind its versions of OpenAI's APIs.

Claude caches nothing unless it is asked to, and a client of those APIs seldom asks.
"""

import re
from typing import TYPE_CHECKING, Any

from solpi.core.pricing import Tariff
from solpi.core.transcript import Extent
from solpi.providers.anthropic import Messages
from solpi.providers.api import Json
from solpi.providers.breakpoints import MOST, marked, parts_of
from solpi.providers.claude_cache import tariff_under
from solpi.providers.openai import BREAKPOINT, Chat, OpenAiApi, Responses

if TYPE_CHECKING:
    from pydantic_ai.models.openai import OpenAIChatModel

CLAUDE = re.compile(r"(^~?|/)anthropic/claude-")
_CACHE = {"cache_control": {"type": "ephemeral"}}


def listing(name: str) -> str | None:
    """Where a name of the form `MAKER/MODEL` has its prices."""
    return f"openrouter:{name.removeprefix('openrouter/')}" if "/" in name else None


class _Claude(OpenAiApi):
    terms = Messages.terms
    cache_fields = (*OpenAiApi.cache_fields, "cache_control")

    def takes_breakpoints(self, name: str) -> bool:
        return True

    def tariff_for(self, body: Json, tariff: Tariff) -> Tariff:
        return tariff_under(self._marks(body, "cache_control"), tariff)

    def cached(self, body: Json) -> Json:
        # A write costs extra, which a lone question would never earn back.
        goes_on = body.get("tools") or any(map(self.from_model, self.history(body)))
        asked = self._marks(body, "cache_control") or self._marks(body, BREAKPOINT)
        return self._with_cache(body) if goes_on and not asked else body

    def _with_cache(self, body: Json) -> Json:
        raise NotImplementedError


class ClaudeResponses(_Claude, Responses):
    """Its parts take OpenAI's breakpoints, which OpenRouter translates, but no `cache_control`."""

    def cache_settings(self, lasting: Extent | None) -> Json:
        return {"extra_body": dict(_CACHE)}

    def _with_cache(self, body: Json) -> Json:
        return body | _CACHE

    def _spare_marks(self, body: Json) -> tuple[int, Json]:
        # Longer lifetimes must come first, and the agent's own mark is the last.
        if any(mark.get("ttl") == "1h" for mark in self._marks(body, "cache_control")):
            return 0, {}
        return super()._spare_marks(body)


class ClaudeChat(_Claude, Chat):
    """Its parts are marked, since not every host of Claude takes a mark on the whole request."""

    def cache_settings(self, lasting: Extent | None) -> Json:
        return {"openrouter_cache_messages": True}

    def _model_class(self) -> "type[OpenAIChatModel]":
        # The library's own OpenRouter model cannot put a breakpoint on an old tool result, and
        # sends back signed reasoning, which a rewrite makes invalid.
        from pydantic_ai.models.openai import OpenAIChatModel

        class Cached(OpenAIChatModel):
            async def _map_messages(self, *args: Any, model_settings: Any = None) -> Any:
                messages: Any = await super()._map_messages(*args, model_settings=model_settings)
                wanted = (model_settings or {}).get("openrouter_cache_messages")
                return _with_ends_marked(_translated(messages)) if wanted else messages

        return Cached

    def _with_cache(self, body: Json) -> Json:
        return body | {"messages": _with_ends_marked(body["messages"])}

    def _spare_marks(self, body: Json) -> tuple[int, Json]:
        marks = self._marks(body, "cache_control")
        # Longer lifetimes must come first, so among mixed ones no place is safe.
        if len({mark.get("ttl", "5m") for mark in marks}) != 1:
            return 0, {}
        return MOST - len(marks), {"cache_control": marks[-1]}


def _translated(messages: list[Json]) -> list[Json]:
    for part in parts_of(messages):
        if part.pop(BREAKPOINT, None):
            part.update(_CACHE)
    return messages


def _with_ends_marked(messages: list[Json]) -> list[Json]:
    """The end, for the next request, and if a mark is left the prompt, for a rewrite of all."""
    used = sum("cache_control" in part for part in parts_of(messages))
    return marked(messages, [len(messages), 1][: MOST - used], _CACHE, Chat.text_type)
