"""The APIs by name."""

from solpi.core.errors import suggest
from solpi.providers.anthropic import Messages
from solpi.providers.api import Api
from solpi.providers.google import Gemini
from solpi.providers.openai import Chat, Responses
from solpi.providers.openrouter import CLAUDE, ClaudeChat, ClaudeResponses
from solpi.providers.wire import WireApi

WIRE_APIS: dict[str, WireApi] = {api.name: api for api in (Messages(), Responses(), Chat())}
APIS: dict[str, Api] = {**WIRE_APIS, Gemini.name: Gemini()}
_FOR_CLAUDE: dict[str, WireApi] = {api.name: api for api in (ClaudeResponses(), ClaudeChat())}


def api_of(model: str) -> Api:
    """The API that a `PROVIDER:NAME` names. Raises ValueError if it names none."""
    provider, _, name = model.partition(":")
    if provider not in APIS:
        raise ValueError(f"it must be PROVIDER:NAME; for the provider, {suggest(provider, APIS)}")
    if not name:
        raise ValueError(f"add the model's name, as in {provider}:NAME")
    return for_model(WIRE_APIS[provider], name) if provider in WIRE_APIS else APIS[provider]


def for_model(api: WireApi, name: str) -> WireApi:
    """`api` as it must be spoken to the model of that name."""
    return _FOR_CLAUDE.get(api.name, api) if CLAUDE.search(name) else api
