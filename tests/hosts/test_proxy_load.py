"""Many conversations at once."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from helpers import COMMAND
from mocks import Anthropic
from proxying import HEADERS, history, outputs, proxied, talk
from solpi.history.history import History
from solpi.pipeline.pipeline import Pipeline


@pytest.mark.parametrize("shared", [0, 3], ids=["one message", "three rounds too"])
def test_twenty_conversations_with_one_opening_do_not_wait_for_each_other(
    shared, monkeypatch, solpi
):
    all_in_a_stage, process = threading.Barrier(20), Pipeline.process_result

    def slow(pipeline, call, parts):
        if parts[0].text.startswith("slow") and not api.bodies[1:]:
            all_in_a_stage.wait(30)
        return process(pipeline, call, parts)

    monkeypatch.setattr(Pipeline, "process_result", slow)
    with Anthropic(*["ok"] * 21) as api, proxied(api) as client, ThreadPoolExecutor(20) as pool:
        talk(client, api, shared, shared + 1)
        bodies = [history(api, [*outputs(shared), f"slow {n}"]) for n in range(20)]
        assert {response.status_code for response in pool.map(client.ask, bodies)} == {200}
    assert all(body in api.bodies for body in bodies)
    assert solpi("sessions", "list", "--json").json["sessions"][0]["requests"] == shared + 1


def test_one_opening_takes_no_more_work_than_many_even_after_400_others(monkeypatch):
    applied, apply = [], History.apply
    monkeypatch.setattr(History, "apply", lambda *args: (applied.append(1), apply(*args)))

    def work(task):
        for count in range(8, 16):
            for n in range(20):
                client.ask(history(api, [f"out {n}"] * count, task=task(n)))
            if count == 8:
                applied.clear()
        return len(applied)

    with Anthropic(*["ok"] * 999) as api, proxied(api) as client:
        for n in range(400):
            client.ask(history(api, [f"earlier {n}"]))
        assert work(lambda n: "Go.") == work(lambda n: f"Task {n}.")


def test_sixty_conversations_at_once_with_256_file_descriptors():
    all_at_the_provider = threading.Barrier(60)

    def reply(body):
        all_at_the_provider.wait(60)
        return "ok"

    def converse(n):
        bodies = (history(api, outputs(count), task=f"Task {n}.") for count in (1, 2))
        return [client.post(url + api.path, json=body).status_code for body in bodies]

    with Anthropic(*[reply] * 240) as api, httpx2.Client(headers=HEADERS, timeout=90) as client:
        limited = ["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh", *COMMAND]
        command = [*limited, "proxy", "--port", "0", "--upstream", api.url]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as proxy:
            try:
                url = next(line for line in proxy.stderr if "proxy at" in line).split()[-1]
                with ThreadPoolExecutor(60) as pool:
                    statuses = list(pool.map(converse, range(120)))
            finally:
                proxy.terminate()
            said = proxy.stderr.read()
    assert (statuses, "open files" in said) == ([[200, 200]] * 120, False)
