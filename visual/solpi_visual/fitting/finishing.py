"""The later steps of a fit: colours, the light, and whatever only pixels can tell."""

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
"""Numbers for which it is worth a path-traced render each."""


def finish(bench: Workbench) -> None:
    assert bench.scene
    _paint(bench)
    if bench.estimates[-1][1].photograph:
        if bench.freedom.named:  # A photograph's light is the caller's to ask for.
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
    """At full size for a blur of 0, which asks for the exact pixels, and within `boxes`."""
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
    """Twice, since light that bounces between objects makes the first guess inexact."""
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
    """Colours that were set under the wrong light are set again with it."""
    assert bench.scene
    if lighting := bench.freedom.numbers({light.name for light in bench.scene.lights}, ASPECTS):
        repainted = [n for n in bench.changed if {a for _, a in bench.effects.of(n)} == {"colour"}]
        match_pixels(bench, bench.effects.enough_for_lights(lighting) + repainted, (1.5,), 3)
        _paint(bench)


def _polish(bench: Workbench) -> None:
    """What outlines and plain colours do not tell, such as a tilt or a bevel."""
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
    """Pixel by pixel, with every number but those on the lines of shapes that are right."""
    view = bench.views()[0]
    wrong = np.abs(view.evidence.pixels.astype(int) - view.render).max(axis=2) > 6
    near = cv2.dilate(wrong.view(np.uint8), np.ones((7, 7), np.uint8)).view(bool)
    touched, things = np.unique(view.first_sight.owners[near]), view.rig.scene.things
    right = {thing.line for thing in things} - {things[n].line for n in touched[touched >= 0]}
    # Given the background's colour, a shape that is astray would vanish, and score better.
    astray = {t.line for n, t in enumerate(things) if n not in bench.estimates[-1][1].offsets}
    numbers = ((n, bench.trials.numbers[n]) for n in bench.freedom.every_number())
    free = [
        n
        for n, number in numbers
        if number.line not in right and (number.channel is None or number.line not in astray)
    ]
    if wrong.any():
        match_pixels(bench, free, (1.5, 0), 4)
