"""The steps of a fit. Freeing everything at once makes objects that were right drift."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

import cv2
import numpy as np

from solpi.errors import InputError
from solpi_visual.comparing.appearance import Appearance
from solpi_visual.comparing.by_object import ByObject
from solpi_visual.comparing.by_pixel import ByPixel
from solpi_visual.comparing.findings import Comparison
from solpi_visual.fitting import goals
from solpi_visual.fitting.descent import Descent
from solpi_visual.fitting.dials import Reach
from solpi_visual.fitting.effects import Effects
from solpi_visual.fitting.freedom import ASPECTS, SHAPE, Freedom
from solpi_visual.fitting.trials import OutOfTime, Trials
from solpi_visual.imaging.geometry import at_most, overlap
from solpi_visual.imaging.sources import viewed
from solpi_visual.matching.estimate import Estimate, Estimator
from solpi_visual.matching.pair import Pair
from solpi_visual.matching.pairs import tie
from solpi_visual.matching.views import View, views_of

_DRAFT_SIDE, _MOST_RENDERED = 200, 40
_SIGNIFICANT = 4
"""In squared standard deviations."""


class Steps:
    def __init__(
        self, trials: Trials, pairs: Sequence[Pair], as_shown: bool, progress: Callable[[str], None]
    ) -> None:
        """Points of a reference are in its own pixels, or `as_shown`, at the render's size."""
        self._trials, self._pairs, self._as_shown, self._say = trials, pairs, as_shown, progress
        self._references = [viewed(shot.reference) for shot in trials.shots]
        self.descent, self.out_of_time = Descent(trials, trials.start), False
        self._effects = Effects(trials)
        self._views_at, self._examined_at = lru_cache(1)(self._look), lru_cache(1)(self._examine)
        self.first: tuple[list[View], Estimate] | None = None

    def run(self, free: Sequence[str]) -> Comparison:
        """The comparison at the end."""
        scene = self._trials.map(self._trials.start, meshes=False)
        if self._pairs and not scene:
            raise InputError("pairs need a scene map, which Blender and SVG give")
        try:
            self._freedom = Freedom(free, self._trials, self._effects, scene)
            if scene:
                self._by_objects()
            else:
                self._by_pixels(self._freedom.every_number(), (8, 3, 1), 4)
        except OutOfTime:
            self.out_of_time = True
        self._say("comparing")
        self.last = self._examined().estimate if scene else None
        return self._examined().result if scene else self._in_pixels().result

    def _in_pixels(self) -> ByPixel:
        shot = self._trials.shots[0]
        return ByPixel(
            self._references[0], self._trials.draft(self.descent.values, shot, shot.size)
        )

    def _views(self) -> tuple[list[View], ByPixel]:
        return self._views_at(self.descent.values.tobytes())

    def _examined(self) -> ByObject:
        return self._examined_at(self.descent.values.tobytes())

    def _look(self, key: bytes) -> tuple[list[View], ByPixel]:
        trials, values = self._trials, self.descent.values
        renders = [trials.draft(values, shot, shot.size) for shot in trials.shots]
        scene = trials.map(values)
        assert scene
        pictures = list(zip(self._references, renders, strict=True))
        return views_of(scene, pictures), ByPixel(*pictures[0])

    def _examine(self, key: bytes) -> ByObject:
        views, pixels = self._views()
        estimate = self.first[1] if self.first else Estimate(views[0].rig.rest)
        settled = estimate.paired if estimate.photograph else ()
        return ByObject(views, Estimator(views).estimate(settled=settled), pixels)

    def _by_objects(self) -> None:
        views, estimate, free = self._estimated(self._pairs)
        self.first = views, estimate
        # A render's edges are exact, so it pays to look again. So it does once a camera has moved.
        for again in (True, True, False):
            if not self._place(views, estimate, free) or (
                estimate.photograph and (self._pairs or not estimate.camera)
            ):
                break
            if not (estimate.photograph or views[0].rig.scene.flat):
                self._sharpen(free)
            if again:
                views, estimate, free = self._estimated(())
        self._paint(estimate.photograph)
        if estimate.photograph:
            return
        if views[0].rig.scene.flat:
            self._polish_drawing()
            return
        if self._examined().result.light:
            self._relight()
        self._polish()

    def _estimated(self, pairs: Sequence[Pair]) -> tuple[list[View], Estimate, Reach]:
        """Among the changes that the source's own numbers can bring about."""
        self._say("finding the camera and the objects")
        views, trials = self._look(b"")[0], self._trials
        rig, estimator = views[0].rig, Estimator(views, trials.deadline)
        scales = [
            [
                view.evidence.size[0] / width
                for width in (shot.size[0], shot.size[0] if self._as_shown else wanted.width)
            ]
            for view, shot, wanted in zip(views, trials.shots, self._references, strict=True)
        ]
        ties = [tie(pair, number, views, scales) for number, pair in enumerate(pairs, 1)]
        reach = Reach(rig, trials, self._effects, self.descent.values)
        reach.add(self._freedom.numbers({c.name for c in rig.scene.cameras}.__contains__, SHAPE))
        estimator.allow(reach.values)
        names = {
            rig.scene.things[n].name
            for n in (range(len(rig.scene.things)) if ties else estimator.suspects())
        }
        reach.add(self._freedom.numbers(names.__contains__, SHAPE))
        estimator.allow(reach.values, backdrops=self._freedom.named)
        estimate = estimator.estimate(ties)
        self._placed = set(estimate.offsets)
        return views, estimate, reach

    def _place(self, views: list[View], estimate: Estimate, reach: Reach) -> bool:
        rig, values = views[0].rig, estimate.values
        if not (free := reach.numbers(values)):
            return False
        self._say(f"fitting {len(free)} numbers to the outlines")
        found = [n for n in estimate.offsets if n < len(rig.scene.things)]
        pixel = float(np.median([rig.pixel_at(n) for n in found or [0]]))
        # A drawing's numbers are mostly whole, and its pixels have the last word.
        price = 0.2 if rig.scene.flat else (estimate.tolerance / 5) ** 2
        posed, start = rig.posed(values), self.descent.values
        if (np.abs(values / rig.spread)[rig.of_camera] > 2).any():
            self.descent.run(goals.cameras(self._trials, posed, pixel), sorted(reach.camera), 1, 6)
        self.descent.run(goals.layout(self._trials, posed, rig.sizes, found, pixel), free, price, 8)
        return self.descent.values is not start

    def _sharpen(self, reach: Reach) -> None:
        """Straight onto the edges, which also takes back changes that they do not bear out."""
        views = self._views()[0]
        goal = goals.outlines(self._trials, views, range(len(views[0].rig.scene.things)), 2)
        self.descent.run(goal, sorted({*self._changed, *reach.camera}), _SIGNIFICANT, 4)

    def _paint(self, photograph: bool) -> None:
        """Twice, since light that bounces between objects makes the first guess inexact."""
        for _ in range(2):
            view = self._views()[0][0]
            scene, appearance = view.rig.scene, Appearance(view, view.rig.rest, (), photograph)
            wanted = appearance.colours(self._placed)
            if not (names := {scene.things[n].name for n in wanted}):
                return
            self._say(f"colouring {', '.join(sorted(names))}")
            free = self._freedom.numbers(names.__contains__, ("colour",))
            goal = goals.colours(self._trials, scene, wanted)
            if not self.descent.run(goal, free, 0.1 if scene.flat else 8, 4):
                return

    def _polish_drawing(self) -> None:
        """Pixel by pixel, with every number but those on the lines of shapes that are right."""
        view = self._views()[0][0]
        wrong = np.abs(view.evidence.pixels.astype(int) - view.render).max(axis=2) > 6
        near = cv2.dilate(wrong.view(np.uint8), np.ones((7, 7), np.uint8)).view(bool)
        touched, things = np.unique(view.first_sight.owners[near]), view.rig.scene.things
        right = {t.line for t in things} - {things[n].line for n in touched[touched >= 0]}
        # Given the background's colour, a shape that is astray would vanish, and score better.
        astray = {t.line for n, t in enumerate(things) if n not in self._placed}
        numbers = ((n, self._trials.numbers[n]) for n in self._freedom.every_number())
        free = [
            n
            for n, each in numbers
            if each.line not in right and (each.channel is None or each.line not in astray)
        ]
        if wrong.any():
            self._by_pixels(free, (1.5, 0), 4)

    def _relight(self) -> None:
        """Colours that were set under the wrong light are set again with it."""
        lights = {light.name for light in self._views()[0][0].rig.scene.lights}
        repainted = [n for n in self._changed if {a for _, a in self._effects.of(n)} == {"colour"}]
        lighting = self._freedom.numbers(lights.__contains__, ASPECTS)
        self._by_pixels(self._effects.enough_for_lights(lighting) + repainted, (1.5,), 3)
        self._paint(photograph=False)

    def _polish(self) -> None:
        """Whatever outlines and plain colours do not tell, such as a tilt or a bevel."""
        found = self._examined().result
        suspects = [
            f.name
            for f in found.objects
            if f.status != "matches" or any(overlap(f.bbox, r.bbox) > 0.1 for r in found.regions)
        ]
        free = self._freedom.numbers(
            lambda name: any(fnmatchcase(name, s) for s in suspects), ASPECTS
        )
        if found.verdict != "same" and len(free) <= _MOST_RENDERED:
            self._by_pixels(free, (1.5,))

    @property
    def _changed(self) -> list[int]:
        return list(map(int, np.flatnonzero(self.descent.values != self._trials.start)))

    def _by_pixels(self, free: list[int], blurs: Sequence[float], rounds: int = 1) -> None:
        size = self._trials.shots[0].size
        for blur in blurs:
            goal = goals.pixels(
                self._trials,
                self._references[0],
                size if 0 in blurs else at_most(size, _DRAFT_SIDE),
                blur,
            )
            for _ in range(rounds):
                self._say(f"matching pixels with {len(free)} numbers")
                if not self.descent.run(goal, free, 20, 5, share=0.06, most=2):
                    break
        self.descent.round(goal, free, 20, share=0.01)
