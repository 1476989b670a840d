"""Loopback stand-ins for the providers' APIs, which reject what the real ones reject."""

from mocks.anthropic import Anthropic
from mocks.gemini import Gemini
from mocks.openai import Chat, Responses
from mocks.server import Fault, Turn

APIS = [Anthropic, Responses, Chat, Gemini]
__all__ = ["APIS", "Anthropic", "Chat", "Fault", "Gemini", "Responses", "Turn"]
