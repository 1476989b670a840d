"""A recorded session, in our items, whichever agent wrote it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from solpi.core.content import valid_text
from solpi.core.pricing import Terms
from solpi.core.roles import Vocabulary
from solpi.core.transcript import Call, Item, Notice, Reply, Result, Usage
from solpi.providers.anthropic import Messages
from solpi.providers.content import pieces_of, result_of, text_in
from solpi.providers.openai import Responses


@dataclass(frozen=True)
class Event:
    time: float
    item: Item
    sent: bool = False
    """Whether it is a reply that cost a request, unlike one from before a compaction or a fork."""
    rethought: bool = False
    """Whether the reply followed a real rewrite, so that its output already pays for that."""


@dataclass
class Recording:
    agent: str
    stretches: list[list[Event]] = field(default_factory=lambda: [[]])
    """The agent's own compaction ends one stretch of history and starts the next."""
    terms: Terms = Terms()
    """Those under which it was billed, as far as it shows."""
    model: str = ""
    """The one that it names most often."""
    own_setup_bytes: int = 0
    """What a pipeline had added to the recorded prompt."""
    as_sent: bool = True
    """Whether its usage is that of these very items, and not of shorter forms."""
    bad_lines: tuple[int, ...] = ()


def usual_terms(claude: bool) -> Terms:
    """A transcript of any other model is priced as if OpenAI had served it."""
    return Messages.terms if claude else Responses.terms


def seconds(stamp: Any) -> float:
    return datetime.fromisoformat(stamp).timestamp() if isinstance(stamp, str) else 0.0


class Recorder:
    """Puts each result right after its call, as a request has it. Logs interleave them."""

    def __init__(self, agent: str, vocabulary: Vocabulary) -> None:
        self._recording, self._vocabulary = Recording(agent), vocabulary
        self.counted: set[str] = set()
        """Replies that other transcripts hold too, for agents that do not mark a fork's copies."""
        self.time = 0.0
        self.models: Counter[str] = Counter()
        self.reply: Reply | None = None
        """The reply being read. Its round is open until the next one starts."""
        self._reply_time, self._copied = 0.0, False
        self._results: dict[str, Event] = {}
        self._later: list[Event] = []

    @property
    def model(self) -> str:
        return max(self.models, key=self.models.__getitem__, default="")

    def start_reply(self, reply: Reply, copied: bool = False) -> None:
        """A reply that a fork `copied` from its parent cost no request here."""
        self._close_round()
        self.reply, self._reply_time, self._copied = reply, self.time, copied

    def result(self, call_id: str, content: Any, failed: bool = False) -> None:
        calls = self.reply.calls if self.reply else ()
        if call := next((call for call in calls if call.id == call_id), None):
            result = result_of(self._vocabulary.call(call), content, failed, self._vocabulary)
            self._results[call_id] = Event(self.time, result)
        else:
            self.notice(text_in(content))

    def message(self, content: Any) -> None:
        if any(pieces := pieces_of(content)):
            self._later.append(Event(self.time, self._vocabulary.message(pieces)))

    def notice(self, text: str) -> None:
        if text:
            self._later.append(Event(self.time, Notice(valid_text(text))))

    def another(self) -> "Recorder":
        """For the history that an agent carries over its own compaction."""
        return Recorder(self._recording.agent, self._vocabulary)

    def reset(self, kept: Sequence[Item] = ()) -> None:
        self._close_round()
        carried = (i.replace(usage=Usage()) if isinstance(i, Reply) else i for i in kept)
        self._recording.stretches.append([Event(self.time, item) for item in carried])

    def items(self) -> list[Item]:
        self._close_round()
        return [event.item for event in self._recording.stretches[-1]]

    def finish(self, terms: Terms) -> Recording:
        self._close_round()
        self._recording.terms, self._recording.model = terms, self.model
        return self._recording

    def _close_round(self) -> None:
        events = self._recording.stretches[-1]
        if self.reply:
            reply = self.reply.replace(usage=Usage()) if self._copied else self.reply
            events.append(Event(self._reply_time, self._vocabulary.reply(reply), not self._copied))
            events += [self._results.get(c.id) or self._unanswered(c) for c in self.reply.calls]
        events += self._later
        self.reply, self._results, self._later = None, {}, []

    def _unanswered(self, call: Call) -> Event:
        return Event(self._reply_time, Result(call.id, ()))
