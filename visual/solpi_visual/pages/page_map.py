"""A page's scene map: all that the browser loaded, so that it can be opened again anywhere."""

from dataclasses import dataclass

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
    data = msgspec.msgpack.encode(page)
    disk.write_file(disk.state_folder("cache", "maps") / f"{render_hash}.page", data)


def find(render_hash: str) -> PageMap | None:
    try:
        data = (disk.home() / "cache" / "maps" / f"{render_hash}.page").read_bytes()
        return msgspec.msgpack.decode(data, type=PageMap)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
