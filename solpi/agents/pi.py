"""Pi: its tools and wording, transcripts, settings and launch."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from solpi.agents.product import TARGET_HEADER, Detour, Launch, McpSettings, Product, Row
from solpi.agents.recording import Recorder, Recording, seconds, usual_terms
from solpi.core.content import valid_text
from solpi.core.roles import Vocabulary
from solpi.core.transcript import Item, Reply, User
from solpi.core.usage import UsageNames
from solpi.providers.anthropic import is_claude, with_blocks

_EXTENSION = Path(__file__).with_name("pi_proxy.js")
USAGE = UsageNames("input", "cacheRead", "cacheWrite", "output", prompt_includes_cache=False)


class Pi(Product):
    name = command = "pi"
    user_agent = r"pi\b"
    home_variable, usual_home = "PI_CODING_AGENT_DIR", ".pi/agent"
    vocabulary = Vocabulary(search=("find",), exit_code=("^Command exited with code ",))

    def wrote(self, head: Sequence[Row]) -> bool:
        return bool(head) and head[0].get("type") == "session"

    def read(self, rows: Iterable[Row], recorder: Recorder) -> Recording:
        header, *_ = rows = list(rows)
        entries = _branch(rows)
        # A fork's copies keep their times, which are before its own.
        forked = seconds(header.get("timestamp")) if header.get("parentSession") else 0
        for index, entry in enumerate(entries):
            recorder.time = seconds(entry.get("timestamp")) or recorder.time
            if entry.get("type") == "compaction":
                recorder.reset(_carried_over(entries, index, recorder.another()))
            else:
                _entry(entry, recorder, recorder.time < forked)
        return recorder.finish(usual_terms(is_claude(recorder.model)))

    def launch(self, arguments: list[str], detour: Detour) -> Launch:
        proxy = json.dumps({"url": detour.to(None), "header": TARGET_HEADER})
        extension = detour.scratch / "solpi-proxy.js"
        extension.write_text(f"const proxy = {proxy};\n{_EXTENSION.read_text()}")
        return Launch(["--extension", str(extension), *arguments])

    def mcp_settings(self) -> McpSettings:
        return McpSettings(self.home / "mcp.json", "mcpServers", {"exposure": "direct"})


def _branch(rows: list[Row]) -> list[Row]:
    """Entries form a tree, of which the branch that ends last is the session."""
    if not any("parentId" in row for row in rows):
        return rows
    rows = [row for row in rows if "id" in row]
    places, path, at = {row["id"]: n for n, row in enumerate(rows)}, [], len(rows) - 1
    while at >= 0:
        path.append(rows[at])
        parent = rows[at].get("parentId")
        # If the parent's line was torn, the entry before it stands in.
        at = min(places.get(parent, at), at - 1) if parent else -1
    return path[::-1]


def _carried_over(entries: list[Row], index: int, recorder: Recorder) -> list[Item]:
    compaction, ids = entries[index], [entry.get("id", "") for entry in entries]
    first = compaction.get("firstKeptEntryId")
    start = ids.index(first) if first in ids else compaction.get("firstKeptEntryIndex", index)
    for kept in entries[start:index]:
        _entry(kept, recorder)
    return [User(valid_text(compaction["summary"])), *recorder.items()]


def _entry(entry: Row, recorder: Recorder, copied: bool = False) -> None:
    message = entry.get("message") or {}
    role, content = message.get("role"), message.get("content")
    if role == "assistant" and content and message.get("stopReason") not in ("aborted", "error"):
        blocks = content if isinstance(content, str) else list(map(as_anthropic_block, content))
        reply = Reply(usage=USAGE.read(message.get("usage")))
        recorder.start_reply(with_blocks(reply, blocks), copied)
        recorder.models[str(message.get("model"))] += 1
    elif role == "toolResult":
        recorder.result(message["toolCallId"], content, bool(message.get("isError")))
    elif role == "bashExecution" and not message.get("excludeFromContext"):
        recorder.notice(f"$ {message.get('command')}\n{message.get('output')}")
    elif role == "user":
        recorder.message(content)
    elif entry.get("type") in ("custom_message", "branch_summary"):
        recorder.message(entry.get("content") or entry.get("summary"))


def as_anthropic_block(block: Row) -> Row:
    if block["type"] == "toolCall":
        return block | {"type": "tool_use", "input": block.get("arguments")}
    return block
