"""Pi's transcripts: a tree of entries, of which the branch that ends last is the session."""

from collections.abc import Iterable
from typing import Any

from solpi.agents.recording import Recorder, Recording, seconds
from solpi.core.transcript import Notice, Reply, Usage, User, valid_text
from solpi.providers.anthropic import extended
from solpi.providers.roles import message_of

Row = dict[str, Any]


def read(rows: Iterable[Row]) -> Recording:
    entries, recorder, claude = _branch(list(rows)), Recorder("pi"), 0
    for index, entry in enumerate(entries):
        recorder.time = seconds(entry.get("timestamp")) or recorder.time
        if entry.get("type") == "compaction":
            ids = [other.get("id", "") for other in entries]
            first = entry.get("firstKeptEntryId")
            start = ids.index(first) if first in ids else entry.get("firstKeptEntryIndex", index)
            tail = Recorder("pi")
            for kept in entries[start:index]:
                _entry(kept, tail)
            recorder.reset([User(valid_text(entry["summary"])), *tail.items()])
        else:
            _entry(entry, recorder)
        if model := (entry.get("message") or {}).get("model"):
            claude += 1 if "claude" in model else -1
    return recorder.finish(claude=claude > 0)


def _branch(rows: list[Row]) -> list[Row]:
    if not any("parentId" in row for row in rows):
        return rows
    unvisited = {row["id"]: row for row in rows if "id" in row}
    path, row = [], unvisited.pop(next(reversed(unvisited)))
    while row:
        path.append(row)
        row = unvisited.pop(row.get("parentId"), {})
    return path[::-1]


def _entry(entry: Row, recorder: Recorder) -> None:
    message = entry.get("message") or {}
    role, content = message.get("role"), message.get("content")
    if role == "assistant" and content and message.get("stopReason") not in ("aborted", "error"):
        used = message.get("usage") or {}
        read, written = used.get("cacheRead", 0), used.get("cacheWrite", 0)
        usage = Usage(used.get("input", 0) + read + written, read, written, used.get("output", 0))
        recorder.start_reply(extended(Reply(usage=usage), content))
    elif role == "toolResult":
        recorder.result(message["toolCallId"], content, bool(message.get("isError")))
    elif role == "bashExecution" and not message.get("excludeFromContext"):
        recorder.say(Notice(valid_text(f"$ {message.get('command')}\n{message.get('output')}")))
    elif role == "user":
        recorder.say(message_of(content))
    elif entry.get("type") in ("custom_message", "branch_summary"):
        recorder.say(message_of(entry.get("content") or entry.get("summary")))
