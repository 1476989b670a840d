"""What the steps of a fit share: the best values so far, and how the scene looks with them."""

from collections.abc import Callable

import numpy as np

from solpi import InputError
from solpi_visual.comparing.by_object import ByObject
from solpi_visual.comparing.by_pixel import ByPixel
from solpi_visual.fitting.allowed import AllowedNumbers
from solpi_visual.fitting.descent import Descent
from solpi_visual.fitting.effects import Effects
from solpi_visual.fitting.trials import Trials
from solpi_visual.imaging.arrays import Array
from solpi_visual.imaging.geometry import same_shape
from solpi_visual.imaging.sources import load_srgb
from solpi_visual.matching.estimate import Estimate
from solpi_visual.matching.estimator import Estimator
from solpi_visual.matching.views import View, views_of


class FitState:
    def __init__(self, trials: Trials, say: Callable[[str], None]) -> None:
        self.trials, self.say = trials, say
        self.references = [load_srgb(shot.reference) for shot in trials.shots]
        if not same_shape(wanted := self.references[0].size, own := trials.shots[0].size):
            sizes = "the reference is {}x{}, but the scene renders as {}x{}".format(*wanted, *own)
            raise InputError(f"{sizes}; give the scene the reference's aspect ratio first")
        self.descent, self.effects = Descent(trials, trials.start), Effects(trials)
        self.scene = trials.map(trials.start, meshes=False)
        self.allowed = AllowedNumbers(trials, self.effects, self.scene)
        self.estimates: list[tuple[list[View], Estimate]] = []
        self._examined: tuple[Array, ByObject] | None = None

    @property
    def changed(self) -> list[int]:
        return list(map(int, np.flatnonzero(self.descent.values != self.trials.start)))

    def views(self) -> list[View]:
        values = self.descent.values
        renders = [self.trials.draft(values, shot) for shot in self.trials.shots]
        scene = self.trials.map(values)
        assert scene
        return views_of(scene, list(zip(self.references, renders, strict=True)))

    def by_pixel(self) -> ByPixel:
        """Use a full render, as the caller will, since a draft's noise hides small faults."""
        shot, values = self.trials.shots[0], self.descent.values
        photograph = self.estimates and self.estimates[-1][1].photograph
        picture = self.trials.draft if photograph else self.trials.render
        return ByPixel(self.references[0], picture(values, shot))

    def by_object(self) -> ByObject:
        if not self._examined or self._examined[0] is not self.descent.values:
            views, first = self.views(), self.estimates[0][1] if self.estimates else None
            estimate = Estimator(views).estimate(
                settled=first.paired if first and first.photograph else ()
            )
            self._examined = self.descent.values, ByObject(views, estimate, self.by_pixel())
        return self._examined[1]
