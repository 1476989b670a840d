from solpi import Notice, Reply, Result, User
from solpi.agents import transcripts


def test_a_prompt_that_was_rewound_is_left_out(save):
    def row(kind, text, parent):
        return {
            "type": kind,
            "uuid": text,
            "parentUuid": parent,
            "message": {"id": text, "content": text},
        }

    rows = [
        row("assistant", "a", None),
        row("user", "no", "a"),
        row("assistant", "b", "no"),
        row("user", "yes", "a"),
    ]
    assert [event.item.text for event in transcripts.read(save(rows)).stretches[0]] == ["a", "yes"]


def kinds(recording):
    return [[type(event.item) for event in stretch] for stretch in recording.stretches]


def test_codex_rounds_exit_codes_and_compaction(save):
    def item(**payload):
        return {"type": "response_item", "payload": payload}

    user = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Go."}]}
    count = {
        "type": "event_msg",
        "payload": {"type": "token_count", "info": {"last_token_usage": {"input_tokens": 9}}},
    }
    rows = [
        item(**user),
        item(type="reasoning"),
        item(type="function_call", call_id="a", name="exec_command", arguments='{"cmd": "make"}'),
        item(
            type="custom_tool_call", call_id="b", name="apply_patch", input="*** Update File: a.py"
        ),
        count,
        item(type="custom_tool_call_output", call_id="b", output="aborted by user"),
        item(
            type="function_call_output", call_id="a", output="Process exited with code 2\nOutput:"
        ),
        item(type="message", role="user", content="<subagent_notification>done"),
        count,
        {"type": "compacted", "payload": {"replacement_history": [user]}},
    ]
    recording = transcripts.read(save(rows))
    assert kinds(recording) == [[User, Reply, Result, Result, Notice], [User]]
    _, reply, shell, patch, _ = (event.item for event in recording.stretches[0])
    assert (reply.usage.prompt, reply.calls[0].command, reply.calls[1].paths) == (
        9,
        "make",
        ("a.py",),
    )
    assert (shell.parts[0].exit_code, patch.parts[0].from_user) == (2, True)


def test_pi_follows_its_last_branch_and_keeps_a_tail(save):
    def entry(id, parent, role):
        message = {"role": role, "content": [{"type": "text", "text": id}]}
        return {"type": "message", "id": id, "parentId": parent, "message": message}

    compaction = {
        "type": "compaction",
        "id": "c",
        "parentId": "kept",
        "summary": "S",
        "firstKeptEntryId": "kept",
    }
    rows = [
        {"type": "session"},
        entry("u", None, "user"),
        entry("left", "u", "assistant"),
        entry("kept", "u", "assistant"),
        compaction,
    ]
    stretches = transcripts.read(save(rows)).stretches
    assert [[(e.item.text, e.sent) for e in s] for s in stretches] == [
        [("u", False), ("kept", True)],
        [("S", False), ("kept", False)],
    ]
