"""The providers' request bodies, read into items and written back with only the edits changed."""

from solpi.formats.wire.chat import Chat
from solpi.formats.wire.messages import Messages
from solpi.formats.wire.pieces import Wire
from solpi.formats.wire.responses import Responses

WIRES: dict[str, Wire] = {"anthropic": Messages(), "openai": Responses(), "openai-chat": Chat()}
