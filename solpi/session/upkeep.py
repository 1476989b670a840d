"""Find damage in stored sessions, and free the space of old ones."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from solpi import disk
from solpi.errors import SolpiError, describe
from solpi.session.blobs import HANDLE
from solpi.session.log import LogReader
from solpi.session.records import Added, Attached, Edited
from solpi.session.store import is_in_use, locked
from solpi.transcript import Result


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


def prune(before: float, dry_run: bool) -> tuple[list[Path], int]:
    """Remove what was last written before that time, unless a session that stays refers to it."""
    logs = list(disk.home().glob("sessions/*/log.jsonl"))
    old = {log.parent for log in logs if log.stat().st_mtime < before and not is_in_use(log.parent)}
    needed = {
        handle[4:]
        for log in logs
        if log.parent not in old
        for handle in HANDLE.findall(log.read_text(errors="replace"))
    }

    def is_needed(blob: Path) -> bool:
        return blob.name[:16] in needed

    sessions = sorted(path for path in old if not any(map(is_needed, path.glob("blobs/*"))))
    logless = (
        b
        for b in disk.home().glob("sessions/*/blobs/*")
        if not (b.parent.parent / "log.jsonl").exists()
    )
    loose = [
        p
        for p in (*logless, *disk.home().glob("cache/*/[0-9a-f]*"))
        if p.stat().st_mtime < before and not is_needed(p)
    ]
    size = sum(
        f.stat().st_size for p in (*sessions, *loose) for f in (p, *p.rglob("*")) if f.is_file()
    )
    for path in () if dry_run else (*sessions, *loose):
        if path in old:
            with locked(path):
                shutil.rmtree(path)
        elif path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    return sessions, size
