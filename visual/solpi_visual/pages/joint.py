"""Solve several values at once. One edit may have half made up for another fault."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np

from solpi_visual.imaging.arrays import Array
from solpi_visual.pages.edits import with_amount
from solpi_visual.pages.gaps import Gaps
from solpi_visual.pages.values import Amount, Edits

_MAX_GROUP, _AN_EDIT = 4, 0.1


def proposals(
    gaps: Gaps, errors: Array, slopes: Mapping[Amount, Array], edits: Edits
) -> list[Edits]:
    """Other sets of edits that promise to do better, best first. Their amounts are not round."""
    now = float(gaps.costs(errors).sum()) + _AN_EDIT * len(edits)
    found = (
        _solved(gaps, errors, slopes, edits, *plan) for plan in dict.fromkeys(_plans(slopes, edits))
    )
    ranked = sorted(filter(None, found), key=lambda pair: pair[0])
    return [new for cost, new in ranked if cost < now - _AN_EDIT / 2]


def _plans(
    slopes: Mapping[Amount, Array], edits: Edits
) -> Iterator[tuple[frozenset[Amount], frozenset[Amount]]]:
    """Values to solve for, and edits to drop: a value, with any edits that share its gaps."""
    edited = [value for value in slopes if value in edits]
    for value in (each for each in slopes if each.amount or each in edits):
        shared = {
            other: np.count_nonzero(slopes[value] * slopes[other])
            for other in edited
            if other is not value
        }
        group = sorted(filter(shared.get, shared), key=lambda other: -shared[other])[:_MAX_GROUP]
        for count in range(len(group) + 1) if group else ():
            for dropped in map(frozenset, combinations(group, count)):
                yield frozenset([value, *group]) - dropped, dropped


def _solved(
    gaps: Gaps,
    errors: Array,
    slopes: Mapping[Amount, Array],
    edits: Edits,
    chosen: frozenset[Amount],
    dropped: frozenset[Amount],
) -> tuple[float, Edits] | None:
    free = sorted(chosen, key=lambda value: value.start)
    base = errors + sum(slopes[value] * (value.amount - value.read(edits)) for value in dropped)
    after, steps = gaps.best_steps(base, np.stack([slopes[value] for value in free], axis=1))
    amounts = {v: v.read(edits) + step for v, step in zip(free, steps.tolist(), strict=True)}
    if not all(value.allows(amount) for value, amount in amounts.items()):
        return None
    new: Edits = {value: text for value, text in edits.items() if value not in dropped}
    for value, amount in amounts.items():
        new = with_amount(new, value, amount)
    return after + _AN_EDIT * len(new), new
