"""Turn pairs into tie points: a 3D point on an object, and its pixel in the reference."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from solpi import InputError
from solpi.toolkit.errors import suggest
from solpi_visual.imaging.arrays import Array
from solpi_visual.matching.pair import Pair
from solpi_visual.matching.views import View

SIGMA = 2.2
"""The standard deviation, in pixels, of a point read off a picture."""
OUTLIER_PRICE = 17
"""The penalty for rejecting a pair as an outlier, in squared standard deviations."""
_NEAR_CORNER, _NEAR_OUTLINE = 9, 12


@dataclass(frozen=True, eq=False)
class Tie:
    """A pair resolved to 3D. One corner may lie behind another, so there can be several points."""

    view: int
    owner: int
    points: Array
    penalties: Array
    """For each of the points, the penalty for choosing it."""
    target: Array
    tangents: Array
    """For each of the points, the edge along which the target may slide; or zero."""


def tie(pair: Pair, number: int, views: Sequence[View], scales: Sequence[Sequence[float]]) -> Tie:
    """`scales` convert each view's render and reference coordinates to the working size."""
    rig, what = views[0].rig, f"pair {number}"
    names, cameras = [body.name for body in rig.bodies], [c.name for c in rig.scene.cameras]
    for name, known in ((pair.object, names), (pair.camera, cameras)):
        if name and name not in known:
            raise InputError(f"{what}: there is no {name!r}; {suggest(name, known)}")
    view = views[cameras.index(pair.camera) if pair.camera else 0]
    in_render, in_reference = (
        np.array(p) * s
        for p, s in zip((pair.render, pair.reference), scales[view.index], strict=True)
    )
    if not np.isfinite([in_render, in_reference]).all():
        raise InputError(f"{what}: a point must be two finite numbers")
    named = names.index(pair.object) if pair.object else None
    edge = bool(pair.edge)
    found = _corner(view, named, in_render, in_reference, edge) or _on_object(
        view, named, in_render, in_reference, edge
    )
    if not found:
        subject = f"{pair.object} is not" if pair.object else "no object is"
        raise InputError(f"{what}: {subject} at {pair.render} in the render")
    return found


def _corner(
    view: View, named: int | None, in_render: Array, in_reference: Array, edge: bool
) -> Tie | None:
    """Tie to a corner of a bounding box. Hidden corners count only if the object is named."""
    rig, choices = view.rig, []
    near = np.unique(
        view.initial_raster.outline.owners[_gaps(view, in_render) < _NEAR_CORNER]
    ).tolist()
    for index in near if named is None else {named, *rig.bodies[named].members}:
        body = rig.bodies[index]
        pixels = rig.project(view.index, rig.rest[None], body.corners, np.full(8, body.members[0]))
        gaps = np.linalg.norm(pixels[0] - in_render, axis=1)
        choices += [(gaps.min(), index, body.corners[np.argsort(gaps)], np.sort(gaps))]
    gap, index, corners, gaps = min(
        choices, key=lambda c: c[0], default=(np.inf, 0, in_render, in_render)
    )
    if gap > _NEAR_CORNER:
        return None
    body, penalties = rig.bodies[index], (gaps**2 - gap**2) / SIGMA**2
    ways = body.axes.T[: 2 if rig.scene.flat else 3] if edge else np.zeros((1, 3))
    likely = np.repeat(np.flatnonzero(penalties < OUTLIER_PRICE), len(ways))
    tangents = np.tile(ways, (len(likely) // len(ways), 1))
    return Tie(
        view.index, body.members[0], corners[likely], penalties[likely], in_reference, tangents
    )


def _gaps(view: View, in_render: Array) -> Array:
    return np.asarray(np.linalg.norm(view.initial_raster.outline.pixels - in_render, axis=1))


def _on_object(
    view: View, named: int | None, in_render: Array, in_reference: Array, edge: bool
) -> Tie | None:
    raster, rig = view.initial_raster, view.rig
    members = range(len(rig.scene.things)) if named is None else rig.bodies[named].members
    x, y = np.rint(in_render).astype(int)
    under = int(raster.owners[y, x]) if 0 <= x < raster.size[0] and 0 <= y < raster.size[1] else -1
    eligible = np.isin(raster.outline.owners, members) & (
        (named is not None) | ~raster.outline.hidden
    )
    gaps = np.append(np.where(eligible, _gaps(view, in_render), np.inf), np.inf)
    if under in members and not edge and gaps.min() > 3:
        return Tie(
            view.index,
            under,
            raster.surface(in_render[None]),
            np.zeros(1),
            in_reference,
            np.zeros((1, 3)),
        )
    if gaps.min() > _NEAR_OUTLINE:
        return None
    at = raster.outline[np.array([gaps.argmin()])]
    tangents = at.tangents if edge else np.zeros((1, 3))
    return Tie(view.index, int(at.owners[0]), at.points, np.zeros(1), in_reference, tangents)
