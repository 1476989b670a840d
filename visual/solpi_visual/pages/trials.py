"""The best edits so far, which only a better screenshot replaces."""

import math
import time
from collections.abc import Callable, Sequence

from solpi_visual.pages.edits import moving, oddness
from solpi_visual.pages.fidelity import Fidelity
from solpi_visual.pages.layout_search import LayoutSearch
from solpi_visual.pages.looks import Look
from solpi_visual.pages.probes import Probe, probe
from solpi_visual.pages.values import Edits, Value

CLEAR_GAIN = 0.45
"""In wrong gaps, of which one that is a pixel off counts 0.2."""
_GAIN_IF_FOREIGN, _GAIN_IF_EXACT, _GENTLE = 0.9, 0.12, 4


class OutOfTime(Exception):
    pass


class Trials:
    def __init__(
        self, first: Look, values: Sequence[Value], deadline: float, say: Callable[[str], None]
    ) -> None:
        self.first = self.look = first
        self.probes: dict[Value, Probe] = {}
        self.refused: list[Edits] = []
        self.promising: Look | None = None
        """The last that was refused although it closed most gaps."""
        self.best_fidelity, self.finely = Fidelity.EXACT, False
        self._values, self._deadline, self._say = values, deadline, say
        self._probed: Edits | None = None

    def check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise OutOfTime

    def attempt(self, edits: Edits, repaints: bool = False) -> bool:
        """Keep `edits` if a screenshot confirms that they are better."""
        if edits == self.look.edits or edits in self.refused:
            return False
        self.check_time()
        look, known = (
            Look(self.look.viewer, edits, self.look.fidelity),
            self.look.viewer.page.amounts,
        )
        new, old = (each.loss + oddness(each.edits, known) for each in (look, self.look))
        # Paint can hide an edge, and with it a wrong gap.
        if new >= old or (repaints and look.differing >= self.look.differing):
            self.refused.append(edits)
            if not repaints and look.cost < self.look.cost / 2 - CLEAR_GAIN:
                self.promising = look
            return False
        # With a wrong font size, no word could show how true the reference is.
        is_truer = look.fidelity < self.best_fidelity and look.fidelity < look.shown_fidelity()
        self.look = Look(look.viewer, edits) if is_truer else look
        return True

    def attempt_gently(self, edits: Edits, repaints: bool = False) -> bool:
        """For edits that should leave the layout about as it is, unless pixels speak for them."""
        by_pixels = repaints or self.look.cost < _GENTLE
        most = min(self.look.loss + CLEAR_GAIN, math.inf if by_pixels else self.look.cost + _GENTLE)
        return self.look.cost_with(edits) < most and self.attempt(edits, repaints)

    def least_gain(self, small: bool) -> float:
        return (_GAIN_IF_EXACT if small else CLEAR_GAIN) if self.look.precise else _GAIN_IF_FOREIGN

    def search(self, small: bool = False) -> LayoutSearch:
        """Values are probed again only for small gaps, where old slopes may be too rough."""
        look = self.look
        if self._probed is None or (small and moving(look.edits) != self._probed):
            self._say("trying sizes and spacing")
            values = self._values if self._probed is None else self._near_wrong_gaps()
            self.probes, self._probed = self.probes | probe(look, values), moving(look.edits)
        return LayoutSearch(look, self.probes, self.least_gain(small), self.check_time, self.finely)

    def _near_wrong_gaps(self) -> list[Value]:
        gaps, edits = self.look.gaps, self.look.edits
        wrong = gaps.costs(self.look.errors) > _GAIN_IF_EXACT / 2
        return [v for v, p in self.probes.items() if v in edits or p.reaches(gaps)[wrong].any()]
