"""Find the values that move nothing, such as colours and radii, by small screenshots."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from solpi_visual.imaging.arrays import Array, size_of_array, window
from solpi_visual.imaging.geometry import Box, overlap, padded, size_of, union
from solpi_visual.pages.edits import oddness, opposite, step, with_edit
from solpi_visual.pages.fidelity import difference
from solpi_visual.pages.looks import Look, shifted, weight
from solpi_visual.pages.notations import Rgb
from solpi_visual.pages.probes import Probe
from solpi_visual.pages.suspects import Footprints, Suspect, Suspects
from solpi_visual.pages.values import Amount, Choice, Colour, Value

_SLIP, _SUSPECTS = 6, 10
_FACTORS, _FINE_FACTORS = (0.35, 0.72, 0.87, 1.17, 1.4, 2.8), (0.95, 0.985, 1.015, 1.05)


@dataclass(frozen=True)
class Cure:
    suspect: Suspect
    text: str
    share: float
    """How much of its patch's difference it removes."""


class PaintSearch:
    def __init__(self, check_time: Callable[[], None]) -> None:
        self._check_time, self._footprints = check_time, Footprints()
        self._cleared: set[tuple[Value, int]] = set()

    def cures(
        self, look: Look, values: Sequence[Value], probes: Mapping[Value, Probe]
    ) -> list[Cure]:
        """From the next few suspects, best first. None is tried twice until its places change."""
        suspects = Suspects(look, self._footprints, probes)
        fresh = [
            s for s in suspects.among(values) if (s.value, round(s.weight)) not in self._cleared
        ]
        self._cleared.update((s.value, round(s.weight)) for s in fresh[:_SUSPECTS])
        cures = (self._cure(look, s, suspects.worst_part(s.box)) for s in fresh[:_SUSPECTS])
        return sorted(filter(None, cures), key=lambda cure: -cure.share * cure.suspect.weight)

    def _cure(self, look: Look, suspect: Suspect, box: Box) -> Cure | None:
        self._check_time()
        value, patch = suspect.value, Patch(look, suspect, box)
        now = look.edits.get(value, value.text)
        if not (before := patch.loss(now)):
            return None
        if isinstance(value, Colour):
            text = _colour(value, patch, look.viewer.page.palette, look)
        elif isinstance(value, Choice):
            text = min(value.options, key=lambda o: patch.loss(o) + oddness({value: o}, {}))
        else:
            assert isinstance(value, Amount)
            text = _amount(value, patch, look)
        share = 1 - patch.loss(text) / before
        enough = share > (0.15 if look.exact else 0.6)
        return Cure(suspect, text, share) if enough else None


class Patch:
    """One small part of the reference, and the same part of the page with each text for a value."""

    def __init__(self, look: Look, suspect: Suspect, box: Box) -> None:
        self._look, self._suspect, self._box = look, suspect, box
        self.wanted = look.viewer.reference[window(box)]
        self._pictures: dict[str, Array] = {}

    def loss(self, text: str) -> float:
        return weight(difference(self.picture(text), self.wanted, self._look.fidelity))

    def picture(self, text: str) -> Array:
        if text not in self._pictures:
            self._pictures[text] = self._shoot(text)
        return self._pictures[text]

    def _shoot(self, text: str) -> Array:
        look, value, mark = self._look, self._suspect.value, self._suspect.mark
        edits = with_edit(look.edits, value, text)
        moved = (
            look.viewer.page.layouts([edits], np.array([mark]))[0, 0, :2] - look.layout[mark, :2]
        )
        box = shifted(self._box, *(moved.round().astype(int) - look.offsets[mark]).tolist())
        slip = 0 if isinstance(value, Colour) else _SLIP
        if slip and overlap(box, self._box):  # The offset may come from a false match.
            box = union(box, self._box)
        wide = (box[0] - slip, box[1] - slip, box[2] + slip, box[3] + slip)
        inside = padded(wide, 0, size_of_array(look.render))
        if min(size_of(inside)) <= 0:
            return ~self.wanted
        same = edits == look.edits
        pixels = look.render[window(inside)] if same else look.viewer.page.picture(edits, inside)
        margins = (
            (inside[1] - wide[1], wide[3] - inside[3]),
            (inside[0] - wide[0], wide[2] - inside[2]),
        )
        pixels = np.pad(pixels, (*margins, (0, 0)), "edge")
        x, y = cv2.minMaxLoc(cv2.matchTemplate(pixels, self.wanted, cv2.TM_SQDIFF))[2]
        return np.ascontiguousarray(pixels[y : y + len(self.wanted), x : x + self.wanted.shape[1]])


def _colour(value: Colour, patch: Patch, palette: set[Rgb], look: Look) -> str:
    """A pixel mixes the colour with what is behind it, so two shots give its share of each."""

    def seen(rgb: Rgb | None) -> Array:
        picture = (patch.picture(value.written(rgb)) if rgb else patch.wanted).astype(np.float32)
        return picture if look.exact else cv2.GaussianBlur(picture, (0, 0), 2)

    change = np.subtract(opposite(value.rgb), value.rgb)
    share = ((seen(opposite(value.rgb)) - seen(value.rgb)) / change).mean(axis=2)
    tried = [value.rgb]
    if not (counts := share > share.max() / 2).any():
        return value.text
    for _ in range(3):  # Text is drawn a little bolder or thinner depending on its colour.
        change = np.median((seen(None) - seen(tried[-1]))[counts] / share[counts, None], axis=0)
        tried.append(tuple((tried[-1] + change).round().clip(0, 255).astype(int).tolist()))
        if patch.loss(value.written(tried[-1])) >= patch.loss(value.written(tried[-2])):
            break
    best = min(tried, key=lambda rgb: patch.loss(value.written(rgb)))
    known = min(palette, key=lambda rgb: int(np.abs(np.subtract(rgb, best)).sum()))
    if best == value.rgb or np.abs(np.subtract(known, best)).max() > 4 / share.max():
        return value.written(best)
    return min(map(value.written, (known, best)), key=patch.loss)


def _amount(value: Amount, patch: Patch, look: Look) -> str:
    """Bracket the best amount, narrow the bracket, and take the roundest that is as good."""
    now = value.read(look.edits)
    unit = now or 4 * step(value, look.edits)
    tried = sorted({now, *(unit * f for f in (_FINE_FACTORS if value in look.edits else _FACTORS))})
    tried = sorted({value.amount, *tried})

    def loss(amount: float) -> float:
        return patch.loss(value.written(amount))

    if min(map(loss, tried)) > 0.97 * loss(now):
        return value.written(now)
    for _ in range(2 if value in look.edits else 4):
        at = tried.index(min(tried, key=loss))
        below = tried[at - 1] if at else tried[0] - abs(tried[0])
        above = tried[at + 1] if at + 1 < len(tried) else tried[-1] + 2 * abs(tried[-1])
        tried = sorted({*tried, (below + tried[at]) / 2, (above + tried[at]) / 2})
    near = value.near(min(tried, key=loss), look.viewer.page.amounts.get(value.unit, ()))
    scale = 0.2 * loss(now)
    return min(
        map(value.written, near),
        key=lambda t: patch.loss(t) + scale * oddness({value: t}, look.viewer.page.amounts),
    )
