"""Solve several values at once. One edit may have half made up for another fault."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np

from solpi_visual.imaging.arrays import Array
from solpi_visual.pages.edits import with_amount
from solpi_visual.pages.gaps import Gaps
from solpi_visual.pages.values import Amount, Edits

_MAX_GROUP, _MAX_DROPPED, _AN_EDIT = 5, 2, 0.1


def proposals(
    gaps: Gaps, errors: Array, slopes: Mapping[Amount, Array], edits: Edits
) -> list[Edits]:
    """Other sets of edits that promise to do better, best first. Their amounts are not round."""
    now = float(gaps.costs(errors).sum()) + _AN_EDIT * len(edits)
    found = [
        pair
        for group in _groups(slopes, edits)
        for pair in _solved(gaps, errors, slopes, edits, group)
    ]
    return [
        new for cost, new in sorted(found, key=lambda pair: pair[0]) if cost < now - _AN_EDIT / 2
    ]


def _groups(slopes: Mapping[Amount, Array], edits: Edits) -> set[tuple[Amount, ...]]:
    """For each edit, it and the edits that move the same gaps."""
    edited = [value for value in slopes if value in edits]

    def around(one: Amount) -> tuple[Amount, ...]:
        shared = {other: np.count_nonzero(slopes[one] * slopes[other]) for other in edited}
        near = sorted(shared, key=lambda other: -shared[other])[:_MAX_GROUP]
        return tuple(other for other in edited if shared[other] and other in near)

    return set(filter(None, map(around, edited)))


def _solved(
    gaps: Gaps,
    errors: Array,
    slopes: Mapping[Amount, Array],
    edits: Edits,
    group: tuple[Amount, ...],
) -> Iterator[tuple[float, Edits]]:
    """Drop a few of the group's edits, perhaps add another, and solve for those that remain."""
    for dropped in (each for n in range(_MAX_DROPPED + 1) for each in combinations(group, n)):
        base = errors + sum(slopes[v] * (v.amount - v.read(edits)) for v in dropped)
        kept, wrong = [v for v in group if v not in dropped], gaps.costs(base)
        others = [
            v
            for v in slopes
            if v not in edits and v.amount and wrong[slopes[v] != 0].sum() > _AN_EDIT
        ]
        for free in filter(
            None, [kept, *([*kept, other] for other in others * (len(dropped) < 2))]
        ):
            gain, steps = gaps.best_steps(base, np.stack([slopes[v] for v in free], axis=1))
            new: Edits = {value: text for value, text in edits.items() if value not in dropped}
            amounts = {
                v: v.read(edits) + step for v, step in zip(free, steps.tolist(), strict=True)
            }
            for value, amount in amounts.items():
                new = with_amount(new, value, amount)
            if all(value.allows(amount) for value, amount in amounts.items()):
                yield float(wrong.sum()) - gain + _AN_EDIT * len(new), new
