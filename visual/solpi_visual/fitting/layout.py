"""The first step of a fit: the cameras, and the positions, rotations and sizes of objects."""

import time
from collections.abc import Sequence

import numpy as np

from solpi_visual.fitting import objectives
from solpi_visual.fitting.allowed import LAYOUT_ASPECTS
from solpi_visual.fitting.controls import Controls
from solpi_visual.fitting.state import FitState
from solpi_visual.matching.estimator import Estimator
from solpi_visual.matching.pair import Pair
from solpi_visual.matching.ties import Tie, tie
from solpi_visual.matching.views import View

_ROUNDS = 3
_SIGNIFICANT = 4
"""What a change must take off the cost when snapping to edges, in squared standard deviations."""


def fit_layout(state: FitState, pairs: Sequence[Pair], as_shown: bool) -> None:
    """Pairs use the reference's own pixels, or with `as_shown`, those of the render's size."""
    for number in range(_ROUNDS):
        state.say("finding the camera and the objects")
        views = state.views()
        controls = _estimate(state, views, [] if number else _ties(state, views, pairs, as_shown))
        if not _place(state, controls):
            return
        # Another round helps if the reference has exact edges or a camera has moved.
        estimate = state.estimates[-1][1]
        if estimate.photograph and (pairs or not estimate.camera):
            return
        if not (estimate.photograph or views[0].rig.scene.flat):
            _snap_to_edges(state, controls)


def _ties(state: FitState, views: list[View], pairs: Sequence[Pair], as_shown: bool) -> list[Tie]:
    scales = []
    for view, shot, reference in zip(views, state.trials.shots, state.references, strict=True):
        widths = shot.size[0], shot.size[0] if as_shown else reference.width
        scales.append([view.reference.size[0] / width for width in widths])
    return [tie(pair, number, views, scales) for number, pair in enumerate(pairs, 1)]


def _estimate(state: FitState, views: list[View], ties: list[Tie]) -> Controls:
    """Add an estimate, limited to the changes that the source's numbers can make."""
    rig, scene, allowed = views[0].rig, views[0].rig.scene, state.allowed
    left = state.trials.deadline - time.monotonic()
    estimator = Estimator(views, time.monotonic() + 0.8 * left)  # The rest is for acting on it.
    controls = Controls(rig, state.trials, state.effects, state.descent.values)
    controls.add(allowed.numbers({camera.name for camera in scene.cameras}, LAYOUT_ASPECTS))
    estimator.allow(controls.values)
    suspects = range(len(scene.things)) if ties else estimator.suspects()
    controls.add(allowed.numbers({scene.things[n].name for n in suspects}, LAYOUT_ASPECTS))
    estimator.allow(controls.values, backdrops=allowed.restricted)
    state.estimates.append((views, estimator.estimate(ties)))
    return controls


def _place(state: FitState, controls: Controls) -> bool:
    """Move the source's numbers towards the last estimate. Return whether any changed."""
    (views, estimate), start = state.estimates[-1], state.descent.values
    rig, values, trials = views[0].rig, estimate.values, state.trials
    if not (free := controls.numbers(values)):
        return False
    state.say(f"fitting {len(free)} numbers to the outlines")
    found = [n for n in estimate.offsets if n < len(rig.scene.things)]
    posed, pixel = rig.posed(values), float(np.median([rig.pixel_at(n) for n in found or [0]]))
    if (np.abs(values / rig.spread)[rig.of_camera] > 2).any():
        state.descent.run(objectives.cameras(trials, posed, pixel), sorted(controls.camera), 1, 6)
    # A drawing's numbers are mostly whole, and a later step fits its pixels anyway.
    price = 0.2 if rig.scene.flat else (0.3 if estimate.photograph else 0.12) ** 2
    state.descent.run(objectives.layout(trials, posed, rig.sizes, found, pixel), free, price, 8)
    return state.descent.values is not start


def _snap_to_edges(state: FitState, controls: Controls) -> None:
    """Fit the numbers directly to the edges, which also undoes changes that they do not support."""
    goal = objectives.outlines(state.trials, state.views(), reach=2)
    state.descent.run(goal, sorted({*state.changed, *controls.camera}), _SIGNIFICANT, 4)
