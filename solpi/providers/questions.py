"""The `model` service: one question from a stage, outside the conversation."""

import time
from contextlib import closing

from solpi.core.errors import Unavailable
from solpi.core.transcript import Reply, Request, User
from solpi.stage import Question


def answer(question: Question) -> Reply:
    if not question.model:
        raise Unavailable("no model is chosen")
    from solpi.providers.client import Client

    request = Request(question.system, (), (User(question.message),))
    with closing(Client(question.model, question.base_url, cache=False)) as client:
        return client.reply(request, time.monotonic() + question.timeout)
