"""Codex: its tools and wording, transcripts, settings and launch."""

import dataclasses
import json
import math
from collections.abc import Iterable, Sequence

from solpi.agents import codex_settings
from solpi.agents.product import Detour, Launch, McpSettings, Product, Row
from solpi.agents.recording import Recorder, Recording, seconds
from solpi.core.roles import Vocabulary
from solpi.core.tokens import BYTES_PER_TOKEN
from solpi.core.transcript import Item, Reply
from solpi.core.usage import count_of
from solpi.providers.openai import Responses, is_result, with_output
from solpi.session import recall
from solpi.system.shell import search_path

_API = Responses()
_USAGE = dataclasses.replace(Responses.usage, cache_read="cached_input_tokens")
_COPYING = 1
"""Seconds in which a fork writes its parent's history, with new timestamps."""


class Codex(Product):
    name = command = user_agent = "codex"
    home_variable, usual_home = "CODEX_HOME", ".codex"
    hooks_file, after_connecting = "hooks.json", "Codex will ask you to trust the hook."
    vocabulary = Vocabulary(
        shell=("shell_command", "local_shell", "exec_command", "exec", "write_stdin"),
        read=("view_image",),
        edit=("apply_patch",),
        plan=("update_plan",),
        other=("spawn_agent", "send_input", "web_search"),
        asks_user=("request_user_input",),
        sub_agents=("wait_agent", "close_agent"),
        patched_file=(r"^\*\*\* (?:Update|Add|Delete) File: (.+)",),
        exit_code=("^Exit code: ", "^Process exited with code ", '"exit_code":'),
        preamble=(r"(?:Command: .*\n)?(?:Chunk ID|Exit code)(?:.*\n){1,5}?Output:\n?",),
        bookkeeping=(
            r"^(?:Command|Chunk ID): .*\n",
            r"^Wall time: 0(?:\.\d+)? seconds\n",
            r"^Original token count: \d+\n",  # Output that was cut says so itself.
        ),
        still_running=("^Process running with session ID",),
        polls=("write_stdin",),
        typing_keys=("chars",),
        failed_edit=("(?i:apply_patch .*failed|exit code: [1-9])", '.*"exit_code":[1-9]'),
        refusal=("aborted by user", "(?s:.){0,200}rejected by (?:the )?user"),
        report=("<subagent_notification>",),
    )

    def wrote(self, head: Sequence[Row]) -> bool:
        return any("payload" in row for row in head)

    def read(self, rows: Iterable[Row], recorder: Recorder) -> Recording:
        """Its transcripts hold the items of the Responses API."""
        replying, counted, forked = False, None, -math.inf
        for row in rows:
            kind, payload = row.get("type"), row.get("payload") or {}
            recorder.time = seconds(row.get("timestamp")) or recorder.time
            if kind == "session_meta" and payload.get("forked_from_id"):
                forked = recorder.time
            elif kind == "turn_context":
                recorder.models[str(payload.get("model"))] += 1
            elif kind == "response_item":
                replying = _item(payload, recorder, replying, recorder.time < forked + _COPYING)
            elif kind == "compacted":
                recorder.reset(_carried_over(payload, recorder.another()))
            elif payload.get("type") == "token_count" and payload.get("info") not in (
                None,
                counted,
            ):
                counted = payload["info"]
                if recorder.reply and not recorder.reply.usage.prompt:
                    used = counted.get("last_token_usage") or {}
                    recorder.reply = _with_usage(recorder.reply, used)
        return recorder.finish(_API.terms)

    def launch(self, arguments: list[str], detour: Detour) -> Launch:
        arguments, environment = codex_settings.routed(arguments, self.home, detour)
        # Codex runs commands in a login shell, which may reset the PATH that leads to solpi.
        path = ["-c", f"shell_environment_policy.set.PATH={json.dumps(search_path())}"]
        notice = f"`{recall.COMMAND}` only reads, so the sandbox allows it."
        return Launch([*path, *arguments], notice, environment)

    def mcp_settings(self) -> McpSettings:
        return McpSettings(self.home / "config.toml", "mcp_servers", {})


def _item(item: Row, recorder: Recorder, replying: bool, copied: bool = False) -> bool:
    """Record `item`, and say whether the model is still replying."""
    if _API.from_model(item):
        if not (replying and recorder.reply):
            recorder.start_reply(Reply(), copied)
        assert recorder.reply
        recorder.reply = with_output(recorder.reply, item)
        return True
    if is_result(item):
        recorder.result(item["call_id"], item.get("output"))
    elif "content" in item:
        recorder.message(item["content"])
    return False


def _carried_over(compaction: Row, recorder: Recorder) -> list[Item]:
    replying = False
    for item in compaction.get("replacement_history") or ():
        replying = _item(item, recorder, replying)
    recorder.message(compaction.get("message"))
    return recorder.items()


def _with_usage(reply: Reply, used: dict[str, int]) -> Reply:
    thinking = round(count_of(used.get("reasoning_output_tokens")) * BYTES_PER_TOKEN)
    return reply.replace(usage=_USAGE.read(used), thinking_bytes=thinking)
