"""Free the space of old sessions and cached files."""

import shutil
from pathlib import Path

from solpi.session.blobs import HANDLE
from solpi.session.store import is_in_use, locked
from solpi.system import disk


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
