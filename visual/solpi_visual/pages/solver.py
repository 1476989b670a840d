"""Find the edits with which a page matches its reference: first the layout, then the paint."""

import time
from collections.abc import Callable, Sequence

from solpi_visual.imaging.arrays import window
from solpi_visual.pages.edits import oddness, with_edit
from solpi_visual.pages.layout_search import LayoutSearch
from solpi_visual.pages.looks import Look, weight
from solpi_visual.pages.paint_search import PaintSearch
from solpi_visual.pages.probes import Probe, probe, probe_far
from solpi_visual.pages.values import Colour, Edits, Value

_ROUNDS = 12
_CLEAR_GAIN, _GAIN_IF_FOREIGN, _GAIN_IF_EXACT = 0.45, 0.9, 0.12
"""In wrong gaps, of which one that is a pixel off counts 0.2."""


class _OutOfTime(Exception):
    pass


class Solver:
    def __init__(
        self, first: Look, values: Sequence[Value], deadline: float, say: Callable[[str], None]
    ) -> None:
        self.first = self.look = first
        self.rivals: dict[Value, list[Edits]] = {}
        self._deadline, self._say = deadline, say
        self._colours = [value for value in values if isinstance(value, Colour)]
        self._others = [value for value in values if not isinstance(value, Colour)]
        self._probes: dict[Value, Probe] = {}
        self._idle, self._may_be_exact = self._others, True
        self._probed: Edits | None = None
        self._refused: list[Edits] = []
        self._cleared: set[tuple[Value, int]] = set()

    def solve(self) -> bool:
        """Whether it finished in time. Either way, `look` is then the best that was found."""
        # The cheapest first. After any success, the search starts again from there.
        steps = (
            self._close_gaps,
            lambda: self._repaint(self._colours),
            self._close_small_gaps,
            lambda: self._repaint(self._others),
            self._close_hidden_gaps,
        )
        try:
            for _ in range(_ROUNDS):
                if not any(step() for step in steps):
                    break
            if self.look.exact and self.look.jitters:
                self._doubt_small_edits()
            self._simplify()
        except _OutOfTime:
            return False
        return True

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise _OutOfTime

    def _try(self, edits: Edits) -> bool:
        """Keep `edits` if a screenshot confirms that they are better."""
        if edits == self.look.edits or edits in self._refused:
            return False
        self._check_time()
        look, known = Look(self.look.viewer, edits, self.look.exact), self.look.viewer.page.amounts
        new, old = (each.loss + oddness(each.edits, known) for each in (look, self.look))
        if new >= old:
            self._refused.append(edits)
            return False
        self.look = (
            Look(look.viewer, edits)
            if self._may_be_exact and not look.exact and look.is_exact()
            else look
        )
        return True

    def _search(self, small: bool = False) -> LayoutSearch:
        """Values are probed again only for small gaps, where old slopes may be too rough."""
        look = self.look
        if self._probed is None or (small and self._moving(look.edits) != self._probed):
            self._say("trying sizes and spacing")
            again = [v for v in self._others if self._probed is None or v in self._probes]
            self._probes, self._probed = self._probes | probe(look, again), self._moving(look.edits)
        gain = (_GAIN_IF_EXACT if small else _CLEAR_GAIN) if look.exact else _GAIN_IF_FOREIGN
        return LayoutSearch(look, self._probes, gain, self._check_time)

    def _moving(self, edits: Edits) -> Edits:
        return {value: text for value, text in edits.items() if not isinstance(value, Colour)}

    def _close_gaps(self) -> bool:
        if self.look.cost < _CLEAR_GAIN:
            return False
        search = self._search()
        search.run()
        return self._try(search.untangle())

    def _close_small_gaps(self) -> bool:
        if self.look.cost < (_GAIN_IF_EXACT if self.look.exact else _GAIN_IF_FOREIGN):
            return False
        search = self._search(small=True)
        search.untangle()
        search.run()
        edits = search.reconsider()
        # If they fail together, one of them may have come from a false match.
        new = [(v, text) for v, text in edits.items() if self.look.edits.get(v) != text]
        return self._try(edits) or any(
            self._try(with_edit(self.look.edits, *pair)) for pair in new[:4]
        )

    def _close_hidden_gaps(self) -> bool:
        if self.look.cost < _CLEAR_GAIN or not self._idle:
            return False
        idle, self._idle = [value for value in self._idle if value not in self._probes], []
        self._probes |= probe_far(self.look, idle) | probe(self.look, idle)
        return self._close_gaps()

    def _repaint(self, values: Sequence[Value]) -> bool:
        if weight(self.look.residual) < 1:
            return False
        self._say("trying colours, corners and borders")
        search, changed = PaintSearch(self.look, self._check_time), False
        for cure in search.cures(values, self._cleared):
            if weight(self.look.residual[window(cure.suspect.box)]):
                changed |= self._try(with_edit(self.look.edits, cure.suspect.value, cure.text))
        return changed

    def _doubt_small_edits(self) -> None:
        """The glyphs are this browser's but the lines are not, so a pixel proves nothing."""
        self.look = Look(self.look.viewer, self.look.edits, exact=False)
        self._may_be_exact = False
        if (edits := self._search().reconsider()) != self.look.edits:
            self.look = Look(self.look.viewer, edits, exact=False)

    def _simplify(self) -> None:
        if self._moving(self.look.edits) and self._probed is not None:
            search = self._search()
            search.untangle()
            self._try(search.reconsider())
            self.rivals = search.rivals
