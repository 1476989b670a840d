"""Try a scene with other values in place of its numbers, without touching its file."""

import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from PIL.Image import Image as Picture

from solpi.toolkit import images
from solpi_visual.imaging.arrays import Array
from solpi_visual.imaging.geometry import Size
from solpi_visual.imaging.sources import solid_if_opaque
from solpi_visual.mapping.scene_map import Camera, SceneMap
from solpi_visual.renderers.numbers import rewritten
from solpi_visual.renderers.renderer import Renderer, RenderError
from solpi_visual.renderers.rendering import camera_named
from solpi_visual.renderers.shots import Shot


class OutOfTime(Exception):
    """The deadline has passed. The best values so far are still valid."""


class Trials:
    def __init__(
        self, renderer: Renderer, text: str, shots: Sequence[Shot], deadline: float
    ) -> None:
        self.renderer, self.shots, self.deadline = renderer, shots, deadline
        self.source, self.numbers = text, renderer.numbers(text)
        self.start = np.array([number.value for number in self.numbers])
        self._slowest = renderer.timeout
        self._plan = lru_cache(512)(self._tried_plan)
        self._draft = lru_cache(128)(partial(renderer.render, draft=True))

    def text(self, values: Array) -> str:
        return rewritten(self.source, self.numbers, values.tolist())

    def bound(self, index: int, low: float, high: float) -> None:
        old = self.numbers[index]
        self.numbers[index] = replace(old, low=max(low, old.low), high=min(high, old.high))

    def nudged(self, values: Array, indices: Iterable[int]) -> Array:
        """Step each of these numbers, by different amounts so that their effects do not cancel."""
        values = values.copy()
        for order, index in enumerate(indices):
            number = self.numbers[index]
            step = number.step * (1 + order * 0.618 % 1)
            values[index] += step if values[index] + step <= number.high else -step
        return values

    def map(self, values: Array, meshes: bool = True) -> SceneMap | None:
        """The scene map under `values`, with one camera for each shot."""
        return self._map(self.text(values), meshes)

    def plan(self, values: Array) -> SceneMap | None:
        """A map without meshes; None if the scene fails with these values."""
        self._check_deadline()
        return self._plan(self.text(values))

    def draft(self, values: Array, shot: Shot) -> Picture:
        return solid_if_opaque(
            images.decode(self._draft(self.text(values), shot.size, shot.camera))
        )

    def render(self, values: Array, shot: Shot) -> Picture:
        data = self.renderer.render(self.text(values), shot.size, shot.camera, draft=False)
        return solid_if_opaque(images.decode(data))

    def drafts(self, rows: Sequence[Array], size: Size) -> Iterable[Picture | None]:
        """Draft the first shot for each row of values; None where the scene fails."""
        batch = self.renderer.at_once
        with ThreadPoolExecutor(batch) as pool:
            for start in range(0, len(rows), batch):
                self._check_deadline()
                texts = [self.text(row) for row in rows[start : start + batch]]
                # One at a time stays in this thread, where Ctrl-C can end it.
                each = pool.map if batch > 1 else map
                found = each(lambda text: self._tried_draft(text, size), texts)
                yield from (images.decode(data) if data else None for data in found)

    def _check_deadline(self) -> None:
        if time.monotonic() > self.deadline:
            raise OutOfTime

    def _map(self, text: str, meshes: bool) -> SceneMap | None:
        first = self.shots[0].size
        scene = self.renderer.map(text, first, meshes)
        cameras: list[Camera] = []
        for shot in self.shots if scene else ():
            own = scene if shot.size == first else self.renderer.map(text, shot.size, False)
            cameras += [camera_named(shot.camera, own)] if own else []
        return scene and scene.with_cameras(*cameras)

    def _tried_plan(self, text: str) -> SceneMap | None:
        """A changed number can make a loop endless, so the timeout is based on earlier trials."""
        usual, begun = self.renderer.timeout, time.monotonic()
        self.renderer.timeout = min(usual, 10 + 10 * self._slowest)
        try:
            found = self._map(text, meshes=False)
            self._slowest = max(
                time.monotonic() - begun, self._slowest if self._slowest < usual else 0
            )
            return found
        except RenderError:
            return None
        finally:
            self.renderer.timeout = usual

    def _tried_draft(self, text: str, size: Size) -> bytes | None:
        try:
            return self._draft(text, size, self.shots[0].camera)
        except RenderError:
            return None
