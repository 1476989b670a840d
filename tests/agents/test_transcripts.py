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


def sent(recording):
    return [event.item.text for event in recording.stretches[0] if event.sent]


def claude_reply(text, **more):
    message = {"id": text, "content": text, "usage": {"input_tokens": "many", "output_tokens": "7"}}
    return {"type": "assistant", "timestamp": "2030-01-01T00:00:00Z", "message": message} | more


def test_a_sub_agent_counts_in_its_own_file_only(save):
    side = claude_reply("side", isSidechain=True)
    assert sent(transcripts.read(save([side]))) == ["side"]
    assert sent(transcripts.read(save([side, claude_reply("main")]))) == ["main"]


def test_counts_may_be_text(save):
    usage = transcripts.read(save([claude_reply("a")])).stretches[0][0].item.usage
    assert (usage.prompt, usage.output) == (0, 7)


def test_what_a_fork_of_claude_code_copied_counts_once(save):
    counted = set()
    transcripts.read(save([claude_reply("a")]), counted=counted)
    rows = [claude_reply("a"), claude_reply("b", forkedFrom={}), claude_reply("c")]
    assert sent(transcripts.read(save(rows), counted=counted)) == ["c"]


def test_what_a_fork_of_codex_copied_is_history_but_no_request(save):
    def row(second, kind, **payload):
        return {"timestamp": f"2030-01-01T00:00:0{second}Z", "type": kind, "payload": payload}

    def say(second, role, text):
        return row(second, "response_item", type="message", role=role, content=text)

    rows = [row(0, "session_meta", forked_from_id="p"), say(0, "assistant", "old")]
    recording = transcripts.read(save([*rows, say(5, "user", "On."), say(9, "assistant", "new")]))
    assert (kinds(recording), sent(recording)) == ([[Reply, User, Reply]], ["new"])


def pi_reply(name, parent, year=2031):
    message = {"role": "assistant", "content": name}
    return {"id": name, "parentId": parent, "timestamp": f"{year}-01-01", "message": message}


def test_what_a_fork_of_pi_copied_is_no_request(save):
    header = {"type": "session", "timestamp": "2030-01-01", "parentSession": "p"}
    rows = [header, pi_reply("old", None, 2029), pi_reply("new", "old")]
    assert sent(transcripts.read(save(rows))) == ["new"]


def test_a_torn_line_is_named_and_the_history_before_it_stays(save, solpi):
    rows = [{"type": "session"}, pi_reply("a", None), pi_reply("b", "a"), pi_reply("c", "b")]
    path = save(rows)
    path.write_text(path.read_text().replace('{"id": "b"', '{"id'))
    assert sent(transcripts.read(path)) == ["a", "c"]
    assert solpi("replay", path, "--json").json["transcripts"][0]["skipped_lines"] == [3]
