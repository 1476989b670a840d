import pytest

from helpers import pipeline_of
from solpi import Call, Part, Reply, Result
from solpi.config.loader import load
from solpi.core.roles import COMMON
from solpi.hosts.conversation.exchange import Exchange
from solpi.hosts.conversation.pool import Conversations
from solpi.providers.apis import WIRE_APIS


@pytest.mark.parametrize(
    ("name", "args", "role", "command"),
    [
        ("execute_bash", {"command": "make", "is_input": False}, "shell", "make"),
        ("run", {"cmd": ["make", "a b"]}, "shell", "make 'a b'"),
        ("view_file", {"file_path": "a"}, "read", None),
        ("replace", {"path": "a", "old_str": "x", "new_str": "y"}, "edit", None),
        ("save", {"path": "a", "content": "x"}, "write", None),
        ("look", {"path": ".", "pattern": "x"}, "search", None),
        ("delete_file", {"path": "a"}, "other", None),
        ("Terminal", {"keys": "make"}, "shell", "make"),
    ],
)
def test_a_tool_gets_its_role_from_the_file_or_from_its_arguments(name, args, role, command):
    call = COMMON.with_roles({"terminal": "shell"}).call(Call("c", name, args))
    assert (call.role, call.command) == (role, command)


def test_the_summary_lists_the_tools_that_are_still_unknown():
    pipeline = pipeline_of(roles={"fetch": "other"})
    for name in ("fetch", "mystery", "mystery"):
        pipeline.add(Reply(calls=(Call("c", name),)))
        pipeline.add(Result("c", (Part("text"),)))
    assert pipeline.activity()["solpi"] == [
        "no role is known for the tool mystery; give it one under `roles:` (x2)"
    ]


@pytest.mark.parametrize(("tool", "key"), [("execute_bash", "command"), ("terminal", "keys")])
def test_the_proxy_reduces_the_log_of_a_shell_with_any_name(write, tool, key):
    use = {"type": "tool_use", "id": "c", "name": tool, "input": {key: "make"}}
    log = "Exit code 2\n" + "step\n" * 2000 + "error: x"
    result = {"type": "tool_result", "tool_use_id": "c", "content": log}
    messages = [("user", "Go."), ("assistant", [use]), ("user", [result])]
    body = {"model": "m", "messages": [{"role": r, "content": c} for r, c in messages]}
    body["tools"] = [{"name": tool, "input_schema": {"properties": {key: {}}}}]
    conversations = Conversations(load(write("p.yaml", "roles: {terminal: shell}")), stored=False)
    assert "exit code 2; receipt" in str(
        Exchange(WIRE_APIS["anthropic"], body, conversations).prepare({})
    )
