"""Originals, stored under their SHA-256 and found again by handle."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from solpi.core.errors import InputError, SolpiError
from solpi.system import disk

HANDLE = re.compile(r"obs_[0-9a-f]{16}")


def handle_of(data: bytes | bytearray) -> str:
    return f"obs_{hashlib.sha256(data).hexdigest()[:16]}"


class Blobs:
    """Blobs in memory, for sessions that need not outlive the process."""

    def __init__(self) -> None:
        self._held: dict[str, bytes] = {}

    def put(self, data: bytes | bytearray) -> str:
        handle = handle_of(data)
        self._held[handle] = bytes(data)
        return handle

    def get(self, handle: str) -> bytes:
        return self._held[handle] if handle in self._held else find(handle)


class StoredBlobs(Blobs):
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, data: bytes | bytearray) -> str:
        path = self._folder / hashlib.sha256(data).hexdigest()
        if not path.exists() or disk.digest(path) != path.name:
            disk.state_folder("sessions", self._folder.parent.name, "blobs")
            disk.write_file(path, data, 0o600)
        else:
            os.utime(path)  # Its handle is handed out anew, so `prune` must count from now.
        return f"obs_{path.name[:16]}"

    def get(self, handle: str) -> bytes:
        return find(handle, first=[self._folder])


def find(handle: str, first: Iterable[Path] = ()) -> bytes:
    """The bytes behind `handle`, from any session. This writes nothing and takes no lock."""
    if not HANDLE.fullmatch(handle):
        raise InputError(f"{handle[:40]!r} is not a handle: those are obs_ and 16 hex digits")
    damaged = None
    for folder in _folders(first):
        for path in folder.glob(f"{handle.removeprefix('obs_')}*"):
            data = path.read_bytes()
            if hashlib.sha256(data).hexdigest() == path.name:
                return data
            damaged = path
    if damaged:
        raise SolpiError(f"{damaged} is damaged: its content does not match its hash")
    raise InputError(f"no session under {disk.home()} holds {handle}")


def _folders(first: Iterable[Path]) -> Iterable[Path]:
    yield from first
    yield from sorted(disk.home().glob("sessions/*/blobs"), reverse=True)
