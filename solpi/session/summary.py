"""What a stored session came to, read without disturbing its writer."""

from dataclasses import dataclass
from pathlib import Path

from solpi.core.transcript import EDITING, Reply, Result, User, dollars
from solpi.session import stamps
from solpi.session.log import LogReader
from solpi.session.records import Added, Changed, Ended, Pinged, Spent, Started
from solpi.session.store import WIRE_PREFIX, is_in_use


@dataclass(frozen=True)
class Summary:
    session: str
    path: Path
    status: str
    reason: str
    task: str
    final: str
    requests: int
    cost_usd: float | None
    changed: tuple[str, ...]
    pid: int | None

    def __str__(self) -> str:
        cost = dollars(self.cost_usd)
        head = f"{self.session}: {self.status}" + (f" ({self.reason})" if self.reason else "")
        names = [*self.changed[:200], "…"] if len(self.changed) > 200 else self.changed
        lines = [
            f"{head}, {self.requests} requests, {cost}",
            f"changed: {', '.join(names) or 'nothing'}",
        ]
        return "\n".join(filter(None, [*lines, self.final]))


def summarise(path: Path) -> Summary:
    # Before the log is read, or a run that ends just now would look lost.
    running = is_in_use(path)
    records = LogReader(path).records()
    items = [record.item for record in records if isinstance(record, Added)]
    replies = [item for item in items if isinstance(item, Reply) and not item.is_poll]
    starts = [record for record in records if isinstance(record, Started)]
    last = next((r for r in reversed(records) if isinstance(r, Started | Added | Ended)), None)
    ended = last if isinstance(last, Ended) and not running else None
    # A proxy's session has no end of its own.
    unended = "idle" if path.name.startswith(WIRE_PREFIX) else "lost"
    costs = [
        bill.cost_usd for bill in (*replies, *records) if isinstance(bill, Reply | Spent | Pinged)
    ]
    noted = [name for record in records if isinstance(record, Changed) for name in record.paths]
    noted += [] if running else stamps.changed(path)  # A killed run could log none.
    parts = (part for item in items if isinstance(item, Result) for part in item.parts)
    edited = (p.paths[-1] for p in parts if p.role in EDITING and p.paths and not p.failed)
    return Summary(
        session=path.name,
        path=path,
        status="running" if running else ended.status if ended else unended,
        reason=ended.reason if ended else "",
        task=next((item.text for item in items if isinstance(item, User)), ""),
        final=items[-1].text if ended and items and isinstance(items[-1], Reply) else "",
        requests=len(replies),
        cost_usd=sum(filter(None, costs)) if any(cost is not None for cost in costs) else None,
        changed=tuple(sorted({*noted, *edited})),
        pid=starts[-1].pid if starts else None,
    )
