"""A recorded session, in our items, whichever agent wrote it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from solpi.core.transcript import Call, Item, Notice, Reply, Result, Usage, User
from solpi.providers.roles import message_of, result_of


@dataclass(frozen=True)
class Event:
    time: float
    item: Item
    sent: bool = False
    """Whether the item is a reply that cost a request, and not one carried over a compaction."""
    rethought: bool = False
    """Whether the reply followed a real rewrite, so that its output already pays for that."""


@dataclass
class Recording:
    agent: str
    stretches: list[list[Event]] = field(default_factory=lambda: [[]])
    """The agent's own compaction ends one stretch of history and starts the next."""
    claude: bool = False
    long_cache: bool = False
    own_setup_bytes: int = 0
    """What a pipeline had added to the recorded prompt."""


def seconds(stamp: Any) -> float:
    return datetime.fromisoformat(stamp).timestamp() if isinstance(stamp, str) else 0.0


class Recorder:
    """Puts each result right after its call, as a request has it. Logs interleave them."""

    def __init__(self, agent: str) -> None:
        self._recording = Recording(agent)
        self.time = 0.0
        self.reply: Reply | None = None
        """The reply being read. Its round is open until the next one starts."""
        self._reply_time = 0.0
        self._results: dict[str, Event] = {}
        self._later: list[Event] = []

    def start_reply(self, reply: Reply) -> None:
        self._close_round()
        self.reply, self._reply_time = reply, self.time

    def result(self, call_id: str, content: Any, failed: bool = False) -> None:
        calls = self.reply.calls if self.reply else ()
        if call := next((call for call in calls if call.id == call_id), None):
            self._results[call_id] = Event(self.time, result_of(call, content, failed))
        else:
            self.say(Notice(message_of(content).text))

    def say(self, item: User | Notice) -> None:
        if item.text or (isinstance(item, User) and item.images):
            self._later.append(Event(self.time, item))

    def reset(self, kept: Sequence[Item] = ()) -> None:
        self._close_round()
        carried = (i.replace(usage=Usage()) if isinstance(i, Reply) else i for i in kept)
        self._recording.stretches.append([Event(self.time, item) for item in carried])

    def items(self) -> list[Item]:
        self._close_round()
        return [event.item for event in self._recording.stretches[-1]]

    def finish(self, claude: bool, long_cache: bool = False) -> Recording:
        self._close_round()
        self._recording.claude, self._recording.long_cache = claude, long_cache
        return self._recording

    def _close_round(self) -> None:
        events = self._recording.stretches[-1]
        if self.reply:
            events.append(Event(self._reply_time, self.reply, sent=True))
            events += [self._results.get(c.id) or self._unanswered(c) for c in self.reply.calls]
        events += self._later
        self.reply, self._results, self._later = None, {}, []

    def _unanswered(self, call: Call) -> Event:
        return Event(self._reply_time, Result(call.id, ()))
