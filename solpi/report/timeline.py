"""What happened in a session, in the terms that the page shows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from solpi.core.content import text_of, to_text, valid_text
from solpi.core.errors import SolpiError
from solpi.core.transcript import Image, Notice, Part, Reply, Result
from solpi.history.history import History
from solpi.session.blobs import Blobs
from solpi.session.records import Added, Attached, Edited, Note, Record

_EXCERPT = 1_500
_SAMPLES = 2


@dataclass(frozen=True)
class Change:
    stage: str
    subject: str
    before: str
    after: str
    sizes: tuple[int, int]


@dataclass(frozen=True)
class Rewrite:
    request: int
    record: Edited
    samples: list[Change]


@dataclass(frozen=True)
class Picture:
    request: int
    part: Part
    reference: bytes | None


@dataclass
class Timeline:
    """Feed it a session's records, or those of each stretch of a replay."""

    requests: int = 0
    fused: int = 0
    """Results that came without a request of their own."""
    rewrites: list[Rewrite] = field(default_factory=list)
    shortened: list[tuple[int, Change]] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    notes: Counter[tuple[str, str]] = field(default_factory=Counter)

    def read(self, records: Iterable[Record], blobs: Blobs) -> None:
        history = History()
        for record in records:
            match record:
                case Added(item=Reply() as reply) if not reply.is_poll:
                    self.requests += 1
                case Added(item=Result(parts=parts) | Notice(parts=parts)) | Attached(parts=parts):
                    self._parts(parts, blobs)
                case Edited():
                    self.rewrites.append(
                        Rewrite(self.requests + 1, record, _samples(record, history))
                    )
                case Note():
                    self.notes[record.stage, record.text] += 1
            history.apply(record)

    def _parts(self, parts: Sequence[Part], blobs: Blobs) -> None:
        for part in parts:
            self.fused += part.saves_request
            if part.unreduced:
                before = valid_text(to_text(_held(blobs, part.unreduced) or b"(no longer stored)"))
                subject = part.command or " ".join(part.paths) or part.tool
                self.shortened.append(
                    (self.requests, _change(part.shortened_by, subject, before, part.text))
                )
            if isinstance(part.image, Image):
                reference = _held(blobs, part.details.get("reference"))
                self.pictures.append(Picture(self.requests, part, reference))


def _held(blobs: Blobs, handle: object) -> bytes | None:
    try:
        return blobs.get(handle) if isinstance(handle, str) else None
    except SolpiError:
        return None


def _samples(batch: Edited, history: History) -> list[Change]:
    """Each stage's largest edits."""
    edits = sorted(batch.edits, key=lambda edit: -sum(history.sizes[edit.start : edit.stop]))
    chosen = (
        e for stage in batch.removed for e in [e for e in edits if e.stage == stage][:_SAMPLES]
    )
    return [
        _change(
            e.stage,
            f"{e.stop - e.start} items",
            text_of(history.items[e.start : e.stop]),
            text_of(e.items),
        )
        for e in chosen
    ]


def _change(stage: str, subject: str, before: str, after: str) -> Change:
    return Change(
        stage, subject[:120], _excerpt(before), _excerpt(after), (len(before), len(after))
    )


def _excerpt(text: str) -> str:
    if len(text) <= _EXCERPT:
        return text
    head, tail = text[: _EXCERPT // 2], text[-_EXCERPT // 2 :]
    return f"{head}\n[… {len(text) - _EXCERPT:,} characters …]\n{tail}"
