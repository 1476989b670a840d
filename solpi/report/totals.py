"""Add up the savings of stored sessions."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from solpi.report.ledger import Ledger, Line
from solpi.session.log import LogReader
from solpi.session.records import Started
from solpi.session.store import WIRE_PREFIX

UNKNOWN = "unknown"


class Labels(NamedTuple):
    day: str
    project: str
    agent: str
    model: str
    session: str


@dataclass
class Total:
    """Costs are in input tokens, and dollars are those of the priced lines."""

    sessions: set[str] = field(default_factory=set)
    requests: int = 0
    unpriced_requests: int = 0
    cost: float = 0
    saved: float = 0
    cost_usd: float | None = None
    saved_usd: float | None = None

    def add(self, session: str, line: Line) -> None:
        self.sessions.add(session)
        self.requests += bool(line.prompts)
        self.cost += line.cost
        self.saved += line.saved
        if line.unit is None:
            self.unpriced_requests += bool(line.prompts)
        else:
            self.cost_usd = (self.cost_usd or 0) + line.cost * line.unit
            self.saved_usd = (self.saved_usd or 0) + line.saved * line.unit

    @property
    def percent(self) -> float:
        """The saving, of what `none` would have cost."""
        plain = self.cost + self.saved
        return round(100 * self.saved / plain, 1) + 0.0 if plain > 0 else 0.0

    def figures(self) -> dict[str, Any]:
        return {
            "sessions": len(self.sessions),
            "requests": self.requests,
            "unpriced_requests": self.unpriced_requests,
            "cost_usd": self.cost_usd and round(self.cost_usd, 6),
            "saved_usd": self.saved_usd and round(self.saved_usd, 6),
            "cost_tokens": round(self.cost),
            "saved_tokens": round(self.saved),
            "saved_percent": self.percent,
        }


class Totals:
    """Of the lines that are `wanted`: in all, and by each value of the labels named in `by`."""

    def __init__(self, by: Iterable[str], wanted: Callable[[Labels], bool]) -> None:
        self.whole, self._wanted = Total(), wanted
        self.groups = {label: defaultdict[str, Total](Total) for label in by}

    def add(self, path: Path) -> None:
        """A session that cannot be read to its end adds nothing."""
        for labels, line in [pair for pair in _labelled(path) if self._wanted(pair[0])]:
            self.whole.add(labels.session, line)
            for label, totals in self.groups.items():
                totals[getattr(labels, label)].add(labels.session, line)


def _labelled(path: Path) -> Iterator[tuple[Labels, Line]]:
    reader = LogReader(path)
    ledger = Ledger(records := reader.records(), reader.blobs)
    project = agent = ""
    for started in (record for record in records if isinstance(record, Started)):
        own = "" if path.name.startswith(WIRE_PREFIX) else "solpi"
        project, agent = started.root or project, started.agent or agent or own
    names = [name or UNKNOWN for name in (project, agent, ledger.model, path.name)]
    for line in ledger.lines():
        yield Labels(date.fromtimestamp(line.record.time).isoformat(), *names), line
