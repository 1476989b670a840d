"""Take back the edits that a reference does not prove."""

import cv2
import numpy as np

from solpi_visual.imaging.arrays import size_of_array
from solpi_visual.pages.edits import moving, recoloured, tamer, with_edit, without_slight
from solpi_visual.pages.fidelity import Fidelity
from solpi_visual.pages.looks import Look, weight
from solpi_visual.pages.trials import CLEAR_GAIN, Trials

_CLEAR_FAULT, _FEW_GAPS = 1.5, 10
_LOST_GAPS, _LOST_SHARE = 20, 0.25
"""A search is lost if it leaves so many gaps wrong, and this share of those that were."""


def distrust_if_nearly_right(trials: Trials) -> None:
    """A JPEG may be another browser's, so a pixel counts only beside a clear fault."""
    if trials.look.fidelity is Fidelity.COMPRESSED:
        lenient = Look(trials.look.viewer, trials.look.edits, Fidelity.FOREIGN)
        if lenient.loss < _CLEAR_FAULT:
            trials.look, trials.best_fidelity = lenient, Fidelity.FOREIGN


def is_lost(trials: Trials) -> bool:
    return trials.look.cost > max(_LOST_GAPS, _LOST_SHARE * trials.first.cost)


def only_sure_edits(look: Look) -> Look:
    """When the search is lost, its edits prop each other up. Keep those that work alone."""
    best = Look(look.viewer, recoloured(look.edits), look.fidelity)
    for value, text in moving(look.edits).items():
        edits = with_edit(best.edits, value, text)
        if not list(tamer({value: text})) and best.cost_with(edits) < best.cost - CLEAR_GAIN:
            best = min(best, Look(look.viewer, edits, look.fidelity), key=lambda each: each.loss)
    return best


def drop_small_edits(trials: Trials) -> bool:
    """A pixel proves nothing if fonts are measured otherwise, or below something missing."""
    look = trials.look
    lacks_something = any(space.occupied for space in look.spaces)
    if not look.precise or look.is_in_place or not (look.jitters or lacks_something):
        return False
    trials.best_fidelity = look.fidelity if lacks_something else Fidelity.FOREIGN
    trials.look = Look(look.viewer, look.edits, Fidelity.FOREIGN)
    trials.look = Look(look.viewer, trials.search().reconsider(), trials.best_fidelity)
    return True


def without_slight_edits(look: Look) -> Look:
    """They count only if, with other edits, they make the page match."""
    edits = without_slight(look.edits)
    if edits == look.edits or (edits and look.differing < 1):
        return look
    # Alone, they make up for a browser that rounds its lines otherwise.
    return Look(look.viewer, edits, look.fidelity if edits else Fidelity.FOREIGN)


def without_stopgaps(first: Look, look: Look) -> Look:
    """Another browser gives its controls other sizes, and an edit can make up for one of those."""
    if look.precise or not moving(look.edits) or not first.cost / 2 < look.cost < _FEW_GAPS:
        return look
    return Look(look.viewer, recoloured(look.edits), look.fidelity)


def without_idle_edits(look: Look) -> Look:
    """Some close a gap that no pixel shows, or one that came from a false match."""
    reference = look.viewer.reference
    edits, shown = look.edits, look.render[: len(reference)]
    for value in moving(look.edits):
        fewer = with_edit(edits, value, value.text)
        other = look.viewer.page.picture(fewer, (0, 0, *size_of_array(reference)))
        without, within = (weight(cv2.absdiff(each, reference)) for each in (other, shown))
        # While things are out of place, a few pixels more or less are chance.
        most = within if look.is_in_place else within / 2
        # Another browser ignores a rule for one of this browser's own parts.
        ignored = "::-webkit-" in value.declaration.rule.selector
        if np.array_equal(other, shown) or (without <= most if look.precise else ignored):
            edits, shown = fewer, other
    return look if edits == look.edits else Look(look.viewer, edits, look.fidelity)
