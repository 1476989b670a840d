"""Find the edits with which a page matches its reference: first the layout, then the paint."""

import time
from collections.abc import Callable, Sequence
from functools import cache

from solpi_visual.imaging.arrays import window
from solpi_visual.pages.edits import oddness, tamer, tidier, with_edit, without_slight
from solpi_visual.pages.layout_search import LayoutSearch
from solpi_visual.pages.looks import Look, weight
from solpi_visual.pages.paint_search import Cure, PaintSearch
from solpi_visual.pages.probes import Probe, probe, probe_far
from solpi_visual.pages.values import Colour, Edits, Value

_ROUNDS, _VARIANTS, _MOST = 24, 5, 0.5
_CLEAR_GAIN, _GAIN_IF_FOREIGN, _GAIN_IF_EXACT, _GENTLE = 0.45, 0.9, 0.12, 4
"""In wrong gaps, of which one that is a pixel off counts 0.2."""
_LOST_GAPS, _LOST_SHARE = 20, 0.25
"""A search is lost if it leaves so many gaps wrong, and this share of those that were."""


class _OutOfTime(Exception):
    pass


class Solver:
    def __init__(
        self, first: Look, values: Sequence[Value], deadline: float, say: Callable[[str], None]
    ) -> None:
        self.first = self.look = first
        self.rivals: dict[Value, list[Edits]] = {}
        self._deadline, self._say = deadline, cache(say)  # Each step is said once.
        self._colours = [value for value in values if isinstance(value, Colour)]
        self._others = [value for value in values if not isinstance(value, Colour)]
        self._probes: dict[Value, Probe] = {}
        self._idle, self._may_be_exact = self._others, True
        self._probed: Edits | None = None
        self._refused: list[Edits] = []
        self._weak: list[Cure] = []
        self._started_with: Edits = {}
        self._finely = False
        self._cleared: set[tuple[Value, int]] = set()

    def solve(self) -> bool:
        """Whether it finished in time. Either way, `look` is then the best that was found."""
        # The cheapest first. After any success, the search starts again from there.
        steps = (
            self._close_gaps,
            self._start_finely,
            lambda: any(map(self._try, tamer(self.look.edits))),
            self._tidy,
            lambda: self._repaint(self._colours),
            self._start_again,
            self._close_small_gaps,
            self._try_variants,
            lambda: self._repaint(self._others),
            self._close_hidden_gaps,
            lambda: self._cure(self._weak),
            self._simplify,
        )
        try:
            for _ in range(_ROUNDS):
                if not any(step() for step in steps):
                    break
            if self.look.exact and (self.look.jitters or self._lacks_something):
                self._doubt_small_edits()
                self._simplify()
            self._doubt_slight_edits()
        except _OutOfTime:
            return False
        finally:
            if self._is_lost:
                self._keep_only_sure_edits()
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

    def _try_gently(self, edits: Edits) -> bool:
        """For edits that should leave the layout about as it is."""
        return self.look.cost_with(edits) < self.look.cost + _GENTLE and self._try(edits)

    def _search(self, small: bool = False) -> LayoutSearch:
        """Values are probed again only for small gaps, where old slopes may be too rough."""
        look = self.look
        if self._probed is None or (small and self._moving(look.edits) != self._probed):
            self._say("trying sizes and spacing")
            again = [v for v in self._others if self._probed is None or v in self._probes]
            self._probes, self._probed = self._probes | probe(look, again), self._moving(look.edits)
        gain = (_GAIN_IF_EXACT if small else _CLEAR_GAIN) if look.exact else _GAIN_IF_FOREIGN
        return LayoutSearch(look, self._probes, gain, self._check_time, self._finely)

    def _moving(self, edits: Edits) -> Edits:
        return {value: text for value, text in edits.items() if not isinstance(value, Colour)}

    def _close_gaps(self) -> bool:
        if self.look.cost < _CLEAR_GAIN:
            return False
        search = self._search()
        search.run()
        return self._try(search.untangle())

    def _start_again(self) -> bool:
        """Wrong colours hide edges, so what was done before they were mended may be wrong."""
        if self.look.cost < _GENTLE or self._recoloured in (self._started_with, self.look.edits):
            return False
        self._started_with = self._recoloured
        return self._from_the_start()

    def _start_finely(self) -> bool:
        """If much is still wrong, the right width may lie between those that were tried."""
        if self._finely or not self._is_lost:
            return False
        self._finely = True
        return self._from_the_start()

    def _from_the_start(self) -> bool:
        best, self.look = self.look, Look(self.look.viewer, self._recoloured, self.look.exact)
        try:
            while self._close_gaps():
                pass
        finally:
            self.look = min(best, self.look, key=lambda look: look.loss)
        return self.look is not best

    @property
    def _recoloured(self) -> Edits:
        return {value: text for value, text in self.look.edits.items() if isinstance(value, Colour)}

    @property
    def _is_lost(self) -> bool:
        return self.look.cost > max(_LOST_GAPS, _LOST_SHARE * self.first.cost)

    def _keep_only_sure_edits(self) -> None:
        """When the search is lost, its edits prop each other up. Keep those that work alone."""
        start, viewer = Look(self.look.viewer, self._recoloured, self.look.exact), self.look.viewer
        for value, text in self._moving(self.look.edits).items():
            edits = with_edit(start.edits, value, text)
            if not list(tamer({value: text})) and start.cost_with(edits) < start.cost - _CLEAR_GAIN:
                start = min(start, Look(viewer, edits, start.exact), key=lambda look: look.loss)
        self.look = start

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

    def _try_variants(self) -> bool:
        """Where gaps leave a choice between edits, the pixels may not."""
        if not (self._probes and self._moving(self.look.edits)) or weight(self.look.residual) < 1:
            return False
        search = self._search()
        search.reconsider()
        return any(
            map(self._try, [e for e in search.variants if e not in self._refused][:_VARIANTS])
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
        cures = PaintSearch(self.look, self._check_time).cures(values, self._cleared)
        # A colour that explains only a part may be hiding another fault, so it waits.
        self._weak += [cure for cure in cures if cure.share < _MOST]
        return self._cure([cure for cure in cures if cure.share >= _MOST])

    def _cure(self, cures: list[Cure]) -> bool:
        before = self.look
        while cures:
            cure = cures.pop(0)
            if weight(self.look.residual[window(cure.suspect.box)]):
                self._try_gently(with_edit(self.look.edits, cure.suspect.value, cure.text))
        return self.look is not before

    def _tidy(self) -> bool:
        """Gaps are known only to a pixel, so the screenshot must choose a rounder amount."""
        return any(map(self._try_gently, tidier(self.look.edits, self.look.viewer.page.amounts)))

    @property
    def _lacks_something(self) -> bool:
        return any(space.occupied for space in self.look.spaces)

    def _doubt_small_edits(self) -> None:
        """A pixel proves nothing if fonts are measured otherwise, or below something missing."""
        self._may_be_exact = self._lacks_something
        self.look = Look(self.look.viewer, self.look.edits, exact=False)
        self.look = Look(self.look.viewer, self._search().reconsider(), self._may_be_exact)

    def _doubt_slight_edits(self) -> None:
        """They count only if, with other edits, they make the page match."""
        edits = without_slight(self.look.edits)
        if edits != self.look.edits and (not edits or weight(self.look.residual) >= 1):
            # Alone, they make up for a browser that rounds its lines otherwise.
            self.look = Look(self.look.viewer, edits, self.look.exact and bool(edits))

    def _simplify(self) -> bool:
        if not self._moving(self.look.edits) or self._probed is None:
            return False
        search = self._search()
        search.untangle()
        simpler = search.reconsider()
        self.rivals = search.rivals
        return self._try(simpler)
