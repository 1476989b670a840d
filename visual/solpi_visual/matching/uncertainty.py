"""Report which fitted values the pictures cannot determine."""

from collections.abc import Iterator, Sequence

import numpy as np

from solpi_visual.imaging.arrays import Array
from solpi_visual.matching import least_squares
from solpi_visual.matching.estimate import Estimate
from solpi_visual.matching.rig import GROW, LENS, SLIDE, STRETCH, TURN
from solpi_visual.matching.views import View

_ASPECTS = {"distance": SLIDE, "turn": TURN, "size": GROW + STRETCH}
_LOOSE = 0.35
"""A value counts as undetermined if its uncertainty is above this share of its `Rig.spread`."""


def undetermined(views: Sequence[View], estimate: Estimate) -> Iterator[str]:
    """Name the values that changed, but could change much more before an outline would show it."""
    rig, free = views[0].rig, estimate.free
    if rig.scene.flat or not len(free):
        return
    found = {thing for n in estimate.offsets for thing in rig.bodies[n].members}
    outlines = [rig.raster(view.index, estimate.values).outline for view in views]
    outlines = [own[np.isin(own.owners, list(found)) & ~own.hidden] for own in outlines]

    def residuals(rows: Array) -> Array:
        across = [
            (rig.project(n, rows, o.points, o.owners) * o.normals).sum(axis=2)
            for n, o in enumerate(outlines)
        ]
        return np.asarray(np.hstack(across) / (3 * estimate.tolerance))

    _, jacobian = least_squares.linearised(residuals, estimate.values, free, rig.spread)
    loose = free[np.diag(np.linalg.inv(jacobian.T @ jacobian + np.eye(len(free)))) > _LOOSE**2]
    if np.isin(rig.of_camera[:, LENS], loose).any():
        yield "the lens, against the camera's distance"
    if estimate.camera and np.isin(rig.of_camera[:, :LENS], loose).any():
        yield "where the camera and the objects stand as a whole"
        return
    for aspect, which in _ASPECTS.items():
        names = [
            b.name
            for b, own in zip(rig.bodies, rig.of_body, strict=True)
            if np.isin(own[which], loose).any()
        ]
        if names:
            yield f"the {aspect} of {', '.join(names)}"
