"""solpi's own sessions as recordings, with the originals in place of what was shortened."""

from collections.abc import Sequence
from pathlib import Path

from solpi.agents.recording import Event, Recording, usual_terms
from solpi.core.content import to_text, valid_text
from solpi.core.transcript import Part, Reply, Result
from solpi.providers.anthropic import is_claude
from solpi.session.blobs import Blobs
from solpi.session.log import LogReader
from solpi.session.records import Added, Attached, Edited, Setup, Started, latest_branch


def read_log(path: Path) -> Recording:
    reader = LogReader(path.parent)
    recording = Recording("solpi", terms=usual_terms(claude=False), as_sent=False)
    events, rewritten = recording.stretches[0], False
    for record in latest_branch(reader.records()):
        if isinstance(record, Added):
            item = record.item
            if isinstance(item, Result):
                item = item.replace(parts=_restored(item.parts, reader.blobs))
            events.append(Event(record.time, item, isinstance(item, Reply), rewritten))
            rewritten = False
        elif isinstance(record, Edited):
            rewritten = True
        elif isinstance(record, Attached) and isinstance(last := events[-1].item, Result):
            parts = last.parts + _restored(record.parts, reader.blobs)
            events[-1] = Event(record.time, last.replace(parts=parts))
        elif isinstance(record, Setup):
            recording.own_setup_bytes = record.own_bytes
        elif isinstance(record, Started):
            recording.terms = usual_terms(is_claude(record.model))
            recording.model = (record.model or "").partition(":")[2]
    return recording


def _restored(parts: Sequence[Part], blobs: Blobs) -> tuple[Part, ...]:
    def original(part: Part, handle: str) -> Part:
        text = valid_text(to_text(blobs.get(handle)))
        return part.replace(text=text, handle=None, unreduced=None, shortened_by="")

    return tuple(original(part, part.unreduced) if part.unreduced else part for part in parts)
