"""Find the edits with which a page matches its reference: first the layout, then the paint."""

from collections.abc import Callable, Sequence
from functools import cache

from solpi_visual.imaging.arrays import window
from solpi_visual.pages import doubts
from solpi_visual.pages.edits import moving, recoloured, tamer, tidier, with_edit
from solpi_visual.pages.looks import Look, weight
from solpi_visual.pages.paint_search import Cure, PaintSearch
from solpi_visual.pages.probes import probe, probe_far
from solpi_visual.pages.trials import CLEAR_GAIN, OutOfTime, Trials
from solpi_visual.pages.values import Colour, Edits, Value

_ROUNDS, _VARIANTS, _MORE_SUSPECTS, _MANY_GAPS, _MOST = 24, 5, 2, 4, 0.5


class Solver:
    def __init__(
        self, first: Look, values: Sequence[Value], deadline: float, say: Callable[[str], None]
    ) -> None:
        self.first = first
        self.rivals: dict[Value, list[Edits]] = {}
        self._say = cache(say)  # Each step is said once.
        self._colours = [value for value in values if isinstance(value, Colour)]
        self._idle = self._others = [value for value in values if not isinstance(value, Colour)]
        self._trials = Trials(first, self._others, deadline, self._say)
        self._weak: list[Cure] = []
        self._started_with: Edits = {}
        self._paint = PaintSearch(self._trials.check_time)

    @property
    def look(self) -> Look:
        return self._trials.look

    def solve(self) -> bool:
        """Whether it finished in time. Either way, `look` is then the best that was found."""
        trials = self._trials
        doubts.distrust_if_nearly_right(trials)
        try:
            for _ in range(_ROUNDS):
                if not self._improve():
                    break
            if doubts.drop_small_edits(trials):
                self._simplify()
            trials.look = doubts.without_idle_edits(doubts.without_slight_edits(self.look))
            trials.look = doubts.without_stopgaps(self.first, self.look)
        except OutOfTime:
            return False
        finally:
            if doubts.is_lost(trials):
                trials.look = doubts.only_sure_edits(self.look)
        return True

    def _improve(self) -> bool:
        """Take the cheapest step that helps."""
        return (
            self._close_gaps()
            or self._start_finely()
            or any(map(self._trials.attempt, tamer(self.look.edits)))
            or self._tidy()
            or self._repaint(self._colours)
            or self._start_again()
            or self._close_small_gaps()
            or self._follow_promise()
            or self._try_variants()
            or self._repaint(self._others)
            or self._close_hidden_gaps()
            or any(self._repaint(self._others) for _ in range(_MORE_SUSPECTS))
            or self._cure(self._weak)
            or self._simplify()
        )

    def _close_gaps(self) -> bool:
        if self.look.cost < CLEAR_GAIN:
            return False
        search = self._trials.search()
        search.run()
        return self._trials.attempt(search.untangle())

    def _start_again(self) -> bool:
        """Wrong colours hide edges, so what was done before they were mended may be wrong."""
        colours = recoloured(self.look.edits)
        if self.look.cost < _MANY_GAPS or colours in (self._started_with, self.look.edits):
            return False
        self._started_with = colours
        return self._from_the_start()

    def _start_finely(self) -> bool:
        """If much is still wrong, the right width may lie between those that were tried."""
        if self._trials.finely or not doubts.is_lost(self._trials):
            return False
        self._trials.finely = True
        return self._from_the_start()

    def _from_the_start(self) -> bool:
        look = self.look
        return self._go_on_from(Look(look.viewer, recoloured(look.edits), look.fidelity))

    def _follow_promise(self) -> bool:
        """Amounts that are nearly right blur all the text that they move by half a pixel."""
        start, self._trials.promising = self._trials.promising, None
        return bool(start and start.cost < self.look.cost and self._go_on_from(start))

    def _go_on_from(self, start: Look) -> bool:
        """Keep where that leads, if it is better."""
        best, self._trials.look = self.look, start
        try:
            while self._close_gaps() or (
                self.look.cost < _MANY_GAPS and (self._tidy() or self._close_small_gaps())
            ):
                pass
        finally:
            self._trials.look = min(best, self.look, key=lambda look: look.loss)
        return self.look is not best

    def _close_small_gaps(self) -> bool:
        if self.look.cost < self._trials.least_gain(small=True):
            return False
        search = self._trials.search(small=True)
        search.untangle()
        search.run()
        edits = search.reconsider()
        # If they fail together, one of them may have come from a false match.
        new = [(v, text) for v, text in edits.items() if self.look.edits.get(v) != text]
        alone = (with_edit(self.look.edits, *pair) for pair in new[:4])
        return any(map(self._trials.attempt, (edits, *alone)))

    def _try_variants(self) -> bool:
        """Where gaps leave a choice between edits, the pixels may not."""
        if not (self._trials.probes and moving(self.look.edits)) or self.look.differing < 1:
            return False
        search = self._trials.search()
        search.reconsider()
        fresh = [edits for edits in search.variants if edits not in self._trials.refused]
        return any(map(self._trials.attempt, fresh[:_VARIANTS]))

    def _close_hidden_gaps(self) -> bool:
        if self.look.cost < CLEAR_GAIN or not self._idle:
            return False
        idle, self._idle = [value for value in self._idle if value not in self._trials.probes], []
        self._trials.probes |= probe_far(self.look, idle) | probe(self.look, idle)
        return self._close_gaps()

    def _repaint(self, values: Sequence[Value]) -> bool:
        if self.look.differing < 1:
            return False
        self._say("trying colours, corners and borders")
        cures = self._paint.cures(self.look, values, self._trials.probes)
        # A colour that explains only a part may be hiding another fault, so it waits.
        self._weak += [cure for cure in cures if cure.share < _MOST]
        return self._cure([cure for cure in cures if cure.share >= _MOST])

    def _cure(self, cures: list[Cure]) -> bool:
        before = self.look
        while cures:
            cure = cures.pop(0)
            if weight(self.look.residual[window(cure.suspect.box)]):
                edits = with_edit(self.look.edits, cure.suspect.value, cure.text)
                self._trials.attempt_gently(edits, repaints=True)
        return self.look is not before

    def _tidy(self) -> bool:
        """Gaps are known only to a pixel, so the screenshot must choose a rounder amount."""
        rounder = tidier(self.look.edits, self.look.viewer.page.amounts)
        return any(map(self._trials.attempt_gently, rounder))

    def _simplify(self) -> bool:
        if not (self._trials.probes and moving(self.look.edits)):
            return False
        search = self._trials.search()
        search.untangle()
        simpler = search.reconsider()
        self.rivals = search.rivals
        return self._trials.attempt(simpler)
