"""Find the values that close a page's wrong gaps. A layout takes far less than a shot."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from solpi_visual.imaging.arrays import Array
from solpi_visual.pages import joint
from solpi_visual.pages.edits import oddness, with_amount, with_edit
from solpi_visual.pages.looks import Look
from solpi_visual.pages.probes import LEAP, Probe
from solpi_visual.pages.values import Amount, Choice, Colour, Edits, Value

Estimates = Mapping[Value, float]
"""About what each value should be. A `Choice` has no use for the number."""
_SHORTLIST, _ROUND_TRIES, _PROPOSALS = 10, 4, 5
_FACTORS = (0.45, 0.7, 0.85, 1.18, 1.45, 2.5)
_FINE_FACTORS = tuple(np.geomspace(0.55, 1.7, 46).tolist())
"""Narrow columns of text break rightly only within 2% of their width."""
_TIE, _BETTER = 0.06, 0.002


@dataclass(frozen=True, eq=False)
class Layout:
    edits: Edits
    errors: Array
    gaps: float
    """The cost of its wrong gaps."""
    cost: float
    """With the oddness of its edits."""


class LayoutSearch:
    def __init__(
        self,
        look: Look,
        probes: Mapping[Value, Probe],
        least_gain: float,
        check_time: Callable[[], None],
        finely: bool = False,
    ) -> None:
        self._gaps, self._page = look.gaps, look.viewer.page
        self._least_gain, self._check_time = least_gain, check_time
        moved = {value: probe.reaches(look.gaps) for value, probe in probes.items()}
        self._moved = {value: gaps for value, gaps in moved.items() if gaps.any()}
        self._slopes = {value: probes[value].slopes(look.gaps) for value in self._moved}
        self._wrapping = [v for v in self._slopes if probes[v].rewraps and isinstance(v, Amount)]
        self._hidden = [v for v in self._slopes if probes[v].hidden and isinstance(v, Amount)]
        self._factors = _FINE_FACTORS if finely else _FACTORS
        self._useless: dict[Value, bytes] = {}
        self._now = self._layouts([look.edits])[0]
        self.rivals: dict[Value, list[Edits]] = {}
        """For each edit, other edits that would close its gaps as well, and are as likely."""
        self.variants: list[Edits] = []
        """Whole sets of edits that the gaps can hardly tell from the best one."""

    def run(self) -> Edits:
        """Make the best edit for as long as one helps."""
        self._retune()
        while estimates := {**self._shortlist(), **self._scanned()}:
            if self._add(estimates):
                self._retune()
        return self._now.edits

    def untangle(self) -> Edits:
        """Solve related values together, and then round each in turn."""
        slopes = {v: own for v, own in self._slopes.items() if isinstance(v, Amount) and own.any()}
        start = self._now
        for edits in joint.proposals(self._gaps, start.errors, slopes, start.edits)[:_PROPOSALS]:
            layout = self._layouts([edits])[0]
            if layout.gaps < self._now.gaps + 1 or len(edits) < len(start.edits):
                for value in (v for v in edits if edits[v] != start.edits.get(v)):
                    layout = self._roundest(value, layout)
                self._take_best([layout])
        return self._now.edits

    def reconsider(self) -> Edits:
        """Take each edit back in turn, and see whether none or another does as well."""
        for value in [each for each in self._now.edits if not isinstance(each, Colour)]:
            before = self._now
            if value not in before.edits:
                continue
            self._now = self._layouts([with_edit(before.edits, value, value.text)])[0]
            if np.array_equal(self._now.errors, before.errors) and value not in self._slopes:
                self._now = before  # It only paints, or it moves what has no marks.
            elif self._now.gaps > before.gaps + self._least_gain:
                self._useless.clear()
                options = self._options({**self._shortlist(), **self._scanned()}) | {
                    value: self._roundest(value, before)
                }
                best, *others = sorted(options, key=lambda each: options[each].cost)
                self._now = options[best]
                self.variants += [
                    options[v].edits for v in others[:3] if options[v].gaps < self._now.gaps + 1
                ]
                tied = (v for v in others if options[v].cost < self._now.cost + _TIE)
                self.rivals[best] = [
                    {v: options[v].edits[v]} for v in tied if v in options[v].edits
                ]
        return self._now.edits

    def _layouts(self, trials: Sequence[Edits]) -> list[Layout]:
        self._check_time()
        if not trials:
            return []
        errors = self._gaps.errors(self._page.layouts(trials, self._gaps.marks))
        costs = self._gaps.costs(errors).sum(axis=1).tolist()
        return [
            Layout(edits, own, cost, cost + oddness(edits, self._page.amounts))
            for edits, own, cost in zip(trials, errors, costs, strict=True)
        ]

    def _take_best(self, layouts: Iterable[Layout], least_gain: float = _BETTER) -> None:
        best = min(layouts, key=lambda layout: layout.cost, default=self._now)
        self._now = best if best.cost < self._now.cost - least_gain else self._now

    def _add(self, estimates: Estimates) -> bool:
        """Make the best edit, and the next best too if they concern other gaps."""
        start, options = self._now, self._options(estimates)
        taken = np.zeros(len(start.errors), bool)
        for value in sorted(estimates, key=lambda v: options[v].cost if v in options else np.inf):
            option, moved = options.get(value, start), self._moved[value]
            if option.gaps > start.gaps - self._least_gain:
                self._useless[value] = start.errors[moved].round().tobytes()
                continue
            if not (taken & moved).any():
                edits = with_edit(self._now.edits, value, option.edits.get(value, value.text))
                self._now = self._layouts([edits])[0] if taken.any() else option
            taken |= moved
        return bool(taken.any())

    def _retune(self) -> None:
        for value in [each for each in self._now.edits if each in self._slopes]:
            if self._wrong(value) > self._least_gain:
                self._take_best(self._options({value: self._vote(value)[1]}).values())

    def _wrong(self, value: Value) -> float:
        """The cost of the gaps that `value` moves."""
        moved = self._moved[value]
        return float(self._gaps.costs(self._now.errors[moved], moved).sum())

    def _may_help(self, value: Value) -> bool:
        gaps = self._now.errors[self._moved[value]].round().tobytes()
        return self._wrong(value) > self._least_gain and self._useless.get(value) != gaps

    def _scanned(self) -> Estimates:
        """Values whose effects are not in proportion to them, each at its best of many tries."""
        rewrapped = self._gaps.in_text & (np.abs(self._now.errors) > LEAP)
        texts = np.isin(self._gaps.elements, self._gaps.elements[rewrapped])
        shares = {v: texts[self._moved[v]].sum() for v in self._wrapping if self._may_help(v)}
        chosen = sorted(filter(shares.get, shares), key=lambda v: -shares[v])[:_SHORTLIST]
        hidden = (
            v for v in self._hidden if self._may_help(v) and self._vote(v)[0] > self._least_gain
        )
        return {value: self._scan(value) for value in (*chosen, *hidden)}

    def _scan(self, value: Amount) -> float:
        now = value.read(self._now.edits)
        costs = {now: self._now.gaps}
        amounts = [self._vote(value)[1], *(now * factor for factor in self._factors)]
        for _ in range(4):
            found = self._layouts([with_amount(self._now.edits, value, a) for a in amounts])
            costs |= {amount: each.gaps for amount, each in zip(amounts, found, strict=True)}
            tried = sorted(costs)
            if (best := min(costs, key=costs.__getitem__)) == now:
                break
            at = tried.index(best)
            amounts = [
                (best + other) / 2 for other in tried[max(0, at - 1) : at + 2] if other != best
            ]
        return min(costs, key=costs.__getitem__)

    def _shortlist(self) -> Estimates:
        """The values that promise most, if gaps change in proportion to them."""
        votes = {value: self._vote(value) for value in filter(self._may_help, self._slopes)}
        least = max([0.7 * self._least_gain, *(0.3 * gain for gain, _ in votes.values())])
        merit = {
            v: gain - self._oddness(v, amount)
            for v, (gain, amount) in votes.items()
            if gain >= least
        }
        return {v: votes[v][1] for v in sorted(merit, key=lambda v: -merit[v])[:_SHORTLIST]}

    def _oddness(self, value: Value, amount: float) -> float:
        edits: Edits = {value: value.written(amount)} if isinstance(value, Amount) else {}
        return oddness(edits, self._page.amounts)

    def _vote(self, value: Value) -> tuple[float, float]:
        """What changing `value` promises to gain, and its best amount."""
        errors, slopes = self._now.errors, self._slopes[value]
        if not isinstance(value, Amount):
            return self._gaps.best_step(errors, slopes)
        now = value.read(self._now.edits)
        gain, change = self._gaps.best_step(errors, slopes, lambda c: value.allows(now + c))
        return gain, now + change

    def _options(self, estimates: Estimates) -> dict[Value, Layout]:
        """Lay the page out with round amounts near each estimate, and keep each value's best."""
        edits, amounts = (
            self._now.edits,
            {v: a for v, a in estimates.items() if isinstance(v, Amount)},
        )
        tried: list[tuple[Value, str]] = [
            (v, text) for v in estimates if isinstance(v, Choice) for text in v.options
        ]
        rough = self._layouts([with_amount(edits, *pair) for pair in amounts.items()])
        for value, layout in zip(amounts, rough, strict=True):
            better = self._likeliest(value, self._by_secant(value, layout))
            tried += [(value, value.written(amount)) for amount in better]
        found = zip(tried, self._layouts([with_edit(edits, *pair) for pair in tried]), strict=True)
        return {value: layout for (value, _), layout in sorted(found, key=lambda f: -f[1].cost)}

    def _by_secant(self, value: Amount, layout: Layout) -> float:
        amount = value.read(layout.edits)
        if not (change := amount - value.read(self._now.edits)):
            return amount
        slopes = (layout.errors - self._now.errors) / change
        return (
            amount
            + self._gaps.best_step(layout.errors, slopes, lambda s: value.allows(amount + s))[1]
        )

    def _likeliest(self, value: Amount, amount: float) -> list[float]:
        """Round amounts that move nothing far from where `amount` puts it."""
        speed = float(np.quantile(np.abs(self._slopes[value][self._moved[value]]), 0.8))

        def doubt(each: float) -> float:
            return (speed * (each - amount)) ** 2 / 30 + self._oddness(value, each)

        near = value.near(amount, self._page.amounts.get(value.unit, ()))
        return sorted(near, key=doubt)[: None if value in self._wrapping else _ROUND_TRIES]

    def _roundest(self, value: Value, layout: Layout) -> Layout:
        if not isinstance(value, Amount):
            return layout
        near = value.near(value.read(layout.edits), self._page.amounts.get(value.unit, ()))
        others = self._layouts([with_amount(layout.edits, value, amount) for amount in near])
        return min(others, key=lambda each: each.cost, default=layout)
