"""The conversations that a proxy or a `Saver` has open. Any thread may use them."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

import msgspec

from solpi.agents import VOCABULARY
from solpi.config.definition import Definition
from solpi.core.errors import InUse
from solpi.core.pricing import Terms
from solpi.hosts.conversation.conversation import Conversation, reading
from solpi.hosts.conversation.guarding import guarded_body
from solpi.hosts.problems import log_problems
from solpi.providers.api import Json
from solpi.providers.tariffs import tariff_of
from solpi.providers.wire import WireApi
from solpi.session.store import WIRE_PREFIX, Session, StoredSession
from solpi.stage import Services
from solpi.system.files import Files

MOST_OPEN = 48
"""Each holds two file descriptors. Others are closed, and read from disk when they go on."""


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    users: int = 0
    conversation: Conversation | None = None


@dataclass
class Conversations:
    definition: Definition
    stored: bool = True
    files: Files | None = None
    """Given by a caller that runs the pipeline's tools itself, as a `Saver`'s does."""
    clock: Callable[[], float] = time.time
    terms: Terms | None = None
    """In place of each model's own."""

    def __post_init__(self) -> None:
        self.vocabulary = VOCABULARY.with_roles(self.definition.settings.roles)
        self._slots: OrderedDict[str, _Slot] = OrderedDict()
        self._lock = threading.Lock()
        self._closed_cost = self._closed_plain_cost = 0.0

    @contextmanager
    def use(
        self, name: str, api: WireApi, body: Json, services: Services
    ) -> Iterator[Conversation]:
        """The conversation of that name, for this thread alone."""
        with self._lock:
            slot = self._slots.setdefault(name, _Slot())
            self._slots.move_to_end(name)
            slot.users += 1
        try:
            with slot.lock:
                slot.conversation = slot.conversation or self._open(name, api, body, services)
                yield slot.conversation
        finally:
            with self._lock:
                slot.users -= 1
                self._close_idle(keep=MOST_OPEN)

    def guarded(self, data: bytes) -> bytes:
        """The body of any other request, as the guards leave it. Raises Unreadable if not JSON."""
        with reading():
            body = msgspec.json.decode(data)
        guards = self.definition.start(
            services=Services(files=self.files), listener=log_problems
        ).guards
        return (
            data if (masked := guarded_body(body, guards)) == body else msgspec.json.encode(masked)
        )

    def close(self) -> None:
        with self._lock:
            self._close_idle(keep=0)

    @property
    def cost_change(self) -> float | None:
        """An estimate against no pipeline, net of rewrites and recalls; -0.2 is 20% less."""
        with self._lock:
            held = [s.conversation.savings for s in self._slots.values() if s.conversation]
            cost = self._closed_cost + sum(savings.cost for savings in held)
            plain = self._closed_plain_cost + sum(savings.plain_cost for savings in held)
        return cost / plain - 1 if plain else None

    def _open(self, name: str, api: WireApi, body: Json, services: Services) -> Conversation:
        tariff = tariff_of(api, str(body.get("model")), self.definition.settings.prices, self.terms)
        with reading():
            tariff = api.tariff_for(body, tariff)
        with ExitStack() as on_failure:
            session = self._stored(name) if self.stored else Session()
            on_failure.callback(session.close)
            pipeline = self.definition.start(
                session,
                tariff=tariff,
                services=services,
                clock=self.clock,
                live=services.recall is not None,
                plan_tools=False,
                listener=log_problems,
            )
            on_failure.pop_all()
        return Conversation(pipeline, api, self.vocabulary)

    def _stored(self, name: str) -> Session:
        """Another pipeline starts afresh, and so does a second process with the same opening."""
        stem = f"{WIRE_PREFIX}{name[:14]}{self.definition.digest[:6]}"
        for number in range(1, 100):
            with suppress(InUse):
                return StoredSession.named(f"{stem}-{number}" if number > 1 else stem)
        raise InUse(f"session {stem} is in use by too many processes")

    def _close_idle(self, keep: int) -> None:
        idle = [name for name, slot in self._slots.items() if not slot.users]
        for name in idle[: max(0, len(idle) - keep)]:
            if conversation := self._slots.pop(name).conversation:
                conversation.pipeline.session.close()
                self._closed_cost += conversation.savings.cost
                self._closed_plain_cost += conversation.savings.plain_cost
