"""Find damage in stored sessions."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from solpi.core.errors import SolpiError, describe
from solpi.core.transcript import Item, Notice, Result
from solpi.session.log import LogReader
from solpi.session.records import Added, Attached, Edited, Record
from solpi.system import disk


def damage(path: Path) -> Iterator[str]:
    """Each bad line and blob, and each original that the log names but no session holds."""
    for blob in sorted(path.glob("blobs/[0-9a-f]*")):
        if disk.digest(blob) != blob.name:
            yield f"{blob} is damaged: its content does not match its hash"
    if not (path / "log.jsonl").exists():
        return
    reader = LogReader(path)
    try:
        for handle in _own_handles(reader):
            if not any(path.glob(f"blobs/{handle[4:]}*")):
                yield f"{path}: the original behind {handle} is missing"
    except (SolpiError, OSError) as error:
        yield describe(error)


def _own_handles(reader: LogReader) -> set[str]:
    handles: set[str | None] = set()
    for item in (item for record in reader.records() for item in _items(record)):
        if isinstance(item, Result | Notice):
            handles.update(h for part in item.parts for h in (part.handle, part.unreduced))
        if isinstance(item, Notice) and item.digest:
            handles.add(item.digest.handle)
    return set(filter(None, handles))


def _items(record: Record) -> Sequence[Item]:
    match record:
        case Added():
            return [record.item]
        case Attached():
            return [Result("", record.parts)]
        case Edited():
            return [item for edit in record.edits for item in edit.items]
    return []
