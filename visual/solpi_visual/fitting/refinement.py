"""The steps of a fit after the layout: colours, lights, and details that only pixels show."""

from collections.abc import Sequence
from fnmatch import filter as names_matching

import cv2
import numpy as np

from solpi_visual.comparing.appearance import Appearance
from solpi_visual.fitting import objectives
from solpi_visual.fitting.allowed import ASPECTS
from solpi_visual.fitting.state import FitState
from solpi_visual.imaging.geometry import Box, at_most, overlap

_DRAFT_SIDE = 200
_MAX_POLISHED_NUMBERS = 40
"""Skip the final pixel step above this many numbers, since each costs a path-traced render."""


def refine(state: FitState) -> None:
    assert state.scene
    _fit_colours(state)
    if state.estimates[-1][1].photograph:
        if state.allowed.restricted:  # Fit a photograph's light only if the caller asks.
            _fit_lights(state)
    elif state.scene.flat:
        _polish_drawing(state)
    else:
        if state.by_object().result.light:
            _fit_lights(state)
        _polish(state)


def match_pixels(
    state: FitState,
    free: list[int],
    blurs: Sequence[float],
    rounds: int,
    boxes: Sequence[Box] = (),
) -> None:
    """Fit to the pixels at each blur in turn.

    Drafts are small, unless a blur is 0 or `boxes` are given.
    """
    size = state.trials.shots[0].size
    size = size if boxes or 0 in blurs else at_most(size, _DRAFT_SIDE)
    for blur in blurs:
        goal = objectives.pixels(state.trials, state.references[0], size, blur, boxes)
        for _ in range(rounds if free else 0):
            state.say(f"matching pixels with {len(free)} numbers")
            if not state.descent.run(goal, free, 20, 5, share=0.06, limit=2):
                break
    state.descent.round(goal, free, 20, share=0.01)


def _fit_colours(state: FitState) -> None:
    """Fit the colours twice, since light bouncing between objects makes the first pass inexact."""
    estimate = state.estimates[-1][1]
    for _ in range(2):
        view = state.views()[0]
        scene, appearance = view.rig.scene, Appearance(view, view.rig.rest, (), estimate.photograph)
        if not (wanted := appearance.colours(estimate.offsets)):
            return
        state.say(f"colouring {len(wanted)} of the objects")
        free = state.allowed.numbers({scene.things[n].name for n in wanted}, ("colour",))
        goal = objectives.colours(state.trials, scene, wanted)
        if not state.descent.run(goal, free, 0.1 if scene.flat else 8, 4):
            return


def _fit_lights(state: FitState) -> None:
    """Fit the lights, together with any colours that were fitted under the wrong light."""
    assert state.scene
    if lighting := state.allowed.numbers({light.name for light in state.scene.lights}, ASPECTS):
        repainted = [n for n in state.changed if {a for _, a in state.effects.of(n)} == {"colour"}]
        match_pixels(state, state.effects.independent_for_lights(lighting) + repainted, (1.5,), 3)
        _fit_colours(state)


def _polish(state: FitState) -> None:
    """Fit by pixels what outlines and plain colours do not show, such as a tilt or a bevel."""
    assert state.scene
    found, names = state.by_object().result, [thing.name for thing in state.scene.things]
    suspects = [
        each
        for each in found.objects
        if each.status != "matches" or any(overlap(each.bbox, r.bbox) > 0.1 for r in found.regions)
    ]
    free = state.allowed.numbers(
        {n for each in suspects for n in names_matching(names, each.name)}, ASPECTS
    )
    if found.verdict != "same" and suspects and len(free) <= _MAX_POLISHED_NUMBERS:
        boxes = [each.bbox for each in suspects] + [region.bbox for region in found.regions]
        match_pixels(state, free, (1,), 1, boxes)


def _polish_drawing(state: FitState) -> None:
    """Fit by pixels, with every number except those on the lines of shapes that already match."""
    view = state.views()[0]
    wrong = np.abs(view.reference.pixels.astype(int) - view.render).max(axis=2) > 6
    near = cv2.dilate(wrong.view(np.uint8), np.ones((7, 7), np.uint8)).view(bool)
    touched, things = np.unique(view.initial_raster.owners[near]), view.rig.scene.things
    right = {thing.line for thing in things} - {things[n].line for n in touched[touched >= 0]}
    # Fix the colours of shapes that were not found, or they would fade into the background.
    misplaced = {t.line for n, t in enumerate(things) if n not in state.estimates[-1][1].offsets}
    numbers = ((n, state.trials.numbers[n]) for n in state.allowed.every_number())
    free = [
        n
        for n, number in numbers
        if number.line not in right and (number.channel is None or number.line not in misplaced)
    ]
    if wrong.any():
        match_pixels(state, free, (1.5, 0), 4)
