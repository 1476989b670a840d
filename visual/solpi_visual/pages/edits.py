"""Make edits to a page's values, and say how likely each is."""

import math
from collections.abc import Mapping, Sequence

from solpi_visual.pages.values import Amount, Choice, Colour, Edits, Rgb, Value

_LEAST_STEP = {"px": 1.5, "pt": 1.5, "%": 1, "deg": 5, "rem": 0.1, "em": 0.1}


def with_edit(edits: Edits, value: Value, text: str) -> Edits:
    return {each: new for each, new in {**edits, value: text}.items() if new != each.text}


def with_amount(edits: Edits, value: Amount, amount: float) -> Edits:
    return with_edit(edits, value, value.written(amount))


def step(value: Amount, edits: Edits) -> float:
    """A change that is small, but shows."""
    return max(value.read(edits) * 0.12, _LEAST_STEP.get(value.unit, 0.02), key=abs)


def nudged(edits: Edits, value: Value) -> Edits:
    if isinstance(value, Amount):
        return with_amount(edits, value, value.read(edits) + step(value, edits))
    if isinstance(value, Colour):
        return with_edit(edits, value, value.written(opposite(value.rgb)))
    assert isinstance(value, Choice)
    now = edits.get(value, value.text)
    heavy = now.startswith(("bold", "6", "7", "8", "9"))
    other = "400" if heavy else "700"
    return with_edit(
        edits,
        value,
        other if other in value.options else next(o for o in value.options if o != now),
    )


def opposite(rgb: Rgb) -> Rgb:
    return tuple((level + 128) % 256 for level in rgb)


def oddness(edits: Edits, known: Mapping[str, Sequence[float]]) -> float:
    """How unlikely it is that the author meant `edits`, given the amounts `known` from the sheets.

    It is counted in wrong gaps, and is small enough only to settle ties.
    """
    return sum(_oddness(value, text, known) for value, text in edits.items())


def _oddness(value: Value, text: str, known: Mapping[str, Sequence[float]]) -> float:
    if not isinstance(value, Amount):
        return 0.06 + 0.01 * (text not in ("400", "700"))
    amount = value.read({value: text})
    ratio = amount / value.amount if value.amount else 0
    leap = min(0.15, 0.02 * abs(math.log(ratio))) if ratio > 0 else 0.2
    used = amount in known.get(value.unit, ())
    # A value that is round already is less likely to be the wrong one.
    settled = 0.004 * (len(value.grids) - value.roundness(value.amount))
    return (
        0.02 + 0.012 * min(value.roundness(amount), 2 if used else 9) - 0.01 * used + leap + settled
    )
