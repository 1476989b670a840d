"""Find the conversation that a request continues, from its content alone."""

import dataclasses
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from itertools import takewhile

from solpi.config.definition import Definition
from solpi.core.errors import InUse
from solpi.core.pricing import Tariff, Terms
from solpi.core.transcript import chain
from solpi.hosts.conversation.conversation import Conversation, reading
from solpi.providers import WIRES
from solpi.providers.anthropic import cache_marks
from solpi.providers.api import Json
from solpi.session.records import Record
from solpi.session.store import Session, StoredSession
from solpi.stage import Services


def name_of(api: str, body: Json, can_recall: bool) -> str:
    """Histories with the same opening share a session, in which each is its own branch."""
    wire = WIRES[api]
    natives = list(takewhile(lambda native: not wire.from_model(native), wire.history(body)))
    opening = (piece.item for piece in wire.read(natives))
    return reduce(chain, opening, f"{api} {body.get('model')} {can_recall}")[:20]


@dataclasses.dataclass
class Conversations:
    definition: Definition
    stored: bool = True
    clock: Callable[[], float] = time.time
    listener: Callable[[Record], None] = lambda record: None
    terms: Terms | None = None
    """In place of each model's own."""
    open: OrderedDict[str, Conversation] = dataclasses.field(default_factory=OrderedDict)
    _closed_costs: tuple[float, float] = (0, 0)

    def get(self, name: str, api: str, body: Json, services: Services) -> Conversation:
        if name not in self.open:
            tariff = self._tariff(api, body)
            session = self._stored(name) if self.stored else Session()
            pipeline = self.definition.start(
                session,
                tariff=tariff,
                services=services,
                clock=self.clock,
                listener=self.listener,
                live=services.recall is not None,
            )
            self.open[name] = Conversation(pipeline, WIRES[api], api == "anthropic")
        self.open.move_to_end(name)
        return self.open[name]

    def _stored(self, name: str) -> Session:
        """Another pipeline starts afresh, and so does a second process with the same opening."""
        stem = f"wire-{name[:14]}{self.definition.digest[:6]}"
        for number in range(1, 100):
            with suppress(InUse):
                return StoredSession.named(f"{stem}-{number}" if number > 1 else stem)
        raise InUse(f"session {stem} is in use by too many processes")

    def _tariff(self, api: str, body: Json) -> Tariff:
        tariff = Tariff(f"{api}:{body.get('model')}", self.definition.settings.prices, self.terms)
        with reading():
            marks = cache_marks(body, body["messages"]) if api == "anthropic" else []
        if any(mark.get("ttl") == "1h" for mark in marks):
            return dataclasses.replace(
                tariff, fixed_terms=dataclasses.replace(tariff.terms, write=2, ttl=3600)
            )
        return tariff

    def close(self, name: str) -> None:
        conversation = self.open.pop(name)
        conversation.pipeline.session.close()
        cost, plain = self._closed_costs
        self._closed_costs = cost + conversation.cost, plain + conversation.plain_cost

    def close_all(self) -> None:
        for name in list(self.open):
            self.close(name)

    @property
    def cost_change(self) -> float | None:
        """An estimate against no pipeline, net of rewrites and recalls; -0.2 is 20% less."""
        held = [(each.cost, each.plain_cost) for each in self.open.values()]
        cost, plain = map(sum, zip(self._closed_costs, *held, strict=True))
        return float(cost / plain - 1) if plain else None
