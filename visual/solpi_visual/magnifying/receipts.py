"""The crop cache: each entry is a folder of PNGs and the RECEIPT.json that vouches for them."""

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
    """The entry's folder, its receipt, and whether it was there already."""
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
    """Entries appear whole, by a rename. They are not synced, since every reuse verifies them."""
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
