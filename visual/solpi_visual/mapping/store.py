"""Cache each scene map under its render's hash, so that any copy of the render finds it."""

import io
from typing import Any

import msgspec
import numpy as np

from solpi.toolkit import disk
from solpi_visual.mapping.scene_map import SceneMap


def keep(scene_map: SceneMap, render_hash: str) -> None:
    data = msgspec.msgpack.encode(scene_map, enc_hook=_packed)
    disk.write_file(disk.state_folder("cache", "maps") / render_hash, data)


def find(render_hash: str) -> SceneMap | None:
    try:
        data = (disk.home() / "cache" / "maps" / render_hash).read_bytes()
        return msgspec.msgpack.decode(data, type=SceneMap, dec_hook=_unpacked)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def _packed(array: Any) -> bytes:
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def _unpacked(kind: Any, data: bytes) -> Any:
    return np.load(io.BytesIO(data))
