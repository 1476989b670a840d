"""The first step of a fit: the cameras, and the positions, rotations and sizes of objects."""

import time
from collections.abc import Sequence

import numpy as np

from solpi_visual.fitting import goals
from solpi_visual.fitting.dials import Reach
from solpi_visual.fitting.freedom import SHAPE
from solpi_visual.fitting.workbench import Workbench
from solpi_visual.matching.estimator import Estimator
from solpi_visual.matching.pair import Pair
from solpi_visual.matching.ties import Tie, tie
from solpi_visual.matching.views import View

_ROUNDS = 3
_SIGNIFICANT = 4
"""What a change must take off the cost when snapping to edges, in squared standard deviations."""


def shape(bench: Workbench, pairs: Sequence[Pair], as_shown: bool) -> None:
    """Pairs use the reference's own pixels, or with `as_shown`, those of the render's size."""
    for number in range(_ROUNDS):
        bench.say("finding the camera and the objects")
        views = bench.views()
        reach = _estimate(bench, views, [] if number else _ties(bench, views, pairs, as_shown))
        if not _place(bench, reach):
            return
        # Another round helps if the reference has exact edges or a camera has moved.
        estimate = bench.estimates[-1][1]
        if estimate.photograph and (pairs or not estimate.camera):
            return
        if not (estimate.photograph or views[0].rig.scene.flat):
            _sharpen(bench, reach)


def _ties(bench: Workbench, views: list[View], pairs: Sequence[Pair], as_shown: bool) -> list[Tie]:
    scales = []
    for view, shot, reference in zip(views, bench.trials.shots, bench.references, strict=True):
        widths = shot.size[0], shot.size[0] if as_shown else reference.width
        scales.append([view.evidence.size[0] / width for width in widths])
    return [tie(pair, number, views, scales) for number, pair in enumerate(pairs, 1)]


def _estimate(bench: Workbench, views: list[View], ties: list[Tie]) -> Reach:
    """Add an estimate, limited to the changes that the source's numbers can make."""
    rig, scene, freedom = views[0].rig, views[0].rig.scene, bench.freedom
    left = bench.trials.deadline - time.monotonic()
    estimator = Estimator(views, time.monotonic() + 0.8 * left)  # The rest is for acting on it.
    reach = Reach(rig, bench.trials, bench.effects, bench.descent.values)
    reach.add(freedom.numbers({camera.name for camera in scene.cameras}, SHAPE))
    estimator.allow(reach.values)
    suspects = range(len(scene.things)) if ties else estimator.suspects()
    reach.add(freedom.numbers({scene.things[n].name for n in suspects}, SHAPE))
    estimator.allow(reach.values, backdrops=freedom.named)
    bench.estimates.append((views, estimator.estimate(ties)))
    return reach


def _place(bench: Workbench, reach: Reach) -> bool:
    """Move the source's numbers towards the last estimate. Return whether any changed."""
    (views, estimate), start = bench.estimates[-1], bench.descent.values
    rig, values, trials = views[0].rig, estimate.values, bench.trials
    if not (free := reach.numbers(values)):
        return False
    bench.say(f"fitting {len(free)} numbers to the outlines")
    found = [n for n in estimate.offsets if n < len(rig.scene.things)]
    posed, pixel = rig.posed(values), float(np.median([rig.pixel_at(n) for n in found or [0]]))
    if (np.abs(values / rig.spread)[rig.of_camera] > 2).any():
        bench.descent.run(goals.cameras(trials, posed, pixel), sorted(reach.camera), 1, 6)
    # A drawing's numbers are mostly whole, and a later step fits its pixels anyway.
    price = 0.2 if rig.scene.flat else (0.3 if estimate.photograph else 0.12) ** 2
    bench.descent.run(goals.layout(trials, posed, rig.sizes, found, pixel), free, price, 8)
    return bench.descent.values is not start


def _sharpen(bench: Workbench, reach: Reach) -> None:
    """Fit the numbers directly to the edges, which also undoes changes that they do not support."""
    goal = goals.outlines(bench.trials, bench.views(), reach=2)
    bench.descent.run(goal, sorted({*bench.changed, *reach.camera}), _SIGNIFICANT, 4)
