"""Answer a plugin's events: one line of JSON for each, on standard input and output."""

import json
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from solpi.config.definition import Definition
from solpi.core.errors import describe
from solpi.hosts.plugins import guarded
from solpi.hosts.plugins.formats import Format
from solpi.hosts.plugins.hosted import Hosted
from solpi.hosts.problems import logger
from solpi.providers.api import Json
from solpi.system import disk
from solpi.system.keys import mask_keys

EVENTS = (
    "setup",
    "call",
    "result",
    "recall",
    "guard",
    "message",
    "history",
    "settings",
    "usage",
    "ping",
)
QUICK, PATIENT = 15, 900
"""Seconds that a plugin waits for an answer. Only commands and models take long."""


class Server(logging.Handler):
    """It passes each logged problem on to the user, once."""

    def __init__(self, format: Format) -> None:
        super().__init__(logging.WARNING)
        self._format, self._id = format, ""
        self._hosted: Hosted | None = None
        self._said: set[str] = set()
        self._unsaid: list[str] = []
        self._terms: Json = {}

    def emit(self, record: logging.LogRecord) -> None:
        # Most of another agent's tools have no role, which is no problem of the user's.
        if (text := record.getMessage()) not in self._said and "no role is known" not in text:
            self._said.add(text)
            self._unsaid.append(mask_keys(text))

    def answer(self, event: Json) -> Json:
        try:
            name, hosted = event.pop("event"), self._session(**event.pop("where"))
            answer: Json = getattr(hosted, EVENTS[EVENTS.index(name)])(**event)
            hosted.save()
        except Exception as error:
            answer = {"error": mask_keys(describe(error))}
        tell, self._unsaid = self._unsaid, []
        return answer | self._terms | {"tell": tell}

    def _session(self, cwd: str, session: str, model: str) -> Hosted:
        if not self._hosted or session != self._id:
            self.close()
            root = guarded.root_of(Path(cwd))
            definition = guarded.pipeline_of(root)
            seconds = PATIENT if _may_be_slow(definition) else QUICK
            self._terms = {"guarded": definition.has_guard, "seconds": seconds}
            self._hosted, self._id = Hosted(definition, root, self._format, session, model), session
        return self._hosted

    def close(self) -> None:
        hosted, self._hosted = self._hosted, None
        if hosted:
            hosted.close()


def _may_be_slow(definition: Definition) -> bool:
    permissions = definition.permissions()
    asks = any(slot.entry.options.get("model") for slot in definition.slots)
    return bool(permissions.commands or permissions.scripts or asks)


def _own_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Whatever a stage or its commands read or print must stay out of the conversation."""
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    return pipes


def serve(format: Format) -> None:
    events, answers = _own_pipes()
    with suppress(OSError):
        disk.state_folder("plugins").joinpath(format.agent).touch()  # For `solpi doctor`.
    logger.addHandler(server := Server(format))
    try:
        for line in events:
            answers.write(msgspec.json.encode(server.answer(json.loads(line))) + b"\n")
            answers.flush()
    finally:
        server.close()
