"""The `model` service: one question from a stage, outside the conversation."""

import time

from solpi.errors import Unavailable
from solpi.stage import Question
from solpi.transcript import Reply, Request, User


def answer(question: Question) -> Reply:
    if not question.model:
        raise Unavailable("no model is chosen")
    from solpi.agent.client import Client

    request = Request(question.system, (), (User(question.message),))
    client = Client(question.model, question.base_url, cache=False)
    return client.reply(request, time.monotonic() + question.timeout)
