"""Make edits to a page's values, and say how likely each is."""

import math
from collections.abc import Iterator, Mapping, Sequence

from solpi_visual.pages.notations import Rgb
from solpi_visual.pages.values import Amount, Choice, Colour, Edits, Value

_NEARLY, _WILD = 0.08, 4
_LEAST_STEP = {"px": 1.5, "pt": 1.5, "%": 1, "deg": 5, "rem": 0.1, "em": 0.1}


def with_edit(edits: Edits, value: Value, text: str) -> Edits:
    return {each: new for each, new in {**edits, value: text}.items() if new != each.text}


def with_amount(edits: Edits, value: Amount, amount: float) -> Edits:
    return with_edit(edits, value, value.written(amount))


def moving(edits: Edits) -> Edits:
    return {value: text for value, text in edits.items() if not isinstance(value, Colour)}


def recoloured(edits: Edits) -> Edits:
    return {value: text for value, text in edits.items() if isinstance(value, Colour)}


def step(value: Amount, edits: Edits) -> float:
    """A change that is small, but shows."""
    change = max(value.read(edits) * 0.12, _LEAST_STEP.get(value.unit, 0.02), key=abs)
    return round(change) if value.is_whole else change


def nudged(edits: Edits, value: Value) -> Edits:
    if isinstance(value, Amount):
        return with_amount(edits, value, value.read(edits) + step(value, edits))
    if isinstance(value, Colour):
        return with_edit(edits, value, value.written(opposite(value.rgb)))
    assert isinstance(value, Choice)
    now = edits.get(value, value.text)
    heavy = now.startswith(("bold", "6", "7", "8", "9"))
    far = ("400", "normal") if heavy else ("700", "bold")
    others = (option for option in value.options if option != now)
    return with_edit(edits, value, max(others, key=far.__contains__))


def tidier(edits: Edits, known: Mapping[str, Sequence[float]]) -> Iterator[Edits]:
    """With amounts that are nearly round, or nearly as written, made so: all, and then each."""
    amounts = [value for value in edits if isinstance(value, Amount)]
    changes: Edits = {v: text for v in amounts if (text := _tidiest(v, edits, known)) != edits[v]}
    for chosen in [changes, *({value: text} for value, text in changes.items())] if changes else []:
        yield {v: text for v, text in {**edits, **chosen}.items() if text != v.text}
    # The roundest may be too far, as a font of 14px is for one of 13.2px.
    for value in amounts:
        now = value.read(edits)
        rounder = (n for n in value.near(now, ()) if value.roundness(n) < value.roundness(now))
        nearest = min(rounder, key=lambda each: abs(each - now), default=now)
        if _is_near(value, now, nearest):
            yield with_amount(edits, value, nearest)


def tamer(edits: Edits) -> Iterator[Edits]:
    """Without each edit that makes an amount many times larger, as a false match asks for."""
    for value in (each for each in edits if isinstance(each, Amount)):
        if abs(value.read(edits) - value.amount) > max(
            _WILD * abs(value.amount), 30 * step(value, {})
        ):
            yield with_edit(edits, value, value.text)


def without_slight(edits: Edits) -> Edits:
    return {value: text for value, text in edits.items() if not _is_slight(value, edits)}


def _is_slight(value: Value, edits: Edits) -> bool:
    """Such as a margin of 0.95rem for 1rem. A font's size shows in its glyphs, and so never is."""
    if not isinstance(value, Amount) or "font" in value.declaration.name:
        return False
    amount = value.read(edits)
    whole = value.unit == "px" and amount.is_integer()
    odder = value.roundness(amount) > value.roundness(value.amount)
    return odder and not whole and _is_near(value, amount, value.amount)


def _is_near(value: Amount, one: float, other: float) -> bool:
    return abs(one - other) <= min(_NEARLY * abs(one), _LEAST_STEP.get(value.unit, math.inf))


def _tidiest(value: Amount, edits: Edits, known: Mapping[str, Sequence[float]]) -> str:
    now = value.read(edits)
    near = (n for n in (now, value.amount, *value.near(now, ())) if _is_near(value, now, n))
    return min(map(value.written, near), key=lambda t: oddness(with_edit({}, value, t), known))


def opposite(rgb: Rgb) -> Rgb:
    return tuple((level + 128) % 256 for level in rgb)


def oddness(edits: Edits, known: Mapping[str, Sequence[float]]) -> float:
    """How unlikely it is that the author meant `edits`, given the amounts `known` from the sheets.

    It is counted in wrong gaps, and is small enough only to settle ties.
    """
    return sum(_oddness(value, text, known) for value, text in edits.items())


def _oddness(value: Value, text: str, known: Mapping[str, Sequence[float]]) -> float:
    if not isinstance(value, Amount):
        return 0.06 + 0.01 * (text not in ("400", "700", "normal", "bold"))
    amount = value.read({value: text})
    ratio = amount / value.amount if value.amount else 0
    leap = min(0.15, 0.02 * abs(math.log(ratio))) if ratio > 0 else 0.2
    used = amount in known.get(value.unit, ())
    # A value that is round already is less likely to be the wrong one.
    settled = 0.004 * (len(value.grids) - value.roundness(value.amount))
    return (
        0.02 + 0.012 * min(value.roundness(amount), 2 if used else 9) - 0.01 * used + leap + settled
    )
