"""Render Blender scripts and .blend files in one long-lived Blender process."""

import base64
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
import weakref
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from solpi.toolkit import images
from solpi.toolkit.shell import environment_without_keys
from solpi_visual.imaging.arrays import Array
from solpi_visual.imaging.geometry import Size
from solpi_visual.mapping.scene_map import Camera, Light, SceneMap, SceneObject, moved
from solpi_visual.mapping.tone import STOPS
from solpi_visual.renderers.numbers import Number, in_python
from solpi_visual.renderers.renderer import TIMEOUT, Renderer, RenderError, cause_in, program

_MARK = "solpi: answered"


class Blender(Renderer):
    def __init__(self, path: Path, timeout: float = TIMEOUT) -> None:
        super().__init__(path, timeout)
        self._worker: _Worker | None = None

    def numbers(self, text: str) -> list[Number]:
        return in_python(text)

    def render(self, text: str, size: Size | None, camera: str | None, draft: bool) -> bytes:
        _, data = self._ask("render", text, size=size, camera=camera, draft=draft)
        return images.encode_png(images.decode(data, "Blender's picture"))

    def map(self, text: str, size: Size, meshes: bool = True) -> SceneMap | None:
        found, table = self._ask("map", text, size=size, meshes=meshes, stops=STOPS.tolist())
        if not (found and found["pieces"] and found["cameras"]):
            return None
        pieces = sorted(found["pieces"], key=lambda piece: piece["name"])
        tone = np.asarray(images.decode(table))[0, :, :3] / 255 if found["toned"] else None
        return SceneMap(
            tuple(_thing(list(own)) for _, own in groupby(pieces, lambda piece: piece["name"])),
            tuple(
                Camera(
                    each["name"], np.array(each["pose"]), np.array(each["projection"]), each["lens"]
                )
                for each in found["cameras"]
            ),
            tuple(
                Light(e["name"], e["line"], np.array(e["aim"]), np.array(e["power"]))
                for e in found["lights"]
            ),
            None if tone is None else tone.reshape(*[len(STOPS)] * 3, 3),
        )

    def close(self) -> None:
        if self._worker:
            self._worker.end()
        self._worker = None

    def _ask(self, verb: str, text: str, suffix: str = "png", **details: Any) -> tuple[Any, bytes]:
        """Return the worker's answer and the file that it wrote."""
        self._worker = worker = self._worker or _Worker()
        request = {"verb": verb, "path": str(self.path), "text": text, "suffix": suffix, **details}
        try:
            reply, data = worker.ask(request, self.timeout)
        except BaseException:
            self.close()  # It is hung, dead or still at work.
            raise
        if "error" in reply:
            raise RenderError(reply["error"])
        return reply["value"], data


class BlendFile(Blender):
    """A binary .blend file. Its text is a generated list of the settings that can be fitted."""

    def read(self) -> str:
        super().read()
        return str(self._ask("read", "")[0])

    def saved(self, text: str) -> bytes:
        return self._ask("save", text, "blend")[1]


class _Worker:
    def __init__(self) -> None:
        command = [program("blender"), "-b", "--factory-startup", "-P"]
        command += [str(Path(__file__).with_name("blender_worker.py")), "--"]
        self._folder = Path(tempfile.mkdtemp(prefix="solpi-"))
        self._process = subprocess.Popen(
            [*command, self._folder, _MARK],
            env=environment_without_keys() | {"TMPDIR": str(self._folder)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self.end = weakref.finalize(self, _end, self._process, self._folder)

    def ask(self, request: dict[str, Any], timeout: float) -> tuple[Any, bytes]:
        assert self._process.stdin
        output, name = self._folder / f"output.{request['suffix']}", Path(request["path"]).name
        output.unlink(missing_ok=True)
        with suppress(BrokenPipeError):  # If it died, `_wait` reports its last output.
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
        self._wait(name, timeout)
        reply = json.loads((self._folder / "reply.json").read_bytes())
        return reply, output.read_bytes() if output.exists() else b""

    def _wait(self, name: str, timeout: float) -> None:
        assert self._process.stdout
        log, deadline = b"", time.monotonic() + timeout
        while f"\n{_MARK}\n".encode() not in log:
            left = deadline - time.monotonic()
            if left <= 0 or not select.select([self._process.stdout], [], [], left)[0]:
                raise RenderError(f"{name} was stopped: it had not finished after {timeout:.3g} s")
            if not (chunk := os.read(self._process.stdout.fileno(), 1 << 16)):
                cause = cause_in(log.decode(errors="replace"))
                raise RenderError(f"Blender ended while it worked on {name}: {cause}")
            log = log[-4096:] + chunk


def _end(process: "subprocess.Popen[bytes]", folder: Path) -> None:

    with suppress(ProcessLookupError, BrokenPipeError), process:
        os.killpg(process.pid, signal.SIGKILL)
    shutil.rmtree(folder, ignore_errors=True)


def _thing(pieces: list[dict[str, Any]]) -> SceneObject:
    """Merge an object's own mesh and its instances."""
    first, vertices, triangles = pieces[0], [], []
    start = 0
    for piece in pieces:
        vertices.append(moved(np.array(piece["matrix"]), _rows(piece, "vertices", np.float32)))
        triangles.append(_rows(piece, "triangles", np.int32) + start)
        start += len(vertices[-1])
    ends = (first, pieces[-1])[: len(pieces)]
    return SceneObject(
        first["name"],
        first.get("line"),
        np.concatenate([moved(np.array(p["matrix"]), np.array(p["landmarks"])) for p in ends]),
        np.array(first["axes"]),
        np.array(first["colour"]) if first["colour"] else None,
        first["parent"],
        np.concatenate(vertices),
        np.concatenate(triangles),
    )


def _rows(piece: dict[str, Any], name: str, kind: type) -> Array:
    return np.frombuffer(base64.b64decode(piece.get(name, "")), kind).reshape(-1, 3)
