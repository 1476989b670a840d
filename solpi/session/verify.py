"""Find damage in stored sessions."""

from collections.abc import Iterator
from pathlib import Path

from solpi.core.errors import SolpiError, describe
from solpi.core.transcript import Result
from solpi.session.blobs import HANDLE
from solpi.session.log import LogReader
from solpi.session.records import Added, Attached, Edited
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
    for record in reader.records():
        items = [record.item] if isinstance(record, Added) else []
        items += [Result("", record.parts)] if isinstance(record, Attached) else []
        items += (
            [item for edit in record.edits for item in edit.items]
            if isinstance(record, Edited)
            else []
        )
        for item in items:
            if isinstance(item, Result):
                handles.update(part.handle for part in item.parts)
            elif isinstance(record, Edited) and item.text.startswith("[solpi:"):
                handles.update(HANDLE.findall(item.text)[:1])
    return set(filter(None, handles))
