"""One session for all the histories with the same opening, each a branch that works alone."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

from solpi.core.errors import SolpiError
from solpi.hosts.conversation.storage import report_unsaved
from solpi.session.records import Added, Edited, Record
from solpi.session.store import Session


@dataclass(frozen=True)
class Tip:
    """A point of the hash chain, as a branch last saw it."""

    key: str
    records: int


class Tree:
    """A session's records, by the point that they belong to. Any thread may use it."""

    def __init__(self, session: Session) -> None:
        self.session, self._lock = session, threading.Lock()
        self._places: dict[str, list[int]] = {}
        self._parents: dict[str, str] = {}
        self._index(0)
        session.hold()

    def holds(self, key: str) -> bool:
        return not key or key in self._parents

    def tip(self, key: str) -> Tip:
        return Tip(key, len(self._places.get(key, ())))

    def path_to(self, key: str) -> tuple[list[Record], Tip]:
        """The records of `key` and of the points before it, in the order of the log."""
        with self._lock:
            tip, places = self.tip(key), list(self._places.get("", ()))
            while key:
                places += self._places[key]
                key = self._parents[key]
            return [self.session.records[place] for place in sorted(places)], tip

    def grow(self, tip: Tip, records: Sequence[Record], *, durable: bool = True) -> bool:
        """False if another branch has since stored the same items, or edited what they follow."""
        with self._lock:
            if not self._fit(tip, records):
                return False
            start = len(self.session.records)
            for record in records:
                self.session.append(record)
            self._index(start)
            try:
                self.session.commit(durable=durable)
            except (OSError, SolpiError) as error:  # They stay pending, for the next commit.
                report_unsaved(error)
            return True

    def _fit(self, tip: Tip, records: Sequence[Record]) -> bool:
        unseen = (self.session.records[n] for n in self._places.get(tip.key, [])[tip.records :])
        builds_on_view = any(isinstance(record, Added | Edited) for record in records)
        return (
            self.holds(tip.key)
            and not any(isinstance(record, Added) and self.holds(record.key) for record in records)
            and not (builds_on_view and any(isinstance(record, Edited) for record in unseen))
        )

    def _index(self, start: int) -> None:
        for place, record in enumerate(self.session.records[start:], start):
            point = record.key if isinstance(record, Added) else record.at
            self._places.setdefault(point, []).append(place)
            if isinstance(record, Added):
                self._parents[point] = record.at


class Branch(Session):
    """What one pipeline sees of a tree. Its records are pending until `save`."""

    def __init__(self, tree: Tree) -> None:
        super().__init__()
        self.tree, self.blobs = tree, tree.session.blobs
        self.hold()
        self.move_to("")

    def move_to(self, key: str) -> None:
        self.pending = 0
        self.records, self.tip = self.tree.path_to(key)

    @property
    def unsaved(self) -> list[Record]:
        return self.records[len(self.records) - self.pending :]

    def save(self, *, durable: bool = True) -> bool:
        """Add the pending records to the tree, if they still fit."""
        if (records := self.unsaved) and not self.tree.grow(self.tip, records, durable=durable):
            return False
        keys = [self.tip.key, *(record.key for record in records if isinstance(record, Added))]
        before = 1 if keys[1:] else self.tip.records
        self.tip = Tip(keys[-1], before + sum(record.at == keys[-1] for record in records))
        self.commit()
        return True
