"""A page's scene map: all that the browser loaded, so that it can be opened again anywhere."""

import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from solpi.toolkit import disk


@dataclass(frozen=True)
class Window:
    width: int = 1280
    height: int = 800
    """Both in CSS pixels."""
    ratio: float = 1


@dataclass(frozen=True)
class Response:
    body: bytes
    media_type: str
    status: int = 200


FAILED = Response(b"", "text/plain", 599)
"""Stands for a request that got no answer."""


@dataclass(frozen=True, eq=False)
class PageMap:
    url: str
    window: Window
    responses: dict[str, Response]
    """By URL."""
    sources: dict[str, bytes]
    """The files that hold its markup and its plain CSS, by their paths from `root`."""
    root: str
    problems: tuple[str, ...] = ()
    """Files that did not load, and errors of its scripts."""


def keep(page: PageMap, render_hash: str) -> None:
    """Two projects may draw the same picture, so each also keeps a map of its own."""
    data, folder = msgspec.msgpack.encode(page), disk.state_folder("cache", "maps")
    for name in _names(render_hash):
        disk.write_file(folder / name, data)


def find(render_hash: str) -> PageMap | None:
    for name in _names(render_hash):
        with suppress(FileNotFoundError, msgspec.DecodeError):
            data = (disk.home() / "cache" / "maps" / name).read_bytes()
            return msgspec.msgpack.decode(data, type=PageMap)
    return None


def _names(render_hash: str) -> tuple[str, str]:
    return f"{render_hash}.{zlib.crc32(bytes(Path.cwd())):x}.page", f"{render_hash}.page"
