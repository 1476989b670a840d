"""The messages that each agent hands to its plugins."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from solpi.agents.pi import USAGE, as_anthropic_block
from solpi.core.content import text_of
from solpi.core.roles import Vocabulary
from solpi.core.transcript import Image, Item, Reply, Result
from solpi.providers.anthropic import Messages, with_blocks
from solpi.providers.api import Json
from solpi.providers.content import call_of, encoded, with_text
from solpi.providers.wire import Piece, Pieces, WireApi


class Format(WireApi):
    agent: ClassVar[str]
    between_turns: ClassVar[bool] = False
    """Whether a rewrite replaces the agent's own history, which it allows only between turns."""


class PiMessages(Format):
    agent = "pi"
    usage = replace(USAGE, long_write="cacheWrite1h")

    def read(self, natives: Sequence[Json], vocabulary: Vocabulary) -> list[Piece]:
        pieces = Pieces(vocabulary)
        for message in natives:
            role, content = message["role"], message.get("content")
            if role == "assistant":
                blocks = list(map(as_anthropic_block, content or ()))
                pieces.reply(with_blocks(Reply(), blocks), [message])
            elif role == "toolResult":
                pieces.result(message["toolCallId"], content, message, bool(message.get("isError")))
            else:  # A summary, or the output of the user's own command, has no `content`.
                pieces.message(content or message.get("summary") or message.get("output"), message)
        return pieces.finish()

    def image(self, image: Image) -> Json:
        return {"type": "image", "mimeType": image.media_type, "data": encoded(image)}

    def rewritten(self, item: Item, source: Piece | None) -> Piece:
        piece = super().rewritten(item, source)
        for key in ("summary", "output"):
            if source and piece is not source and key in piece.native[0]:
                return Piece(item, [source.native[0] | {key: text_of([item])}])
        return piece if source else Piece(item, [{"timestamp": 0, **piece.native[0]}])


class ClaudeRows(Format):
    """A row with a `handle` stands for all that Claude Code knows of it, such as its thinking."""

    agent, between_turns = "claude-code", True
    usage = Messages.usage

    def read(self, natives: Sequence[Json], vocabulary: Vocabulary) -> list[Piece]:
        pieces = Pieces(vocabulary)
        reply, rows = Reply(), list[Json]()
        for row, following in zip(natives, [*natives[1:], {}], strict=False):
            if row["role"] == "assistant":
                reply, rows = _with_row(reply, row), [*rows, row]
                if following.get("role") != "assistant":
                    pieces.reply(reply, rows)
                    reply, rows = Reply(), []
            elif results := row.get("toolResults"):
                for each in results:
                    own = row if len(results) == 1 else _row(toolResults=[each])
                    pieces.result(each["tool_use_id"], each["text"], own, each["isError"])
            else:
                pieces.message(row["text"], row)
        return pieces.finish()

    def image(self, image: Image) -> Json:
        return Messages().image(image)

    def rewritten(self, item: Item, source: Piece | None) -> Piece:
        text = text_of([item])
        if source and (not source.native or text.split() == text_of([source.item]).split()):
            return source
        if isinstance(item, Result) and source:
            [result] = source.native[0]["toolResults"]
            return Piece(item, [_row(toolResults=[result | {"text": text}])])
        return Piece(
            item, [_row(text=text, role="assistant" if isinstance(item, Reply) else "user")]
        )


def _row(**fields: object) -> Json:
    return {"role": "user", "text": "", "toolUses": [], **fields}


def _with_row(reply: Reply, row: Json) -> Reply:
    calls = (call_of(use["tool_use_id"], use["tool"], use["input"]) for use in row["toolUses"])
    return with_text(reply, row["text"]).replace(calls=(*reply.calls, *calls))


class CodexHooks(Format):
    """Its hooks are shown no history."""

    agent = "codex"


FORMATS: dict[str, Format] = {"claude": ClaudeRows(), "pi": PiMessages()}
