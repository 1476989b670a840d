"""The providers' request bodies, read into items and written back with only the edits changed."""

from solpi.providers.anthropic import Messages
from solpi.providers.api import Wire
from solpi.providers.chat import Chat
from solpi.providers.openai import Responses

WIRES: dict[str, Wire] = {"anthropic": Messages(), "openai": Responses(), "openai-chat": Chat()}
