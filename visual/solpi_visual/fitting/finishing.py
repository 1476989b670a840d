"""The steps of a fit after the layout: colours, lights, and details that only pixels show."""

from collections.abc import Sequence
from fnmatch import filter as matching

import cv2
import numpy as np

from solpi_visual.comparing.appearance import Appearance
from solpi_visual.fitting import goals
from solpi_visual.fitting.freedom import ASPECTS
from solpi_visual.fitting.workbench import Workbench
from solpi_visual.imaging.geometry import Box, at_most, overlap

_DRAFT_SIDE = 200
_MOST_RENDERED = 40
"""Skip the final pixel step above this many numbers, since each costs a path-traced render."""


def finish(bench: Workbench) -> None:
    assert bench.scene
    _paint(bench)
    if bench.estimates[-1][1].photograph:
        if bench.freedom.named:  # Fit a photograph's light only if the caller asks.
            _relight(bench)
    elif bench.scene.flat:
        _polish_drawing(bench)
    else:
        if bench.by_object().result.light:
            _relight(bench)
        _polish(bench)


def match_pixels(
    bench: Workbench,
    free: list[int],
    blurs: Sequence[float],
    rounds: int,
    boxes: Sequence[Box] = (),
) -> None:
    """Fit to the pixels at each blur in turn.

    Drafts are small, unless a blur is 0 or `boxes` are given.
    """
    size = bench.trials.shots[0].size
    size = size if boxes or 0 in blurs else at_most(size, _DRAFT_SIDE)
    for blur in blurs:
        goal = goals.pixels(bench.trials, bench.references[0], size, blur, boxes)
        for _ in range(rounds if free else 0):
            bench.say(f"matching pixels with {len(free)} numbers")
            if not bench.descent.run(goal, free, 20, 5, share=0.06, most=2):
                break
    bench.descent.round(goal, free, 20, share=0.01)


def _paint(bench: Workbench) -> None:
    """Fit the colours twice, since light bouncing between objects makes the first pass inexact."""
    estimate = bench.estimates[-1][1]
    for _ in range(2):
        view = bench.views()[0]
        scene, appearance = view.rig.scene, Appearance(view, view.rig.rest, (), estimate.photograph)
        if not (wanted := appearance.colours(estimate.offsets)):
            return
        bench.say(f"colouring {len(wanted)} of the objects")
        free = bench.freedom.numbers({scene.things[n].name for n in wanted}, ("colour",))
        goal = goals.colours(bench.trials, scene, wanted)
        if not bench.descent.run(goal, free, 0.1 if scene.flat else 8, 4):
            return


def _relight(bench: Workbench) -> None:
    """Fit the lights, together with any colours that were fitted under the wrong light."""
    assert bench.scene
    if lighting := bench.freedom.numbers({light.name for light in bench.scene.lights}, ASPECTS):
        repainted = [n for n in bench.changed if {a for _, a in bench.effects.of(n)} == {"colour"}]
        match_pixels(bench, bench.effects.enough_for_lights(lighting) + repainted, (1.5,), 3)
        _paint(bench)


def _polish(bench: Workbench) -> None:
    """Fit by pixels what outlines and plain colours do not show, such as a tilt or a bevel."""
    assert bench.scene
    found, names = bench.by_object().result, [thing.name for thing in bench.scene.things]
    suspects = [
        each
        for each in found.objects
        if each.status != "matches" or any(overlap(each.bbox, r.bbox) > 0.1 for r in found.regions)
    ]
    free = bench.freedom.numbers(
        {n for each in suspects for n in matching(names, each.name)}, ASPECTS
    )
    if found.verdict != "same" and suspects and len(free) <= _MOST_RENDERED:
        boxes = [each.bbox for each in suspects] + [region.bbox for region in found.regions]
        match_pixels(bench, free, (1,), 1, boxes)


def _polish_drawing(bench: Workbench) -> None:
    """Fit by pixels, with every number except those on the lines of shapes that already match."""
    view = bench.views()[0]
    wrong = np.abs(view.evidence.pixels.astype(int) - view.render).max(axis=2) > 6
    near = cv2.dilate(wrong.view(np.uint8), np.ones((7, 7), np.uint8)).view(bool)
    touched, things = np.unique(view.first_sight.owners[near]), view.rig.scene.things
    right = {thing.line for thing in things} - {things[n].line for n in touched[touched >= 0]}
    # Fix the colours of shapes that were not found, or they would fade into the background.
    astray = {t.line for n, t in enumerate(things) if n not in bench.estimates[-1][1].offsets}
    numbers = ((n, bench.trials.numbers[n]) for n in bench.freedom.every_number())
    free = [
        n
        for n, number in numbers
        if number.line not in right and (number.channel is None or number.line not in astray)
    ]
    if wrong.any():
        match_pixels(bench, free, (1.5, 0), 4)
