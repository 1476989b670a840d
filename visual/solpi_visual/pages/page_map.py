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
    """Two projects may draw the same picture, so each has a map of its own."""
    folder = disk.state_folder("cache", "maps")
    disk.write_file(folder / _own_name(render_hash), msgspec.msgpack.encode(page))


def find(render_hash: str) -> PageMap | None:
    """This project's map, or else the newest of another's."""
    folder = disk.home() / "cache" / "maps"
    with suppress(FileNotFoundError, msgspec.DecodeError):
        if not (path := folder / _own_name(render_hash)).exists():
            others = folder.glob(f"{render_hash}.*.page")
            path = max(others, key=lambda each: each.stat().st_mtime_ns, default=path)
        return msgspec.msgpack.decode(path.read_bytes(), type=PageMap)
    return None


def _own_name(render_hash: str) -> str:
    return f"{render_hash}.{zlib.crc32(bytes(Path.cwd())):x}.page"
