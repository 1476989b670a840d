"""A pipeline's tools outside any conversation. Any thread may call them."""

import threading
from collections.abc import Sequence

from solpi.config.definition import Definition
from solpi.core.transcript import Call, Part
from solpi.hosts.problems import log_problems
from solpi.session.store import Session
from solpi.stage import Services


class Toolbox:
    def __init__(self, definition: Definition, name: str, services: Services) -> None:
        session = Session.with_stored_blobs(name)
        self.pipeline = definition.start(
            session, services=services, plan_tools=False, listener=log_problems
        )
        self._lock = threading.Lock()

    def run(self, call: Call, *, apply_stages: bool) -> Sequence[Part]:
        """With `apply_stages`, the stages see the result now; otherwise with the next request."""
        with self._lock:
            parts = list(self.pipeline.run(call))
            return self.pipeline.process_result(call, parts) if apply_stages else parts
