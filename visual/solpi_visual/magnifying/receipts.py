"""The crop cache: each entry is a folder of PNGs and a RECEIPT.json with their hashes."""

import fcntl
import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from solpi.toolkit import disk

RECEIPT = "RECEIPT.json"
Receipt = dict[str, Any]
Built = tuple[Receipt, dict[str, bytes]]


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest(value: Any) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode())


def fetch(key: str, build: Callable[[], Built]) -> tuple[Path, Receipt, bool]:
    """Return the entry's folder, its receipt, and whether it was already cached."""
    folder = disk.home() / "cache" / "magnify" / key
    if receipt := _verified(folder):
        return folder, receipt, True
    receipt, files = build()
    receipt = {"id": key, **receipt}
    receipt["seal"] = digest(receipt)
    _publish(folder, files | {RECEIPT: json.dumps(receipt, indent=2).encode() + b"\n"})
    return folder, receipt, False


def _verified(folder: Path) -> Receipt | None:
    try:
        receipt: Receipt = json.loads((folder / RECEIPT).read_bytes())
        sealed = {name: value for name, value in receipt.items() if name != "seal"}
        intact = receipt["id"] == folder.name and receipt["seal"] == digest(sealed)
        files = ((folder / image["file"], image["sha256"]) for image in receipt["images"])
        return (
            receipt if intact and all(disk.digest(file) == hash for file, hash in files) else None
        )
    except (OSError, ValueError, LookupError, AttributeError):
        return None


def _publish(folder: Path, files: dict[str, bytes]) -> None:
    """Publish an entry atomically, by a rename. No fsync is needed, as every reuse verifies it."""
    import tempfile

    cache = disk.state_folder("cache", "magnify")
    # The lock keeps one call from setting aside the good entry that another has just made.
    with (cache / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if _verified(folder):
            return
        if folder.exists():
            folder.rename(cache / f"{folder.name}.damaged-{os.urandom(4).hex()}")
        with tempfile.TemporaryDirectory(dir=cache, prefix=".draft-") as draft:
            for name, data in files.items():
                Path(draft, name).write_bytes(data)
            Path(draft).rename(folder)
