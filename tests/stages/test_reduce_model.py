"""The quotes that a model adds to a receipt."""

import json

import pytest

from mocks import Chat, Turn
from reducing import CHATTER, shown
from solpi import Reply, SolpiError
from solpi.stage import Services
from solpi.stages.reduce import Reduce


def consulted(log, answer):
    questions = []

    def model(question):
        questions.append(question)
        if isinstance(answer, Exception):
            raise answer
        return Reply(answer)

    receipt = shown(log, stage=Reduce(model="openai-chat:m"), services=Services(model=model))
    return receipt, questions[0].message


def test_a_models_quotes_are_verified_and_added():
    quotes = [{"line": 700, "text": "step 699 of the work"}, {"line": 701, "text": "invented"}]
    receipt, _ = consulted(CHATTER + "error: x", f"```json\n{json.dumps({'quotes': quotes})}\n```")
    assert "\n700: step 699 of the work\n" in receipt
    assert "invented" not in receipt


@pytest.mark.parametrize("answer", ["I cannot.", '{"quotes": 3}', SolpiError("timed out")])
def test_any_failure_of_the_model_leaves_the_local_receipt(answer):
    assert consulted(CHATTER + "error: x", answer)[0] == shown(CHATTER + "error: x")


def test_no_secret_reaches_the_model():
    secrets = [
        "password=hunter2",
        "-----BEGIN RSA PRIVATE KEY-----\nhunter2\n-----END RSA PRIVATE KEY-----",
        "GITHUB_\x1b[1mTOKEN=hunter2",
        "postgres://u:hunter2@db",
        '{"api_key": "a hunter2"}',
        "curl -H 'Authorization: Bearer hunter2' --password hunter2",
        "ghp_hunter2hunter2hunter2",
        "Authorization: Token hunter2\nDB_PASS=hunter2\ncurl -u admin:hunter2\nmysql -phunter2",
        "postgres://u:a/hunter2@db",
    ]
    _, message = consulted("\n".join([*secrets, "FAILED test_secrets.py::test_a", CHATTER]), "")
    assert "hunter2" not in message
    assert "FAILED test_secrets.py::test_a" in message


def test_the_models_cost_is_counted_and_it_may_time_out(solpi, write):
    fails = Turn(calls=[("bash", {"command": "seq 9000; echo error: x; false"})])
    with (
        Chat(fails, "Done.", fails, "Done.") as main,
        Chat('{"quotes": []}', Turn("Slow.", pause=3)) as reader,
    ):
        options = f"{{model: '{reader.model}', base_url: '{reader.url}', timeout: 2}}"
        path = write("p.yaml", f"stages: [{{use: reduce, with: {options}}}]")
        args = "Go.", "--model", main.model, "--base-url", main.url, "--pipeline", path, "--yes"
        counted, slow = (solpi("run", *args, "--json").json for _ in range(2))
    assert counted["cost_usd"] > slow["cost_usd"] * 2
    assert "the local receipt stands" in str(slow["stages"])
