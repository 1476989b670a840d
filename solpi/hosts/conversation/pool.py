"""The conversations that a proxy or a `Saver` has open. Any thread may use them."""

import hashlib
import operator
import resource
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from pathlib import Path

import msgspec

from solpi.agents import VOCABULARY
from solpi.config.definition import Definition
from solpi.config.locate import project_root
from solpi.core.pricing import Terms
from solpi.hosts.conversation.conversation import Conversation, reading
from solpi.hosts.conversation.guarding import guarded_body
from solpi.hosts.conversation.storage import open_session
from solpi.hosts.conversation.tree import Branch, Tree
from solpi.hosts.problems import log_problems
from solpi.providers.api import Json
from solpi.providers.tariffs import tariff_of
from solpi.providers.wire import WireApi
from solpi.session.records import Started
from solpi.session.store import WIRE_PREFIX, Session
from solpi.stage import Services
from solpi.system.files import Files

_MOST_OPEN = 64
"""Each holds a file descriptor. Others are closed, and read from disk when they go on."""
_LOOSE_END = 4
"""How many of its last messages an agent may send differently, as when it moves a cache mark."""


def share_of_descriptors(one_in: int) -> int:
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return (2**20 if limit == resource.RLIM_INFINITY else limit) // one_in


@dataclass(frozen=True)
class Caller:
    """What a request says of the conversation that it belongs to."""

    name: str
    """The same for all that have one opening."""
    api: WireApi
    body: Json
    history: list[Json]
    services: Services
    agent: str


@dataclass
class _Family:
    """What the conversations with one opening share."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    tree: Tree | None = None


@dataclass(eq=False)
class _Slot:
    last: Caller
    family: _Family
    lock: threading.Lock = field(default_factory=threading.Lock)
    users: int = 0
    conversation: Conversation | None = None

    def fit(self, caller: Caller) -> int:
        """Above 0 if it can take the request. Any could, but another's would start over."""
        if self.last is caller:
            return len(caller.history) + 2
        shared = sum(takewhile(bool, map(operator.eq, self.last.history, caller.history)))
        return 0 if self.users or shared < len(self.last.history) - _LOOSE_END else shared + 1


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
        self._root = str(project_root(Path.cwd()))
        self._most_open = min(_MOST_OPEN, share_of_descriptors(4))
        self._slots: list[_Slot] = []
        """The least recently used first."""
        self._lock = threading.Lock()
        self._closed_cost = self._closed_plain_cost = 0.0

    @contextmanager
    def use(self, caller: Caller) -> Iterator[Conversation]:
        """A conversation that can take the request, for this thread alone."""
        with self._lock:
            slot = self._take_slot(caller)
        try:
            with slot.lock:
                slot.conversation = slot.conversation or self._open(slot.family, caller)
                yield slot.conversation
        finally:
            with self._lock:
                slot.users -= 1
                self._close_idle(keep=self._most_open)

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
            held = [slot.conversation.savings for slot in self._slots if slot.conversation]
            cost = self._closed_cost + sum(savings.cost for savings in held)
            plain = self._closed_plain_cost + sum(savings.plain_cost for savings in held)
        return cost / plain - 1 if plain else None

    def _take_slot(self, caller: Caller) -> _Slot:
        fits = {slot: slot.fit(caller) for slot in self._slots if slot.last.name == caller.name}
        slot = max(fits, key=fits.__getitem__, default=None)
        if slot and fits[slot]:
            self._slots.remove(slot)
        else:
            slot = _Slot(caller, slot.family if slot else _Family())
        self._slots.append(slot)
        slot.last, slot.users = caller, slot.users + 1
        return slot

    def _open(self, family: _Family, caller: Caller) -> Conversation:
        api, prices = caller.api, self.definition.settings.prices
        tariff = tariff_of(api, str(caller.body.get("model")), prices, self.terms)
        with reading():
            tariff = api.tariff_for(caller.body, tariff)
        start = partial(
            self.definition.start,
            tariff=tariff,
            services=caller.services,
            clock=self.clock,
            live=caller.services.recall is not None,
            plan_tools=False,
            listener=log_problems,
        )
        with family.lock:  # Only the first of them may log how the session began.
            family.tree = family.tree or Tree(self._session(caller.name))
            conversation = Conversation(branch := Branch(family.tree), start, api, self.vocabulary)
            if not any(isinstance(record, Started) for record in branch.records):
                started = Started(self._root, model=tariff.model, agent=caller.agent)
                conversation.pipeline.log(started)
            branch.save()
        return conversation

    def _session(self, name: str) -> Session:
        """Another pipeline or project starts afresh."""
        setting = hashlib.sha256(ascii([self.definition.digest, self._root]).encode()).hexdigest()
        return open_session(f"{WIRE_PREFIX}{name[:14]}{setting[:6]}") if self.stored else Session()

    def _close_idle(self, keep: int) -> None:
        idle = [slot for slot in self._slots if not slot.users]
        for slot in idle[: max(0, len(self._slots) - keep)]:
            self._slots.remove(slot)
            if slot.conversation:
                self._closed_cost += slot.conversation.savings.cost
                self._closed_plain_cost += slot.conversation.savings.plain_cost
            if slot.family.tree and all(other.family is not slot.family for other in self._slots):
                slot.family.tree.session.close()
