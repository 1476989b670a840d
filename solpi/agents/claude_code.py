"""Claude Code: its tools and wording, transcripts, settings and launch."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from solpi.agents import claude_code_settings
from solpi.agents.product import Detour, Launch, McpSettings, Product, Row
from solpi.agents.recording import Recorder, Recording, seconds
from solpi.core.roles import Vocabulary
from solpi.core.transcript import Reply
from solpi.providers.anthropic import Messages, with_blocks
from solpi.providers.claude_cache import HOUR
from solpi.session import recall

# Attachments that are put before the model, with the field that holds their text.
_SHOWN = {
    "edited_text_file": "snippet",
    "diagnostics": "files",
    "hook_additional_context": "content",
}


class ClaudeCode(Product):
    name, command = "claude-code", "claude"
    user_agent = "claude-cli/"
    home_variable, usual_home = "CLAUDE_CONFIG_DIR", ".claude"
    transcript_folder, hooks_file = "projects", "settings.json"
    vocabulary = Vocabulary(
        shell=("powershell",),
        search=("glob",),
        edit=("multiedit", "notebookedit"),
        plan=("todowrite", "taskcreate", "taskupdate"),
        other=("webfetch", "websearch", "skill", "toolsearch", "tasklist", "taskget"),
        asks_user=("askuserquestion", "exitplanmode"),
        sub_agents=("task", "agent", "taskoutput"),
        path_keys=("notebook_path",),
        exit_code=("^Exit code ",),
        preamble=(r"Exit code \d+\n",),
        refusal=(
            "The user doesn't want to",
            r"\[Request interrupted by user",
            "Permission to use (?s:.){0,500} denied",
        ),
        interjection=("<system-reminder>\nThe user sent a",),
        report=(
            "<(?:task-notification|bash-stdout|local-command-stdout)>",
            r"<command-name>/compact</command-name>(?s:.)*<command-args>solpi</command-args>\s*\Z",
            # These two only if nothing else has been joined to them.
            r"(?:<system-reminder>\n)?<new-diagnostics>(?s:.)*</new-diagnostics>(?:\s|</[\w-]+>)*\Z",
            r"<system-reminder>\nNote: .* was modified(?s:(?!<system-reminder>).)*\Z",
        ),
    )

    def wrote(self, head: Sequence[Row]) -> bool:
        return True  # Its transcripts have no header, so it is asked last.

    def read(self, rows: Iterable[Row], recorder: Recorder) -> Recording:
        reply_id, hour_cache = None, False
        for row in _not_rewound(_own(list(rows))):
            kind, message = row.get("type"), row.get("message") or {}
            recorder.time = seconds(row.get("timestamp")) or recorder.time
            if kind == "assistant" and message.get("model") != "<synthetic>":
                # One reply spans several lines, each of which repeats its usage.
                if message.get("id") != reply_id or not recorder.reply:
                    recorder.start_reply(Reply(), _is_copy(row, recorder.counted))
                reply_id, usage = message.get("id"), message.get("usage") or {}
                assert recorder.reply
                reply = with_blocks(recorder.reply, message["content"])
                recorder.reply = reply.replace(usage=Messages.usage.read(usage))
                recorder.models[str(message.get("model"))] += 1
                hour_cache |= bool(Messages.usage.read(usage).long_write)
            elif kind == "user":
                _user(message["content"], recorder)
            elif kind == "attachment":
                _attachment(row["attachment"], recorder)
            elif row.get("subtype") == "compact_boundary":
                recorder.reset()
        return recorder.finish(Messages.terms.under(HOUR) if hour_cache else Messages.terms)

    def launch(self, arguments: list[str], detour: Detour) -> Launch:
        own = [self.mcp_settings().file, self.home / "settings.json"]
        arguments = claude_code_settings.routed(arguments, own, detour)
        allowed = f"--allowedTools=Bash({recall.COMMAND} *)"
        return Launch([allowed, *arguments], f"`{recall.COMMAND}` is allowed for this run.")

    def mcp_settings(self) -> McpSettings:
        folder = self.home if os.environ.get(self.home_variable) else Path.home()
        return McpSettings(folder / ".claude.json", "mcpServers", {"alwaysLoad": True})


def _own(rows: list[Row]) -> list[Row]:
    """A sub-agent's own file is all side chain. In its parent's, such rows are another history."""
    main = [row for row in rows if not row.get("isSidechain")]
    return main if any(row.get("type") == "assistant" for row in main) else rows


def _is_copy(row: Row, counted: set[str]) -> bool:
    key = f"{row['message'].get('id')} {row.get('timestamp')}"
    seen = key in counted
    counted.update([key] if row.get("timestamp") and row["message"].get("id") else [])
    return seen or "forkedFrom" in row


def _not_rewound(rows: list[Row]) -> Iterator[Row]:
    """A prompt is given up, with all that followed it, when a later one takes its place."""
    prompts = [row for row in rows if row.get("type") == "user" and _is_prompt(row["message"])]
    latest = {row.get("parentUuid"): row for row in prompts}
    gone = {
        row.get("uuid")
        for row in prompts
        if row.get("parentUuid") and latest[row["parentUuid"]] is not row
    }
    for row in rows:
        if row.get("uuid") and (row["uuid"] in gone or row.get("parentUuid") in gone):
            gone.add(row["uuid"])
        else:
            yield row


def _is_prompt(message: Row) -> bool:
    content = message["content"]
    return isinstance(content, str) or all("tool_use_id" not in block for block in content)


def _user(content: Any, recorder: Recorder) -> None:
    said = []
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, dict) and block.get("type") == "tool_result":
            recorder.result(block["tool_use_id"], block.get("content"), bool(block.get("is_error")))
        else:
            said.append(block)
    recorder.message(said)


def _attachment(attachment: Row, recorder: Recorder) -> None:
    if attachment.get("type") == "queued_command":
        recorder.message(attachment.get("prompt"))
    elif shown := attachment.get(_SHOWN.get(attachment.get("type", ""), "")):
        recorder.notice(shown if isinstance(shown, str) else json.dumps(shown))
